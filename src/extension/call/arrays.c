/*
 * Arrays of numbers are written in place, straight from the chunk. Arrays of uuid or text, and
 * those with NULLs inside a row, go through PostgreSQL's own builder.
 */
#include "postgres.h"

#include "call/arrays.h"
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

/* Leaves room for the headers of a row and of its arrays. */
#define MAX_ARRAY_ROW_BYTES (MaxAllocSize - 1024)

/* Converts `count` elements from the `first` on into an array's data, and returns its new end. */
static char *
store_elements(char *restrict to, Oid type, const Output *output, int64 first, int64 count)
{
	const ColumnInfo *column = output->column;
	const char *values = output->values;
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
			((double *) to)[i] = number_at(output, first + i);
	else
		for (int64 i = 0; i < count; i++)
			((float *) to)[i] = (float) number_at(output, first + i);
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

/* Writes an array's header into `memory`. The caller fills in the data, and any NULL bitmap. */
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

static ArrayBuildState *
start_builder(const Output *output)
{
	return initArrayResult(get_element_type(output->type), CurrentMemoryContext, true);
}

/* The elements must be keys or integers. */
static void
add_to_builder(ArrayBuildState *builder, const Output *output, int64 first, int64 count)
{
	for (int64 i = first; i < first + count; i++)
		accumArrayResult(
			builder,
			type_has_words(output->column->type) ? key_at(output, i)
												 : Int64GetDatum(integer_at(output, i)),
			output->nulls != NULL && output->nulls[i], builder->element_type, builder->mcontext);
}

Datum
array_at(const Output *output, int64 row)
{
	int64 first = row * shape_elements(output->column->shape);
	Shape shape =
		output->lengths != NULL ? (Shape){1, {output->lengths[row]}} : output->column->shape;

	if (type_has_words(output->column->type) || (output->lengths != NULL && output->nulls != NULL))
	{
		ArrayBuildState *builder = start_builder(output);

		Assert(output->lengths != NULL || output->nulls == NULL);
		add_to_builder(builder, output, first, shape_elements(shape));
		return makeArrayResult(builder, CurrentMemoryContext);
	}

	ArrayType *array =
		start_array(palloc(array_bytes(output->type, shape, false)), output->type, shape, false);

	store_elements(ARR_DATA_PTR(array), ARR_ELEMTYPE(array), output, first, shape_elements(shape));
	return PointerGetDatum(array);
}

static void
check_row_size(const Reply *reply)
{
	size_t bytes = 0;

	for (int i = 0; i < reply->column_count; i++)
		if (reply->columns[i].storage != STORAGE_ABSENT)
			bytes +=
				reply->columns[i].rows * (reply->columns[i].type == TYPE_BYTE	? 1
										  : reply->columns[i].type == TYPE_UUID ? 16
																				: 8) +
				(reply->columns[i].storage == STORAGE_NULLABLE ? reply->columns[i].rows / 8 : 0);
	if (bytes > MAX_ARRAY_ROW_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the arrays would take %zu bytes, and a row is limited to 1 GB", bytes),
				errhint("Use the function that returns a row for each element."));
}

/* Appends the chunk's part of a column at `end`, and returns the new end. */
static char *
append_chunk(const CallResult *result, const Output *output, int64 count, ArrayType *array,
			 char *end)
{
	const ColumnInfo *column = output->column;

	if (column->storage != STORAGE_NULLABLE)
		return store_elements(end, ARR_ELEMTYPE(array), output, 0, count);

	uint8 *present = (uint8 *) (ARR_LBOUND(array) + 1);

	for (int64 i = 0, run = 0; i <= count; i++)
	{
		int64 row = result->first + i;

		if (i < count && !output->nulls[i])
			present[row / 8] |= 1 << row % 8;
		else
		{
			end = store_elements(end, ARR_ELEMTYPE(array), output, run, i - run);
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

/* A column that is becoming one SQL value. Only an absent column has no array, builder or bytes. */
typedef struct Assembly
{
	ArrayType *array;
	ArrayBuildState *builder;
	bytea *bytes;
	char *end; /* of the array's data so far */
} Assembly;

static bool
is_written_in_place(const ColumnInfo *column)
{
	return column->storage != STORAGE_ABSENT && !type_has_words(column->type) &&
		   column->type != TYPE_BYTE;
}

/*
 * The arrays lie in one block. malloc keeps a freed block of a size that it has seen, but gives
 * several back to the system, and the next call's page faults would then cost more than all its
 * other work.
 */
static void
start_assemblies(const CallResult *result, Assembly *assemblies)
{
	size_t offsets[MAX_COLUMNS + 1] = {0};
	Shape shapes[MAX_COLUMNS];

	for (int i = 0; i < result->output_count; i++)
	{
		const ColumnInfo *column = result->outputs[i].column;

		shapes[i] = (Shape){1, {is_written_in_place(column) ? (int32) column->rows : 0}};
		offsets[i + 1] = offsets[i] + MAXALIGN(array_bytes(result->outputs[i].type, shapes[i],
														   column->storage == STORAGE_NULLABLE));
	}

	char *block = palloc(offsets[result->output_count]);

	for (int i = 0; i < result->output_count; i++)
	{
		const Output *output = &result->outputs[i];
		Assembly *assembly = &assemblies[i];

		if (is_written_in_place(output->column))
		{
			assembly->array = start_array(block + offsets[i], output->type, shapes[i],
										  output->column->storage == STORAGE_NULLABLE);
			assembly->end = ARR_DATA_PTR(assembly->array);
		}
		else if (output->column->type == TYPE_BYTE)
		{
			assembly->bytes = palloc(VARHDRSZ + output->column->rows);
			SET_VARSIZE(assembly->bytes, VARHDRSZ + output->column->rows);
		}
		else if (output->column->storage != STORAGE_ABSENT)
			assembly->builder = start_builder(output);
	}
}

static void
add_chunk(const CallResult *result, const Output *output, Assembly *assembly)
{
	int64 count = column_rows_in_chunk(output->column, result->first, result->last - result->first);

	if (assembly->array != NULL)
		assembly->end = append_chunk(result, output, count, assembly->array, assembly->end);
	else if (assembly->builder != NULL)
		add_to_builder(assembly->builder, output, 0, count);
	else if (assembly->bytes != NULL && count > 0)
		memcpy(VARDATA(assembly->bytes) + result->first, output->values, count);
}

/* Returns 0 for an absent column. */
static Datum
finish_assembly(const Assembly *assembly)
{
	if (assembly->builder != NULL)
		return makeArrayResult(assembly->builder, CurrentMemoryContext);
	if (assembly->array == NULL)
		return PointerGetDatum(assembly->bytes);
	finish_array(assembly->array, assembly->end);
	return PointerGetDatum(assembly->array);
}

void
result_arrays(CallResult *result, Datum *values, bool *nulls)
{
	Assembly assemblies[MAX_COLUMNS] = {0};

	check_row_size(&result->call->reply);
	if (!result->call->is_null)
		start_assemblies(result, assemblies);
	for (int64 row = 0; row < result->rows; row = result->last)
	{
		if (row != result->first)
			fetch_chunk_with(result, row);
		for (int i = 0; i < result->output_count; i++)
			add_chunk(result, &result->outputs[i], &assemblies[i]);
	}
	for (int i = 0; i < result->output_count; i++)
	{
		values[i] = finish_assembly(&assemblies[i]);
		nulls[i] = values[i] == 0;
	}
}
