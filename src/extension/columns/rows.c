/* Checking and converting the values of a row. See rows.h. */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "catalog/pg_type.h"
#include "columns/attributes.h"
#include "columns/rows.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/uuid.h"

/* TYPE_COUNT for a type that no column takes. */
static ColumnType
column_type(Oid type, bool is_integer)
{
	switch (type)
	{
		case ABSENT_COLUMN_TYPE:
		case INT8OID:
		case NUMERICOID:
		case FLOAT4OID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
		case DATEOID:
			return TYPE_INT64;
		case FLOAT8OID:
			return is_integer ? TYPE_INT64 : TYPE_FLOAT64;
		case FLOAT4ARRAYOID:
			return TYPE_FLOAT32;
		case FLOAT8ARRAYOID:
			return TYPE_FLOAT64;
		case UUIDOID:
			return TYPE_UUID;
		case TEXTOID:
			return TYPE_TEXT;
		default:
			return TYPE_COUNT;
	}
}

static int
array_column(const RowFormat *format)
{
	for (int i = 0; i < format->upload.column_count; i++)
		if (format->types[i] == FLOAT4ARRAYOID || format->types[i] == FLOAT8ARRAYOID)
			return i;
	return -1;
}

bool
format_add_column(RowFormat *format, Oid type, bool is_integer)
{
	int i = format->upload.column_count;

	if (i == MAX_COLUMNS || column_type(type, is_integer) == TYPE_COUNT ||
		(type_is_array(type) && array_column(format) >= 0))
		return false;
	format->types[i] = type;
	format->upload.columns[i] =
		(ColumnInfo){.type = column_type(type, is_integer),
					 .storage = type == ABSENT_COLUMN_TYPE ? STORAGE_ABSENT : STORAGE_VALUES};
	format->upload.column_count++;
	return true;
}

bool
format_add_attribute(RowFormat *format, Oid type)
{
	int words = attribute_words(type);

	if (words == 0 || format->upload.column_count + words > MAX_COLUMNS)
		return false;
	for (int word = 0; word < words; word++)
	{
		int i = format->upload.column_count++;

		format->types[i] = word == 0 ? type : ABSENT_COLUMN_TYPE;
		format->upload.columns[i] = (ColumnInfo){.type = TYPE_INT64, .storage = STORAGE_VALUES};
	}
	format->attribute_columns += words;
	return true;
}

static char *
value_text(Datum value, Oid type)
{
	Oid output;
	bool is_varlena;

	getTypeOutputInfo(type, &output, &is_varlena);
	return OidOutputFunctionCall(output, value);
}

static void
reject_key(Datum value, Oid type, const char *fault)
{
	ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
			errmsg("key %s %s", value_text(value, type), fault),
			errhint("Store the keys as bigint, or as text for the functions in gpugraph_text."));
}

/* From 2^digits on, neighbouring integers round to one number, so two keys may have become one. */
static int64
whole_float(Datum value, Oid type)
{
	double number = type == FLOAT4OID ? DatumGetFloat4(value) : DatumGetFloat8(value);

	if (number != rint(number))
		reject_key(value, type, "is not a whole number");
	if (fabs(number) >= ldexp(1, type == FLOAT4OID ? FLT_MANT_DIG : DBL_MANT_DIG))
		reject_key(value, type,
				   psprintf("is too large for type %s to hold exactly", format_type_be(type)));
	return (int64) number;
}

static int64
whole_numeric(Datum value)
{
	value = NumericGetDatum(DatumGetNumeric(value));
	if (numeric_is_nan(DatumGetNumeric(value)) || numeric_is_inf(DatumGetNumeric(value)) ||
		DatumGetInt32(DirectFunctionCall1(numeric_min_scale, value)) > 0)
		reject_key(value, NUMERICOID, "is not a whole number");

	/* Only a key near the ends of the range needs the exact comparison. */
	if (fabs(DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, value))) > 9e18 &&
		(DatumGetBool(DirectFunctionCall2(numeric_gt, value,
										  NumericGetDatum(int64_to_numeric(PG_INT64_MAX)))) ||
		 DatumGetBool(DirectFunctionCall2(numeric_lt, value,
										  NumericGetDatum(int64_to_numeric(PG_INT64_MIN))))))
		reject_key(value, NUMERICOID, "is out of range for type bigint");
	return DatumGetInt64(DirectFunctionCall1(numeric_int8, value));
}

static char *
shape_text(Shape shape)
{
	return shape.ndims > 1 ? psprintf("%d x %d", shape.dims[0], shape.dims[1])
						   : psprintf("%d", shape.dims[0]);
}

/* A node's features follow its key. An edge's come after both its ends and its other columns. */
static bool
holds_edges(const RowWriter *rows)
{
	return rows->array_column > 1;
}

static char *
describe_row(const RowWriter *rows, Datum node, Oid node_type)
{
	return psprintf("%snode %s", holds_edges(rows) ? "an edge of " : "",
					value_text(node, node_type));
}

/* `node` is the key that a message names the row by. */
static void
check_features(RowWriter *rows, ArrayType *array, Datum node, Oid node_type)
{
	ColumnInfo *column = &rows->format.upload.columns[rows->array_column];
	int ndims = ARR_NDIM(array);
	Shape shape = {Max(ndims, 1),
				   {ndims > 0 ? ARR_DIMS(array)[0] : 0, ndims > 1 ? ARR_DIMS(array)[1] : 0}};

	if (ndims > 2)
		ereport(ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
				errmsg("the features of %s have %d dimensions, but may have 1 or 2",
					   describe_row(rows, node, node_type), ndims));
	if (shape_elements(shape) > MAX_ROW_ELEMENTS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the features of %s have more than %d elements",
					   describe_row(rows, node, node_type), MAX_ROW_ELEMENTS));
	if (!rows->has_begun)
		column->shape = shape;
	else if (!shapes_equal(shape, column->shape))
		ereport(ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
				errmsg("features differ in shape: %s has %s, and another has %s",
					   describe_row(rows, node, node_type), shape_text(shape),
					   shape_text(column->shape)));
}

