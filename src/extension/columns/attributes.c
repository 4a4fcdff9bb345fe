/* The codes of two words. See attributes.h. */
#include "postgres.h"

#include "columns/attributes.h"
#include "common/cryptohash.h"
#include "common/sha2.h"
#include "compat.h"
#include "libpq/pqformat.h"
#include "utils/fmgrprotos.h"
#include "utils/uuid.h"

/* A string's code is this many of its bytes, padded with zeros, and then one for its length. */
#define INLINE_BYTES 15
#define LENGTH_OF_LONG_STRING (INLINE_BYTES + 1)

/* The binary form of a numeric, as numeric_send gives it to clients. */
#define NUMERIC_BASE 10000
#define SIGN_NEGATIVE 0x4000
#define SIGN_NAN 0xC000
#define SIGN_INFINITY 0xD000
#define SIGN_NEGATIVE_INFINITY 0xF000

/*
 * A positive numeric's code has, from the top: its exponent, made positive; 8 digits of base
 * 10,000, which are at least 29 decimal digits; and a bit that says whether more digits follow.
 */
#define KEPT_DIGITS 8
#define EXPONENT_SHIFT 108
#define INFINITY_CODE ((Code) 1 << 126)
#define NAN_CODE (INFINITY_CODE + 2)

int
attribute_words(Oid type)
{
	switch (type)
	{
		case BOOLOID:
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case OIDOID:
		case FLOAT4OID:
		case FLOAT8OID:
		case DATEOID:
		case TIMEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return 1;
		case UUIDOID:
		case NUMERICOID:
		case BYTEAOID:
		case TEXTOID:
			return 2;
		default:
			return 0;
	}
}

/* Codes ascend as memcmp orders the 16 bytes. */
static Code
code_of_bytes(const uint8 *bytes)
{
	uint128 number = 0;

	for (size_t i = 0; i < sizeof(Code); i++)
		number = number << 8 | bytes[i];
	return (Code) (number ^ (uint128) 1 << 127);
}

/* A code keeps 120 bits of the hash, so nobody can find a string with another tenant's code. */
static void
hash_string(const char *string, size_t length, uint8 *hash)
{
	pg_cryptohash_ctx *state = pg_cryptohash_create(PG_SHA256);

	if (pg_cryptohash_init(state) < 0 ||
		pg_cryptohash_update(state, (const uint8 *) string, length) < 0 ||
		pg_cryptohash_final(state, hash, PG_SHA256_DIGEST_LENGTH) < 0)
		elog(ERROR, "could not hash a string: %s", pg_cryptohash_error(state));
	pg_cryptohash_free(state);
}

static Code
string_code(Datum value, bool keeps_order)
{
	const struct varlena *string = PG_DETOAST_DATUM_PACKED(value);
	size_t length = VARSIZE_ANY_EXHDR(string);
	uint8 bytes[PG_SHA256_DIGEST_LENGTH] = {0};

	if (length <= INLINE_BYTES || keeps_order)
		memcpy(bytes, VARDATA_ANY(string), Min(length, INLINE_BYTES));
	else
		hash_string(VARDATA_ANY(string), length, bytes);
	bytes[INLINE_BYTES] = (uint8) Min(length, LENGTH_OF_LONG_STRING);
	return code_of_bytes(bytes);
}

/* A numeric has no zero digit at either end, so equal numbers have equal digits at any scale. */
static Code
numeric_code(Datum value)
{
	bytea *sent = DatumGetByteaP(DirectFunctionCall1(numeric_send, value));
	StringInfoData fields = {.data = VARDATA(sent), .len = (int) (VARSIZE(sent) - VARHDRSZ)};
	unsigned digit_count = pq_getmsgint(&fields, 2);
	int exponent = (int16) pq_getmsgint(&fields, 2);
	unsigned sign = pq_getmsgint(&fields, 2);
	Code digits = 0;

	if (sign == SIGN_NAN)
		return NAN_CODE;
	if (sign == SIGN_INFINITY || sign == SIGN_NEGATIVE_INFINITY)
		return sign == SIGN_INFINITY ? INFINITY_CODE : -INFINITY_CODE;
	if (digit_count == 0)
		return 0;
	pq_getmsgint(&fields, 2); /* the scale */
	for (unsigned i = 0; i < KEPT_DIGITS; i++)
		digits = digits * NUMERIC_BASE + (i < digit_count ? pq_getmsgint(&fields, 2) : 0);

	Code magnitude = (Code) (exponent - PG_INT16_MIN) << EXPONENT_SHIFT | digits << 1 |
					 (digit_count > KEPT_DIGITS);

	return sign == SIGN_NEGATIVE ? -magnitude : magnitude;
}

Code
attribute_code(Oid type, Datum value)
{
	if (type == UUIDOID)
		return code_of_bytes(DatumGetUUIDP(value)->data);
	if (type == TEXTOID || type == BYTEAOID)
		return string_code(value, type == BYTEAOID);
	return type == NUMERICOID ? numeric_code(value) : narrow_code(type, value);
}

bool
code_is_exact(Oid type, Code code)
{
	if (type == BYTEAOID)
		return (uint8) code != LENGTH_OF_LONG_STRING;
	return type != NUMERICOID || code % 2 == 0;
}
