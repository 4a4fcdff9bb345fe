/* From the engine's result to a call's rows: the filter, the items, DISTINCT, and the casts. */
#ifndef GPUGRAPH_MATCH_ROWS_H
#define GPUGRAPH_MATCH_ROWS_H

#include "match/fields.h"
#include "nodes/execnodes.h"

typedef struct MatchRows MatchRows;

/*
 * The assignment casts from the items to the call's columns, or NIL if none is needed. Raises 42804
 * if the columns do not fit, with the right list as its hint.
 */
extern List *casts_to_columns(const Pattern *pattern, TupleDesc columns);

/* The reader is at the first row. `context` has the parameters. */
extern MatchRows *begin_rows(const MatchPlan *plan, FieldReader reader, bool is_grouped,
							 List *casts, ExprContext *context);

/* The values last until the next call. */
extern bool next_match_row(MatchRows *rows, Datum *values, bool *nulls);
extern void rewind_rows(MatchRows *rows);
/* Closes any temporary file. An error does that by itself. */
extern void end_rows(MatchRows *rows);

#endif
