/*
 * Attributes are the values that the device tests conditions on. The device knows no SQL type, so
 * each value becomes a code: an integer of one or two words that compares as the value does.
 *
 * | Type                         | Words | Code                                                |
 * | integers, oid, dates, times  | 1     | the value                                           |
 * | boolean                      | 1     | 0 or 1                                              |
 * | real, double precision       | 1     | the bits, with -0 as 0, and NaN above infinity      |
 * | uuid                         | 2     | the bytes                                           |
 * | numeric                      | 2     | the exponent and the leading digits                 |
 * | bytea, which has order       | 2     | the leading bytes, and the length                   |
 * | text, which has equality     | 2     | a short string as bytea, and a long one by its hash |
 */
#ifndef GPUGRAPH_ATTRIBUTES_H
#define GPUGRAPH_ATTRIBUTES_H

#include <math.h>

#include "catalog/pg_type.h"

typedef int128 Code;

/* 1 or 2, or 0 if values of this type have no codes. */
extern int attribute_words(Oid type);

/* For a type of either width. Detoasts into the current memory context. */
extern Code attribute_code(Oid type, Datum value);

/*
 * A long numeric or bytea shares its code with others. Such a code still compares rightly with any
 * exact code, so a row may have one, but the value that the row is compared with may not.
 */
extern bool code_is_exact(Oid type, Code code);

/* The engine compares both words as signed integers. */
static inline int64
high_word(Code code)
{
	return (int64) (code >> 64);
}

static inline int64
low_word(Code code)
{
	return (int64) ((uint64) code ^ (uint64) PG_INT64_MIN);
}

static inline int64
float_code(double number)
{
	double magnitude = fabs(number);
	int64 bits;

	memcpy(&bits, &magnitude, sizeof bits);
	return isnan(number) ? PG_INT64_MAX : number < 0 ? -bits : bits;
}

/* attribute_code for a type of one word. It is inline for the speed of page reads. */
static inline int64
narrow_code(Oid type, Datum value)
{
	switch (type)
	{
		case BOOLOID:
			return DatumGetBool(value);
		case INT2OID:
			return DatumGetInt16(value);
		case INT4OID:
		case DATEOID:
			return DatumGetInt32(value);
		case OIDOID:
			return DatumGetObjectId(value);
		case FLOAT4OID:
			return float_code(DatumGetFloat4(value));
		case FLOAT8OID:
			return float_code(DatumGetFloat8(value));
		default:
			return DatumGetInt64(value);
	}
}

#endif
