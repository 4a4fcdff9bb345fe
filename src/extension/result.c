#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "result.h"
#include "utils/fmgrprotos.h"
#include "utils/memutils.h"

/* A result up to this size is copied, so that its scan does not keep a channel. */
#define SMALL_RESULT_BYTES ((size_t) 1 << 20)
/* Leaves room for the headers of a row and of its arrays. */
#define MAX_ARRAY_ROW_BYTES (MaxAllocSize - 1024)

#define foreach_output(result) \
	for (Output *each = (result)->outputs; each < (result)->outputs + (result)->output_count; \
		 each++)

static void
point_at_chunk(CallResult *result, int64 first)
{
	const Reply *reply = &result->call->reply;
	const char *buffer = lease_buffer(result->call->lease);
	Placement placements[MAX_COLUMNS];

	result->first = first;
	result->last =
		first + lay_out_chunk(reply->columns, reply->column_count, 0, BUFFER_BYTES, placements);
	foreach_output (result)
	{
		Placement placement = placements[each->column - reply->columns];

		each->values = buffer + placement.values;
		each->nulls = each->column->storage == STORAGE_NULLABLE ? buffer + placement.nulls : NULL;
	}
}

static void
fetch_chunk_with(CallResult *result, int64 row)
{
	Call *call = result->call;
	int64 first = row - row % (result->last - result->first);
	Reply reply;

	CHECK_FOR_INTERRUPTS();
	lease_exchange(call->lease,
				   &(Request){.kind = REQUEST_FETCH, .handle = call->reply.handle, .rows = first},
				   &reply);
	point_at_chunk(result, first);
}

static const char *
copy_of(const char *bytes, size_t size, MemoryContext memory)
{
	return memcpy(MemoryContextAlloc(memory, size), bytes, size);
}

static size_t
value_bytes(const ColumnInfo *column)
{
	return column_has_values(column) ? column->rows * column_row_bytes(column) : 0;
}

static void
detach_if_small(CallResult *result)
{
	Call *call = result->call;
	size_t total = 0;

	foreach_output (result)
		total += value_bytes(each->column);
	if (call->reply.handle != 0 || total > SMALL_RESULT_BYTES)
		return;
	foreach_output (result)
	{
		each->values = copy_of(each->values, value_bytes(each->column), call->memory);
		if (each->nulls != NULL)
			each->nulls = copy_of(each->nulls, each->column->rows, call->memory);
	}
	lease_end(call->lease);
}

CallResult *
result_open(Call *call, TupleDesc wanted, List *numbers)
{
	CallResult *result = MemoryContextAllocZero(call->memory, sizeof(CallResult));

	result->call = call;
	result->output_count = wanted->natts;
	for (int i = 0; i < wanted->natts; i++)
	{
		int column = numbers != NIL ? list_nth_int(numbers, i) - 1 : i;

		if (!call->is_null && column >= call->reply.column_count)
			elog(ERROR, "operator %s returned too few columns", call->request.name);
		result->outputs[i].column = &call->reply.columns[column];
		result->outputs[i].type = TupleDescAttr(wanted, i)->atttypid;
	}
	if (call->is_null)
		return result;
	for (int i = 0; i < call->reply.column_count; i++)
		result->rows = Max(result->rows, call->reply.columns[i].rows);
	point_at_chunk(result, 0);
	detach_if_small(result);
	return result;
}

static inline int64
integer_at(const ColumnInfo *column, const char *values, int64 i)
{
	return column->type == TYPE_INT64 ? ((const int64 *) values)[i] : ((const int32 *) values)[i];
}

static inline double
number_at(const ColumnInfo *column, const char *values, int64 i)
{
	if (column->storage == STORAGE_CONSTANT)
		return column->constant.number;
	return column->type == TYPE_FLOAT64 ? ((const double *) values)[i]
										: ((const float *) values)[i];
}

