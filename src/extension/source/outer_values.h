/*
 * Outer values: the parts of a view or policy that do not depend on the row, yet may change between
 * calls, such as current_setting('app.tenant'), current_date or (SELECT auth.uid()).
 *
 * Each becomes a parameter, and equal expressions become the same one. What remains may then be
 * stable. split.h moves the conditions on them to the device, and for the values that stay in the
 * query there is a copy for each set.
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

/* Appends the same bytes as evaluate_outer_values did. */
extern void pack_outer_values(StringInfo packed, ParamListInfo values);

/* The expression of the parameter with this number. */
extern Node *outer_value_expression(const Query *values, int number);

/*
 * For a query that no longer uses all of `values`: numbers its parameters anew, in place, and
 * returns the query that computes them, or NULL. `kept` gets their former numbers.
 */
extern Query *renumber_outer_values(Query *query, const Query *values, List **kept);

/* The evaluated values with those former numbers, or NULL for none. */
extern ParamListInfo some_outer_values(ParamListInfo values, const List *kept);

/* NULLs in their place, for starting a plan that will not be run. `query` may be NULL. */
extern ParamListInfo null_outer_values(const Query *query);

/* A copy of an expression, with constants for its parameters. */
extern Node *bind_outer_values(Node *expression, ParamListInfo values);

#endif
