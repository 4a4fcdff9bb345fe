/*
 * Rows as plain bytes, so that equal bytes mean equal rows. This is also the row log's format.
 *
 * A NULL is the byte 1. Any other value is the byte 0 and then its own bytes, unaligned. A value of
 * variable length is detoasted, and keeps its four-byte header.
 */
#ifndef GPUGRAPH_PACKING_H
#define GPUGRAPH_PACKING_H

#include "access/tupmacs.h"
#include "lib/stringinfo.h"

/* Fields of pg_attribute. The struct is stored in the log, so it must have no padding. */
typedef struct PackedColumn
{
	Oid type;
	int16 number;
	int16 by_value;
	int32 length;
} PackedColumn;

/* The part of some packed bytes that has not been read yet. */
typedef struct Unread
{
	const char *next;
	const char *end;
} Unread;

extern PackedColumn packed_column(Oid type, int number);

extern void pack_value(StringInfo to, const PackedColumn *column, Datum value, bool is_null);

extern void reject_packed_bytes(void);
extern void take_variable_value(Unread *from);

/* These raise an error rather than read past the end. They are inline for the speed of merges. */

static inline const char *
take_bytes(Unread *from, size_t count)
{
	if (unlikely(count > (size_t) (from->end - from->next)))
		reject_packed_bytes();
	from->next += count;
	return from->next - count;
}

/* Returns the value's packed bytes. */
static inline Unread
take_value(Unread *from, const PackedColumn *column)
{
	const char *start = take_bytes(from, 1);

	if (*start == 0 && column->length > 0)
		take_bytes(from, column->length);
	else if (*start == 0)
		take_variable_value(from);
	return (Unread){start, from->next};
}

/* A value that is passed by reference is copied into the current memory context. */
static inline Datum
unpack_value(Unread *from, const PackedColumn *column, bool *is_null)
{
	Unread value = take_value(from, column);
	Datum aligned = 0;

	*is_null = *value.next++ != 0;
	if (*is_null)
		return 0;
	if (!column->by_value)
		return PointerGetDatum(
			memcpy(palloc(value.end - value.next), value.next, value.end - value.next));
	/* A copy of a constant length is one instruction. */
	if (column->length == sizeof aligned)
		memcpy(&aligned, value.next, sizeof aligned);
	else
		memcpy(&aligned, value.next, column->length);
	return fetch_att(&aligned, true, column->length);
}

#endif