/* Converts `count` elements from the `first` on into an array's data, and returns its new end. */
static char *
store_elements(char *restrict to, Oid type, const ColumnInfo *column, const char *values,
			   int64 first, int64 count)
{
	size_t size = type == FLOAT4OID ? 4 : 8;

	if (column_has_values(column) && size == type_bytes(column->type))
		memcpy(to, values + first * size, count * size);
	else if (type == INT8OID)
		for (int64 i = 0; i < count; i++)
			((int64 *) to)[i] = ((const int32 *) values)[first + i];
	else if (column->storage == STORAGE_CONSTANT && type == FLOAT8OID)
		for (int64 i = 0; i < count; i++)
			((double *) to)[i] = column->constant.number;
	else if (type == FLOAT8OID)
		for (int64 i = 0; i < count; i++)
			((double *) to)[i] = number_at(column, values, first + i);
	else
		for (int64 i = 0; i < count; i++)
			((float *) to)[i] = (float) number_at(column, values, first + i);
	return to + count * size;
}

static size_t
array_header_bytes(Shape shape, bool has_bitmap)
{
	int64 count = shape_elements(shape);
	int ndims = count > 0 ? shape.ndims : 0;

	return has_bitmap ? ARR_OVERHEAD_WITHNULLS(ndims, count) : ARR_OVERHEAD_NONULLS(ndims);
}

static size_t
array_bytes(Oid array_type, Shape shape, bool has_bitmap)
{
	return array_header_bytes(shape, has_bitmap) +
		   shape_elements(shape) * (array_type == FLOAT4ARRAYOID ? 4 : 8);
}

/* In `memory`, which has array_bytes. The caller fills the data, and any NULL bitmap. */
static ArrayType *
start_array(void *memory, Oid array_type, Shape shape, bool has_bitmap)
{
	size_t header = array_header_bytes(shape, has_bitmap);
	ArrayType *array = memset(memory, 0, header);

	SET_VARSIZE(array, array_bytes(array_type, shape, has_bitmap));
	array->ndim = shape_elements(shape) > 0 ? shape.ndims : 0;
	array->dataoffset = has_bitmap ? (int32) header : 0;
	array->elemtype = array_type == INT8ARRAYOID	 ? INT8OID
					  : array_type == FLOAT8ARRAYOID ? FLOAT8OID
													 : FLOAT4OID;
	for (int i = 0; i < array->ndim; i++)
	{
		ARR_DIMS(array)[i] = shape.dims[i];
		ARR_LBOUND(array)[i] = 1;
	}
	return array;
}

static int64
narrowed(int64 value, int64 most, const char *type)
{
	if (value > most || value < -most - 1)
		ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
				errmsg("value " INT64_FORMAT " is out of range for type %s", value, type),
				errhint("Cast the values to bigint[] or float8[]."));
	return value;
}

static pg_noinline Datum
uncommon_datum(Oid type, const ColumnInfo *column, const char *values, int64 i)
{
	switch (type)
	{
		case BOOLOID:
			return BoolGetDatum(integer_at(column, values, i) != 0);
		case INT2OID:
			return Int16GetDatum(narrowed(integer_at(column, values, i), PG_INT16_MAX, "smallint"));
		case INT4OID:
			return Int32GetDatum(narrowed(integer_at(column, values, i), PG_INT32_MAX, "integer"));
		case FLOAT4OID:
			return Float4GetDatum((float) number_at(column, values, i));
		case NUMERICOID:
			return DirectFunctionCall1(float8_numeric,
									   Float8GetDatum(number_at(column, values, i)));
		case INT8ARRAYOID:
		case FLOAT4ARRAYOID:
		case FLOAT8ARRAYOID:
		{
			ArrayType *array = start_array(palloc(array_bytes(type, column->shape, false)), type,
										   column->shape, false);
			int64 width = shape_elements(column->shape);

			store_elements(ARR_DATA_PTR(array), ARR_ELEMTYPE(array), column, values, i * width,
						   width);
			return PointerGetDatum(array);
		}
		default:
			elog(ERROR, "gpugraph cannot return type %u", type);
	}
}

void
result_row(CallResult *result, int64 row, Datum *values, bool *nulls)
{
	if (unlikely(row < result->first || row >= result->last))
		fetch_chunk_with(result, row);
	row -= result->first;

	foreach_output (result)
	{
		bool is_null =
			each->nulls != NULL ? each->nulls[row] : each->column->storage == STORAGE_ABSENT;

		*nulls++ = is_null;
		if (is_null)
			*values++ = 0;
		else if (each->type == INT8OID)
			*values++ = Int64GetDatum(integer_at(each->column, each->values, row));
		else if (each->type == FLOAT8OID)
			*values++ = Float8GetDatum(number_at(each->column, each->values, row));
		else
			*values++ = uncommon_datum(each->type, each->column, each->values, row);
	}
}

