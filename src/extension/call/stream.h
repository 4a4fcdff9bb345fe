/*
 * A function that returns SETOF record, and makes its rows itself from the engine's result. Its
 * rows can only be read in order, and their number is not known before the last.
 */
#ifndef GPUGRAPH_STREAM_H
#define GPUGRAPH_STREAM_H

#include "call/function.h"

typedef struct RowStream
{
	CallResult *result;
	bool reads_settings; /* the function evaluated expressions of its own that may read any */
	const char *method;	 /* for EXPLAIN ANALYZE: how the engine went about it, or NULL */
} RowStream;

/* The rows that a query will use. A stream may leave out the others, and need not sort any. */
typedef struct WantedRows
{
	int64 count;
	/* If it is not 0, they are the first in an order that begins with this column, from 1. */
	int first_column;
	bool is_descending, nulls_come_first;
} WantedRows;

typedef struct StreamMethods
{
	/* As function_run. */
	RowStream *(*open)(FunctionCallInfo fcinfo, TupleDesc columns, WantedRows wanted,
					   const ExtraArguments *extra, MemoryContext parent);
	/* Returns false after the last row. The values last until the next call. */
	bool (*next)(RowStream *stream, Datum *values, bool *nulls);
	void (*rewind)(RowStream *stream);
	/* Comes before the call's memory is deleted, except after an error. */
	void (*close)(RowStream *stream);
	void (*explain)(const FuncExpr *call, ExplainState *state);
	/* Whether `next` may run in parallel mode, as far as the planner can tell. */
	bool (*allows_parallel_mode)(const FuncExpr *call);
} StreamMethods;

#endif
