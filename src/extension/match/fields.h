/* Reading the fields of the engine's rows from its column of words. */
#ifndef GPUGRAPH_MATCH_FIELDS_H
#define GPUGRAPH_MATCH_FIELDS_H

#include "call/chunk.h"
#include "columns/images.h"
#include "match/plan.h"

/* A field in the current row: one value, or one for each repetition of its group. */
typedef struct FieldValues
{
	const ResultField *field;
	int group;
	bool is_optional;
	Oid type;		   /* under any domain */
	TypeLayout layout; /* of a value that comes as its image */

	bool is_unbound; /* it is optional and has no match; one that does not repeat is then NULL */
	int count;
	int capacity;
	NullableDatum *values;
} FieldValues;

typedef struct FieldReader
{
	CallResult *result;
	int64 position; /* of the next word */
	MatchMethod method;
	int first_element;
	int count;
	FieldValues *fields; /* with METHOD_TOTALS, only those of the groups */
	bool has_counts;
	int64 matches; /* that the current row stands for */
} FieldReader;

/* Reads the header, and leaves the reader at the first row. */
extern FieldReader open_fields(const MatchPlan *plan, CallResult *result);

static inline int64
read_word(FieldReader *reader)
{
	CallResult *result = reader->result;

	if (unlikely(reader->position < result->first || reader->position >= result->last))
		fetch_chunk_with(result, reader->position);

	const int64 *word =
		(const int64 *) result->outputs[0].values + (reader->position++ - result->first);

	/* Another processor has just written the chunk. */
	__builtin_prefetch(word + 64);
	return *word;
}

/* Returns false after the last row. Values are allocated in the current memory context. */
extern bool read_fields(FieldReader *reader);

#endif
