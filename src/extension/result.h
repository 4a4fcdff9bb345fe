/* From a call's columns to SQL values, fetched a chunk at a time. */
#ifndef GPUGRAPH_RESULT_H
#define GPUGRAPH_RESULT_H

#include "access/tupdesc.h"
#include "call.h"

/* One column that the caller wants. */
typedef struct Output
{
	const ColumnInfo *column;
	Oid type;
	/* in the chunk at hand */
	const char *values;
	const char *nulls; /* NULL if the column has none */
} Output;

typedef struct CallResult
{
	Call *call;
	int64 rows;	 /* of its longest column */
	int64 first; /* the chunk at hand */
	int64 last;
	int output_count;
	Output outputs[MAX_COLUMNS];
} CallResult;

/*
 * For a call that has run. `wanted` describes the values to make, and `numbers` says which of the
 * call's columns each is, from 1; NIL means all in order. The result lives in the call's memory.
 */
extern CallResult *result_open(Call *call, TupleDesc wanted, List *numbers);

/* Any one row. Values that need memory take it from the current context. */
extern void result_row(CallResult *result, int64 row, Datum *values, bool *nulls);

/* Each column as one array. An absent column, or the result of a NULL call, gives NULL. */
extern void result_arrays(CallResult *result, Datum *values, bool *nulls);

#endif
