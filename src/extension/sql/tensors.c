/*
 * The SQL functions on sparse tensors.
 *
 * The arrays go to the engine flat, since a dense value may be wider than a row of a column.
 */
#include "postgres.h"

#include "access/tupmacs.h"
#include "call/function.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#define MAX_COORDINATES 32

/*
 * An argument that has an element or a row for each of a tensor's entries. An empty array agrees
 * with any rank and width.
 */
typedef struct EntryArray
{
	const char *name;
	ArrayType *array;
	int64 entries;
	int64 width;
	bool has_rows;
} EntryArray;

typedef struct Tensor
{
	EntryArray coords;
	EntryArray vals; /* empty for a mask */
} Tensor;

typedef struct ValueType
{
	Oid element;
	ColumnType column;
	int bits; /* an integer result must fit this many bits */
} ValueType;

/* Booleans are summed as counts, and a result is true where its count is not zero. */
static const ValueType value_types[] = {{INT2OID, TYPE_INT32, 16},	  {INT4OID, TYPE_INT32, 32},
										{INT8OID, TYPE_INT64, 64},	  {BOOLOID, TYPE_INT32, 64},
										{FLOAT4OID, TYPE_FLOAT32, 0}, {FLOAT8OID, TYPE_FLOAT64, 0},
										{NUMERICOID, TYPE_FLOAT64, 0}};

static const ValueType *
value_type_of(const EntryArray *vals)
{
	Oid element = ARR_ELEMTYPE(vals->array);

	for (size_t i = 0; i < lengthof(value_types); i++)
		if (value_types[i].element == element)
			return &value_types[i];
	ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg("argument \"%s\" has elements of type %s, but they must be smallint, integer, "
				   "bigint, real, float8, numeric or boolean",
				   vals->name, format_type_be(element)),
			errhint("Cast the array, for example to float8[]."));
}

static void
check_no_nulls(const EntryArray *input)
{
	if (!array_contains_nulls(input->array))
		return;

	const uint8 *present = ARR_NULLBITMAP(input->array);
	const int *lower = ARR_LBOUND(input->array);
	int i = 0;

	while (!att_isnull(i, present))
		i++;
	ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
			errmsg("element [%d]%s of argument \"%s\" is NULL", lower[0] + (int) (i / input->width),
				   input->has_rows ? psprintf("[%d]", lower[1] + (int) (i % input->width)) : "",
				   input->name));
}

static EntryArray
read_array(const Call *call, const char *name)
{
	ArrayType *array = DatumGetArrayTypeP(required_value(call, name));
	int ndims = ARR_NDIM(array);
	EntryArray input = {.name = name,
						.array = array,
						.entries = ndims > 0 ? ARR_DIMS(array)[0] : 0,
						.width = ndims > 1 ? ARR_DIMS(array)[1] : 1,
						.has_rows = ndims > 1};

	if (ndims > 2)
		ereport(ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
				errmsg("argument \"%s\" must have 1 or 2 dimensions, not %d", name, ndims));
	check_no_nulls(&input);
	return input;
}

static EntryArray
read_coords(const Call *call, const char *name)
{
	EntryArray coords = read_array(call, name);

	if (coords.width > MAX_COORDINATES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("argument \"%s\" has " INT64_FORMAT
					   " coordinates an entry, but the limit is %d",
					   name, coords.width, MAX_COORDINATES),
				errhint("Give a row for each entry, as array_agg(ARRAY[i, j, k]) does."));
	return coords;
}

static Tensor
read_tensor(const Call *call, const char *coords, const char *vals)
{
	Tensor tensor;

	tensor.coords = read_coords(call, coords);
	tensor.vals = read_array(call, vals);
	if (tensor.coords.entries != tensor.vals.entries)
		ereport(ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
				errmsg("argument \"%s\" has " INT64_FORMAT " entries, but \"%s\" has " INT64_FORMAT,
					   coords, tensor.coords.entries, vals, tensor.vals.entries),
				errhint("Give both an element or a row for each entry."));
	return tensor;
}

static void
check_ranks(const EntryArray *a, const EntryArray *b)
{
	if (a->entries > 0 && b->entries > 0 && a->width != b->width)
		ereport(ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
				errmsg("argument \"%s\" has " INT64_FORMAT
					   " coordinates an entry, but \"%s\" has " INT64_FORMAT,
					   a->name, a->width, b->name, b->width));
}

