/* Packing values and reading them back. See packing.h. */
#include "postgres.h"

#include "columns/packing.h"
#include "compat.h"
#include "fmgr.h"
#include "utils/lsyscache.h"

PackedColumn
packed_column(Oid type, int number)
{
	int16 length;
	bool by_value;

	get_typlenbyval(type, &length, &by_value);
	Assert(length > 0 || length == -1);
	return (PackedColumn){
		.type = type, .number = (int16) number, .by_value = by_value, .length = length};
}

void
pack_value(StringInfo to, const PackedColumn *column, Datum value, bool is_null)
{
	if (to->maxlen - to->len <= (int) sizeof(Datum) + 1)
		enlargeStringInfo(to, sizeof(Datum) + 1);
	to->data[to->len++] = (char) is_null;
	if (is_null)
		return;
	if (column->by_value)
	{
		Datum aligned = 0;

		store_att_byval(&aligned, value, column->length);
		memcpy(to->data + to->len, &aligned, sizeof aligned);
		to->len += column->length;
	}
	else if (column->length > 0)
		appendBinaryStringInfoNT(to, DatumGetPointer(value), column->length);
	else
	{
		struct varlena *whole = PG_DETOAST_DATUM(value);

		appendBinaryStringInfoNT(to, (const char *) whole, VARSIZE(whole));
		if (PointerGetDatum(whole) != value)
			pfree(whole);
	}
}

void
reject_packed_bytes(void)
{
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED), errmsg("a logged row is malformed"));
}

void
take_variable_value(Unread *from)
{
	varattrib_4b header = {0};

	memcpy(&header, take_bytes(from, VARHDRSZ), VARHDRSZ);
	if (!VARATT_IS_4B_U(&header) || VARSIZE(&header) < VARHDRSZ)
		reject_packed_bytes();
	take_bytes(from, VARSIZE(&header) - VARHDRSZ);
}
