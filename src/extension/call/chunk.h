/* The part of a call's result that is in this process: one chunk of its rows at a time. */
#ifndef GPUGRAPH_CHUNK_H
#define GPUGRAPH_CHUNK_H

#include "access/tupdesc.h"
#include "call/call.h"
#include "compat.h"

/* One column that the caller wants. */
typedef struct Output
{
	const ColumnInfo *column;
	Oid type;
	text *key; /* room for one text key */

	/* in the chunk at hand */
	const char *values;
	const char *nulls; /* NULL if the column has none */
	const char *words;
	const int32 *lengths; /* of arrays that end early, or NULL */
} Output;

typedef struct CallResult
{
	Call *call;
	int64 rows;	 /* of its longest column */
	int64 first; /* the chunk at hand has the rows from `first` up to, but not including, `last` */
	int64 last;
	int output_count;
	Output outputs[MAX_COLUMNS];
} CallResult;

#define foreach_output(result) \
	for (Output *each = (result)->outputs; each < (result)->outputs + (result)->output_count; \
		 each++)

/*
 * For a call that has run. `wanted` describes the values to make, and `numbers` says which of the
 * call's columns each is, from 1. The result lives in the call's memory.
 */
extern CallResult *result_open(Call *call, TupleDesc wanted, List *numbers);

extern void fetch_chunk_with(CallResult *result, int64 row);

/* Lets other calls use the channel. Reading the result later leases a channel if need be. */
extern void result_release_channel(CallResult *result);
/* Whether all of the result is in this process's own memory, so that keeping it costs little. */
extern bool result_is_small(const CallResult *result);

/*
 * A result can be read by several processes. Its owner describes it in shared memory, and must keep
 * it open while the others, which fetch their own chunks, are attached with the same outputs.
 */
typedef struct SharedResult SharedResult;

extern size_t result_shared_bytes(CallResult *result);
extern void result_share(CallResult *result, SharedResult *shared);
extern CallResult *result_attach(SharedResult *shared, TupleDesc wanted, List *numbers,
								 MemoryContext parent);

/* These read value `i` of the chunk. */

static inline int64
integer_at(const Output *output, int64 i)
{
	return output->column->type == TYPE_INT64 ? ((const int64 *) output->values)[i]
											  : ((const int32 *) output->values)[i];
}

static inline double
number_at(const Output *output, int64 i)
{
	if (output->column->storage == STORAGE_CONSTANT)
		return output->column->constant.number;
	return output->column->type == TYPE_FLOAT64 ? ((const double *) output->values)[i]
												: ((const float *) output->values)[i];
}

/* A uuid or text key, which is valid until the output's next key is read. */
static inline Datum
key_at(const Output *output, int64 i)
{
	if (output->column->type == TYPE_UUID)
		return PointerGetDatum(output->values + i * type_bytes(TYPE_UUID));

	uint32 span = ((const uint32 *) output->values)[i];
	const char *bytes = output->words + (size_t) 8 * SPAN_FIRST_WORD(span);
	size_t length = strnlen(bytes, (size_t) 8 * SPAN_WORDS(span));

	SET_VARSIZE(output->key, VARHDRSZ + length);
	memcpy(VARDATA(output->key), bytes, length);
	return PointerGetDatum(output->key);
}

#endif
