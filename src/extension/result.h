/* From a call's columns to SQL values, fetched a chunk at a time. */
#ifndef GPUGRAPH_RESULT_H
#define GPUGRAPH_RESULT_H

#include "access/tupdesc.h"
#include "call.h"

typedef struct CallResult
{
	Call *call;
	TupleDesc descriptor;
	int64 rows; /* of its longest column */

	/* the chunk at hand */
	int64 first;
	int64 last;
	const char *values[MAX_COLUMNS];
	const char *nulls[MAX_COLUMNS]; /* NULL if the column has none */
} CallResult;

/* For a call that has run. The result lives in the call's memory. */
extern CallResult *result_open(Call *call, TupleDesc descriptor);

/* Any one row. Values that need memory take it from the current context. */
extern void result_row(CallResult *result, int64 row, Datum *values, bool *nulls);

/* Each column as one array. An absent column, or the result of a NULL call, gives NULL. */
extern void result_arrays(CallResult *result, Datum *values, bool *nulls);

#endif
