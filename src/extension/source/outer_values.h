/*
 * Outer values: the parts of a view or policy that do not depend on the row, yet may change between
 * calls, such as current_setting('app.tenant'), current_date or (SELECT auth.uid()).
 *
 * Each becomes a parameter. What remains may then be stable, and there is a copy for each set of
 * values.
 */
#ifndef GPUGRAPH_OUTER_VALUES_H
#define GPUGRAPH_OUTER_VALUES_H

#include "lib/stringinfo.h"
#include "nodes/params.h"
#include "nodes/parsenodes.h"

/* $1 and $2 belong to the aggregate that a relation may be read through. */
#define RESERVED_PARAMETERS 2

typedef struct Extraction
{
	Query *query;  /* with parameters, and with SQL functions inlined */
	Query *values; /* one row, with a column for each parameter; NULL if there is none */
	bool has_inlined;
} Extraction;

extern Extraction extract_outer_values(const Query *query);

/*
 * Runs Extraction.values under the active snapshot, and appends the values to `packed`.
 * Returns NULL if that fails, since SQL might never have reached that expression, or if they are
 * too large to be part of a fingerprint.
 */
extern ParamListInfo evaluate_outer_values(const Query *values, const char *sql, StringInfo packed);

/* NULLs in their place, for starting a plan that will not be run. `query` may be NULL. */
extern ParamListInfo null_outer_values(const Query *query);

/* A copy of an expression, with constants for its parameters. */
extern Node *bind_outer_values(Node *expression, ParamListInfo values);

#endif
