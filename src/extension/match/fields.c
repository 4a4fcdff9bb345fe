/* From words to SQL values. src/patterns.h has the layout, and columns/attributes.h the codes. */
#include "postgres.h"

#include "columns/attributes.h"
#include "match/fields.h"
#include "nodes/nodeFuncs.h"
#include "port/pg_bswap.h"
#include "utils/float.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/uuid.h"

FieldReader
open_fields(const MatchPlan *plan, CallResult *result)
{
	FieldReader reader = {result};

	reader.method = (MatchMethod) read_word(&reader);
	reader.first_element = (int) read_word(&reader);

	bool has_totals = reader.method == METHOD_TOTALS;

	reader.count = list_length(has_totals ? plan->group_fields : plan->fields);
	reader.has_counts = plan->rows == ROWS_COUNTED && !has_totals;
	reader.fields = palloc0(reader.count * sizeof(FieldValues));
	for (int i = 0; i < reader.count; i++)
	{
		FieldValues *each = &reader.fields[i];

		each->field = list_nth(plan->fields, has_totals ? list_nth_int(plan->group_fields, i) : i);
		each->group = plan->pattern->elements[each->field->element].group;
		each->is_optional =
			plan->pattern->elements[each->field->element].part_kind == PART_OPTIONAL;
		each->count = each->capacity = 1;
		each->values = palloc0(sizeof(NullableDatum));
		if (each->field->kind >= FIELD_COUNT)
			continue;
		each->type = getBaseType(exprType(each->field->expression));
		if (each->field->kind == FIELD_TEXT)
			get_typlenbyvalalign(each->type, &each->layout.length, &each->layout.by_value,
								 &each->layout.alignment);
	}
	return reader;
}

/* The text is followed by a zero byte, so that its data is a C string too. */
static text *
read_text(FieldReader *reader, int64 words)
{
	text *string = palloc(VARHDRSZ + (words + 1) * sizeof(int64));

	for (int64 i = 0; i <= words; i++)
	{
		int64 word = i < words ? read_word(reader) : 0;

		memcpy(VARDATA(string) + i * sizeof word, &word, sizeof word);
	}
	SET_VARSIZE(string, VARHDRSZ + strlen(VARDATA(string)));
	return string;
}

/* A key's words are the uuid's bytes. A code's are two signed numbers that ascend as those do. */
static Datum
read_uuid(FieldReader *reader, bool is_code)
{
	uint64 *words = palloc(sizeof(pg_uuid_t));

	for (int i = 0; i < 2; i++)
	{
		words[i] = (uint64) read_word(reader);
		if (is_code)
			words[i] = pg_hton64(words[i] ^ (uint64) PG_INT64_MIN);
	}
	return PointerGetDatum(words);
}

static double
number_of(int64 word, PropertyForm form)
{
	bool is_negative_code = form == FORM_CODE && word < 0;
	Scalar bits = {.integer = is_negative_code ? -word : word};

	return is_negative_code ? -bits.number : bits.number;
}

static Datum
narrow_value(const FieldValues *field, int64 word)
{
	switch (field->type)
	{
		case FLOAT4OID:
			return Float4GetDatum((float) number_of(word, field->field->property->form));
		case FLOAT8OID:
			return Float8GetDatum(number_of(word, field->field->property->form));
		default:
			/* A Datum holds a shorter integer just as it holds the same number as a bigint. */
			return Int64GetDatum(word);
	}
}

static Datum
value_of_text(const FieldValues *field, text *string)
{
	if (field->field->property->form == FORM_IMAGE)
		return value_of_image(string, field->layout);
	if (field->type != NUMERICOID)
		return PointerGetDatum(string);
	return DirectFunctionCall3(numeric_in, CStringGetDatum(VARDATA(string)),
							   ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
}

static inline NullableDatum
read_value(FieldReader *reader, FieldValues *field)
{
	FieldKind kind = field->field->kind;

	if (kind == FIELD_EXISTS)
		return (NullableDatum){BoolGetDatum(read_word(reader) != 0)};
	if (kind == FIELD_KEY && field->type == INT8OID)
		return (NullableDatum){Int64GetDatum(read_word(reader))};
	if (kind == FIELD_KEY)
		return (NullableDatum){field->type == UUIDOID
								   ? read_uuid(reader, false)
								   : PointerGetDatum(read_text(reader, read_word(reader)))};

	int64 first = read_word(reader);

	if (kind == FIELD_WORDS)
		return (NullableDatum){field->type == UUIDOID ? read_uuid(reader, true)
													  : narrow_value(field, read_word(reader)),
							   first != 0};
	if (first < 0)
		return (NullableDatum){0, true};
	return (NullableDatum){value_of_text(field, read_text(reader, first))};
}

bool
read_fields(FieldReader *reader)
{
	if (reader->position == reader->result->rows)
		return false;
	reader->matches = reader->has_counts ? read_word(reader) : 1;
	for (FieldValues *field = reader->fields; field < reader->fields + reader->count; field++)
	{
		field->is_unbound = field->is_optional && read_word(reader) == 0;
		if (field->is_unbound)
		{
			field->values[0].isnull = true;
			continue;
		}
		if (field->group != NO_GROUP)
			field->count = (int) read_word(reader);
		if (field->field->kind == FIELD_COUNT)
			continue;
		if (field->count > field->capacity)
		{
			field->capacity = Max(field->count, 2 * field->capacity);
			field->values = repalloc(field->values, field->capacity * sizeof(NullableDatum));
		}
		for (int i = 0; i < field->count; i++)
			field->values[i] = read_value(reader, field);
	}
	return true;
}