static const char *
describe_values(const EntryArray *vals)
{
	return vals->has_rows ? psprintf("vectors of width " INT64_FORMAT, vals->width) : "scalars";
}

static void
check_widths(const EntryArray *a, const EntryArray *b, bool broadcasts)
{
	if (a->entries == 0 || b->entries == 0 || (broadcasts && (a->width == 1 || b->width == 1)))
		return;
	if (a->width != b->width || a->has_rows != b->has_rows)
		ereport(ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
				errmsg("argument \"%s\" has %s, but \"%s\" has %s", a->name, describe_values(a),
					   b->name, describe_values(b)));
}

static const char *
numerics_as_doubles(ArrayType *array, int64 count)
{
	double *numbers = palloc_extended(count * sizeof(double), MCXT_ALLOC_HUGE);
	ArrayIterator elements = array_create_iterator(array, 0, NULL);
	Datum element;
	bool is_null;

	for (int64 i = 0; array_iterate(elements, &element, &is_null); i++)
	{
		CHECK_FOR_INTERRUPTS();
		numbers[i] = DatumGetFloat8(DirectFunctionCall1(numeric_float8, element));
	}
	return (const char *) numbers;
}

/* Returns the array's elements in the type of the engine's column. */
static const char *
column_data(ArrayType *array, int64 count)
{
	Oid type = ARR_ELEMTYPE(array);
	const char *data = ARR_DATA_PTR(array);

	if (type == NUMERICOID)
		return numerics_as_doubles(array, count);
	if (type != INT2OID && type != BOOLOID)
		return data;

	int32 *widened = palloc(count * sizeof(int32));

	for (int64 i = 0; i < count; i++)
		widened[i] = type == INT2OID ? ((const int16 *) data)[i] : ((const bool *) data)[i];
	return (const char *) widened;
}

static void
pass_flat(Call *call, const char *name, const EntryArray *input, ColumnType type)
{
	int64 count = input->entries * input->width;

	call_add_column(call, name, (ColumnInfo){.type = type, .rows = count},
					(Elements){.values = count > 0 ? column_data(input->array, count) : ""});
}

/* For a function of one tensor, `b` is empty. */
static void
pass_tensors(Call *call, const Tensor *a, const Tensor *b)
{
	const ValueType *type = value_type_of(&a->vals);

	check_ranks(&a->coords, &b->coords);
	pass_flat(call, "a_coords", &a->coords, TYPE_INT64);
	pass_flat(call, "a_vals", &a->vals, type->column);
	pass_flat(call, "b_coords", &b->coords, TYPE_INT64);
	pass_flat(call, "b_vals", &b->vals, type->column);
	call_add_integer(call, "rank", Max(a->coords.width, b->coords.width));
	call_add_integer(call, "is_dense", a->vals.has_rows || b->vals.has_rows);
	call_add_integer(call, "value_bits", type->bits);
}

/* A NULL argument also marks the call as having no result. */
static bool
has_null_argument(Call *call)
{
	for (int i = 0; i < call->fcinfo->nargs; i++)
		call->is_null |= call->fcinfo->args[i].isnull;
	return call->is_null;
}

static void
pass_operands(Call *call, bool broadcasts)
{
	if (has_null_argument(call))
		return;

	Tensor a = read_tensor(call, "a_coords", "a_vals");
	Tensor b = read_tensor(call, "b_coords", "b_vals");

	check_widths(&a.vals, &b.vals, broadcasts);
	pass_tensors(call, &a, &b);
}

SQL_FUNCTION(array_sparse_coalesce, .order = "coords", .unique = "coords", .rows = {"vals", 1})
(Call *call)
{
	if (has_null_argument(call))
		return;

	Tensor tensor = read_tensor(call, "coords", "vals");

	pass_tensors(call, &tensor, &(Tensor){0});
}

SQL_FUNCTION(array_sparse_mul, .order = "coords", .unique = "coords", .rows = {"a_vals", 1})
(Call *call)
{
	pass_operands(call, true);
}

SQL_FUNCTION(array_sparse_add, .order = "coords", .unique = "coords", .rows = {"a_vals", 2})
(Call *call)
{
	pass_operands(call, false);
}

SQL_FUNCTION(array_sparse_mask, .order = "coords", .unique = "coords", .rows = {"mask_coords", 1})
(Call *call)
{
	if (has_null_argument(call))
		return;

	Tensor tensor = read_tensor(call, "coords", "vals");

	pass_tensors(call, &tensor, &(Tensor){.coords = read_coords(call, "mask_coords")});
}