static void
check_row_size(const Reply *reply)
{
	size_t bytes = 0;

	for (int i = 0; i < reply->column_count; i++)
		if (reply->columns[i].storage != STORAGE_ABSENT)
			bytes +=
				reply->columns[i].rows * 8 +
				(reply->columns[i].storage == STORAGE_NULLABLE ? reply->columns[i].rows / 8 : 0);
	if (bytes > MAX_ARRAY_ROW_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the arrays would take %zu bytes, and a row is limited to 1 GB", bytes),
				errhint("Use the function that returns a row for each element."));
}

/* Appends the chunk's part of a column at `end`, and returns the new end. */
static char *
append_chunk(const CallResult *result, const Output *output, ArrayType *array, char *end)
{
	const ColumnInfo *column = output->column;
	int64 count = column_rows_in_chunk(column, result->first, result->last - result->first);

	if (column->storage != STORAGE_NULLABLE)
		return store_elements(end, ARR_ELEMTYPE(array), column, output->values, 0, count);

	bits8 *present = (bits8 *) (ARR_LBOUND(array) + 1);

	for (int64 i = 0, run = 0; i <= count; i++)
	{
		int64 row = result->first + i;

		if (i < count && !output->nulls[i])
			present[row / 8] |= 1 << row % 8;
		else
		{
			end = store_elements(end, ARR_ELEMTYPE(array), column, output->values, run, i - run);
			run = i + 1;
		}
	}
	return end;
}

/* Some readers of arrays refuse a bitmap even where it marks no NULL. */
static void
finish_array(ArrayType *array, const char *end)
{
	size_t data_bytes = end - ARR_DATA_PTR(array);

	if (ARR_HASNULL(array) && end == (char *) array + VARSIZE(array))
	{
		const char *data = ARR_DATA_PTR(array);

		array->dataoffset = 0;
		memmove(ARR_DATA_PTR(array), data, data_bytes);
	}
	SET_VARSIZE(array, ARR_DATA_OFFSET(array) + data_bytes);
}

/*
 * In one block. malloc keeps a freed block of a size that it has seen, but gives several back to
 * the system, and the next call's page faults would then cost more than all its other work.
 */
static void
start_arrays(const CallResult *result, ArrayType **arrays)
{
	size_t offsets[MAX_COLUMNS + 1] = {0};
	Shape shapes[MAX_COLUMNS];

	for (int i = 0; i < result->output_count; i++)
	{
		const ColumnInfo *column = result->outputs[i].column;

		shapes[i] = (Shape){1, {column->storage == STORAGE_ABSENT ? 0 : (int32) column->rows}};
		offsets[i + 1] = offsets[i] + MAXALIGN(array_bytes(result->outputs[i].type, shapes[i],
														   column->storage == STORAGE_NULLABLE));
	}

	char *block = palloc(offsets[result->output_count]);

	for (int i = 0; i < result->output_count; i++)
		if (result->outputs[i].column->storage != STORAGE_ABSENT)
			arrays[i] = start_array(block + offsets[i], result->outputs[i].type, shapes[i],
									result->outputs[i].column->storage == STORAGE_NULLABLE);
}

void
result_arrays(CallResult *result, Datum *values, bool *nulls)
{
	int count = result->output_count;
	ArrayType *arrays[MAX_COLUMNS] = {0};
	char *ends[MAX_COLUMNS] = {0};

	check_row_size(&result->call->reply);
	if (!result->call->is_null)
		start_arrays(result, arrays);
	for (int i = 0; i < count; i++)
	{
		nulls[i] = arrays[i] == NULL;
		values[i] = PointerGetDatum(arrays[i]);
		if (arrays[i] != NULL)
			ends[i] = ARR_DATA_PTR(arrays[i]);
	}

	for (int64 row = 0; row < result->rows; row = result->last)
	{
		if (row != result->first)
			fetch_chunk_with(result, row);
		for (int i = 0; i < count; i++)
			if (arrays[i] != NULL)
				ends[i] = append_chunk(result, &result->outputs[i], arrays[i], ends[i]);
	}
	for (int i = 0; i < count; i++)
		if (arrays[i] != NULL)
			finish_array(arrays[i], ends[i]);
}