/* An array stores only the elements that are not NULL. */
static void
copy_elements(char *to, ArrayType *array, size_t bytes)
{
	static const uint32 null_float4 = NULL_FLOAT32_BITS;
	static const uint64 null_float8 = NULL_FLOAT64_BITS;
	const uint8 *is_present = ARR_NULLBITMAP(array);
	const char *from = ARR_DATA_PTR(array);
	size_t size = ARR_ELEMTYPE(array) == FLOAT4OID ? sizeof(float4) : sizeof(float8);
	const void *null = size == sizeof(float4) ? (const void *) &null_float4 : &null_float8;

	if (is_present == NULL)
	{
		memcpy(to, from, bytes);
		return;
	}
	for (size_t i = 0; i < bytes / size; i++)
	{
		bool has_value = (is_present[i / BITS_PER_BYTE] >> (i % BITS_PER_BYTE) & 1) != 0;

		memcpy(to + i * size, has_value ? from : null, size);
		from += has_value ? size : 0;
	}
}

static void
begin_writer(RowWriter *rows)
{
	writer_begin(&rows->writer, rows->writer.lease, &rows->format.upload);
	rows->has_begun = true;
}

void
rows_begin(RowWriter *rows, Lease *lease, const RowFormat *format)
{
	*rows =
		(RowWriter){.format = *format, .array_column = array_column(format), .writer.lease = lease};
	if (rows->array_column < 0)
		begin_writer(rows);
}

static void
reject_long_property(void)
{
	ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("a returned property is too long in some row of its label"),
			errdetail("Text may have %d bytes, and most other types about three quarters of that.",
					  MAX_TEXT_KEY_BYTES),
			errhint("Return an id in its place, and join the table in the query around the call."));
}

static inline void
write_value(RowWriter *rows, int column, Oid type, Datum value)
{
	Writer *writer = &rows->writer;

	if (type == UUIDOID)
		((pg_uuid_t *) writer->values[column])[writer->rows] = *DatumGetUUIDP(value);
	else if (type == TEXTOID)
	{
		text *key = DatumGetTextPP(value);

		if (unlikely(VARSIZE_ANY_EXHDR(key) > MAX_TEXT_KEY_BYTES) && rows->format.has_properties &&
			column >= 2)
			reject_long_property();
		writer_set_text(writer, column, VARDATA_ANY(key), VARSIZE_ANY_EXHDR(key));
	}
	else if (type == DATEOID)
		writer_set(writer, column, (Scalar){.integer = DatumGetInt32(value)});
	else if (type == NUMERICOID)
		writer_set(writer, column, (Scalar){.integer = whole_numeric(value)});
	else if (type == FLOAT4OID ||
			 (type == FLOAT8OID && writer->request.columns[column].type == TYPE_INT64))
		writer_set(writer, column, (Scalar){.integer = whole_float(value, type)});
	else /* a float8 passes as its bits */
		writer_set(writer, column, (Scalar){.integer = DatumGetInt64(value)});
}

void
write_wide_attribute(Writer *writer, int column, int64 row, Oid type, Datum value)
{
	Code code = attribute_code(type, value);

	((int64 *) writer->values[column])[row] = high_word(code);
	((int64 *) writer->values[column + 1])[row] = low_word(code);
}

/* Returns how many columns the attribute takes. */
static int
write_attribute(Writer *writer, int column, Oid type, Datum value, bool is_null)
{
	int words = attribute_words(type);

	if (is_null)
		for (int word = 0; word < words; word++)
			writer_set_null(writer, column + word);
	else if (words == 2)
		write_wide_attribute(writer, column, writer->rows, type, value);
	else
		writer_set(writer, column, (Scalar){.integer = narrow_code(type, value)});
	return words;
}

bool
rows_write(RowWriter *rows, const Datum *values, const bool *nulls)
{
	const Upload *upload = &rows->format.upload;
	Writer *writer = &rows->writer;

	if (rows->array_column >= 0)
	{
		/* An edge without a source still makes its target a node, so it is not skipped. */
		int key = nulls[0] && holds_edges(rows) ? 1 : 0;

		if (nulls[key] || nulls[rows->array_column])
			return false;

		ArrayType *array = DatumGetArrayTypeP(values[rows->array_column]);

		check_features(rows, array, values[key], rows->format.types[key]);
		if (!rows->has_begun)
			begin_writer(rows);

		size_t bytes = column_row_bytes(&upload->columns[rows->array_column]);

		copy_elements(writer->values[rows->array_column] + writer->rows * bytes, array, bytes);
	}
	for (int i = 0; i < own_columns(&rows->format); i++)
	{
		if (upload->columns[i].storage == STORAGE_ABSENT || i == rows->array_column)
			continue;
		if (nulls[i])
			writer_set_null(writer, i);
		else
			write_value(rows, i, rows->format.types[i], values[i]);
	}
	for (int i = own_columns(&rows->format); i < upload->column_count;)
		i += write_attribute(writer, i, rows->format.types[i], values[i], nulls[i]);
	writer_end_row(writer);
	return true;
}

void
rows_finish(RowWriter *rows)
{
	if (rows->has_begun)
		writer_finish(&rows->writer);
}
