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

typedef struct StreamMethods
{
	/* As function_run. Only the first `most_rows` rows will be read. */
	RowStream *(*open)(FunctionCallInfo fcinfo, TupleDesc columns, int64 most_rows,
					   const ExtraArguments *extra, MemoryContext parent);
	/* Returns false after the last row. The values last until the next call. */
	bool (*next)(RowStream *stream, Datum *values, bool *nulls);
	void (*rewind)(RowStream *stream);
	/* Comes before the call's memory is deleted, except after an error. */
	void (*close)(RowStream *stream);
	void (*explain)(const FuncExpr *call, ExplainState *state);
} StreamMethods;

#endif
