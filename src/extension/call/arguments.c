/* Checking a SQL function's arguments, and passing them to its operator. See arguments.h. */
#include "postgres.h"

#include <math.h>

#include "call/arguments.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"

NullableDatum
argument_value(const Call *call, const char *name)
{
	return call->fcinfo->args[argument_position(call->names, call->fcinfo->nargs, name)];
}

static bool
is_null(const Call *call, const char *name)
{
	return argument_value(call, name).isnull;
}

Datum
required_value(const Call *call, const char *name)
{
	NullableDatum argument = argument_value(call, name);

	if (argument.isnull)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("argument \"%s\" must not be NULL", name));
	return argument.value;
}

static void
reject(const char *name, const char *rule, const char *value)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("argument \"%s\" must be %s, not %s", name, rule, value));
}

Input *
pass_optional_relation(Call *call, const char *name, InputKind kind)
{
	if (!is_null(call, name))
		return call_add_relation(call, name, DatumGetObjectId(required_value(call, name)),
								 (Wanted){.kind = kind, .keys = call->keys});
	call_add(call, name, ARGUMENT_NULL);
	return NULL;
}

Input *
pass_relation(Call *call, const char *name, InputKind kind)
{
	call->is_null |= is_null(call, name);
	return pass_optional_relation(call, name, kind);
}

void
pass_graph_with_weights(Call *call, const char *name)
{
	Input *graph = pass_relation(call, name, INPUT_GRAPH);

	if (graph != NULL)
		graph->wanted.weight = WEIGHT_OPTIONAL;
}

/* For arrays that PostgreSQL does not store as the engine takes them. Counts the column's words. */
static Elements
convert_elements(ArrayType *array, ColumnInfo *column)
{
	size_t size = type_bytes(column->type);
	char *values = palloc_extended(column->rows * size, MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	char *nulls = palloc(column->rows);
	/* A key's padding takes at most a word more than its header does. */
	char *words = column->type == TYPE_TEXT
					  ? palloc_extended(VARSIZE(array) + 8 * column->rows, MCXT_ALLOC_HUGE)
					  : NULL;
	ArrayIterator elements = array_create_iterator(array, 0, NULL);
	Datum value;
	bool is_null;

	for (int64 i = 0; array_iterate(elements, &value, &is_null); i++)
	{
		CHECK_FOR_INTERRUPTS();
		nulls[i] = (char) is_null;
		if (is_null)
			continue;
		if (words != NULL)
		{
			const text *key = DatumGetTextPP(value);

			((uint32 *) values)[i] =
				pack_text_key(words + 8 * column->words, VARDATA_ANY(key), VARSIZE_ANY_EXHDR(key));
			column->words += ((uint32 *) values)[i];
		}
		else if (column->type == TYPE_UUID)
			memcpy(values + i * size, DatumGetPointer(value), size);
		else
			((int64 *) values)[i] =
				ARR_ELEMTYPE(array) == DATEOID ? DatumGetInt32(value) : DatumGetInt64(value);
	}
	return (Elements){values, array_contains_nulls(array) ? nulls : NULL, words};
}

int64
pass_array(Call *call, const char *name, ArrayType *array)
{
	Oid type = ARR_ELEMTYPE(array);
	ColumnInfo column = {.type = type == UUIDOID   ? TYPE_UUID
								 : type == TEXTOID ? TYPE_TEXT
												   : TYPE_INT64,
						 .rows = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array))};
	Elements elements = {ARR_DATA_PTR(array)};

	Assert(type_has_words(column.type) || type == INT8OID || type == DATEOID ||
		   type == TIMESTAMPOID || type == TIMESTAMPTZOID);
	if (ARR_NDIM(array) > 1)
		ereport(ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
				errmsg("argument \"%s\" must have 1 dimension, not %d", name, ARR_NDIM(array)));
	if (ARR_HASNULL(array) || type == TEXTOID || type == DATEOID)
		elements = convert_elements(array, &column);
	call_add_column(call, name, column, elements);
	return column.rows;
}

int64
pass_optional_list(Call *call, const char *name)
{
	if (!is_null(call, name))
		return pass_array(call, name, DatumGetArrayTypeP(required_value(call, name)));
	call_add(call, name, ARGUMENT_NULL);
	return -1;
}

int64
pass_list(Call *call, const char *name)
{
	call->is_null |= is_null(call, name);
	return pass_optional_list(call, name);
}

void
pass_list_pair(Call *call, const char *first, const char *second)
{
	int64 first_length = pass_list(call, first);
	int64 second_length = pass_list(call, second);

	if (first_length != second_length && !call->is_null)
		ereport(ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
				errmsg("argument \"%s\" has " INT64_FORMAT
					   " elements, but \"%s\" has " INT64_FORMAT,
					   first, first_length, second, second_length));
}

bool
pass_flag(Call *call, const char *name)
{
	bool value = DatumGetBool(required_value(call, name));

	call_add_integer(call, name, value);
	return value;
}

int64
pass_integer(Call *call, const char *name, int64 least, int64 most)
{
	int64 value = DatumGetInt64(required_value(call, name));

	if (value < least || value > most)
		reject(name,
			   value < least ? psprintf("at least " INT64_FORMAT, least)
							 : psprintf("at most " INT64_FORMAT, most),
			   psprintf(INT64_FORMAT, value));
	call_add_integer(call, name, value);
	return value;
}

void
pass_optional_integer(Call *call, const char *name)
{
	if (is_null(call, name))
		call_add(call, name, ARGUMENT_NULL);
	else
		pass_integer(call, name, PG_INT64_MIN, PG_INT64_MAX);
}

void
pass_limit(Call *call, const char *name)
{
	if (is_null(call, name))
		call_add_integer(call, name, -1);
	else
		pass_integer(call, name, -1, PG_INT64_MAX);
}

void
pass_limits(Call *call, const char *name)
{
	int64 count = pass_list(call, name);

	if (count <= 0)
		return;

	uint32 position = call->operation.argument_count - 1;
	Elements *elements = &call->attachments[position].elements;
	int64 *limits = palloc(count * sizeof(int64));

	for (int64 i = 0; i < count; i++)
	{
		limits[i] = elements->nulls != NULL && elements->nulls[i]
						? -1
						: ((const int64 *) elements->values)[i];
		if (limits[i] < -1)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("element " INT64_FORMAT
						   " of argument \"%s\" must be at least -1, not " INT64_FORMAT,
						   i + 1, name, limits[i]));
	}
	*elements = (Elements){(const char *) limits};
	call->arguments[position].column.storage = STORAGE_VALUES;
}

/* NaN passes only where there are no bounds. */
double
pass_number(Call *call, const char *name, double least, double most)
{
	double value = DatumGetFloat8(required_value(call, name));

	if (!(value >= least && value <= most) && !(isinf(least) && isinf(most)))
		reject(name,
			   isinf(most) ? psprintf("at least %g", least)
						   : psprintf("between %g and %g", least, most),
			   psprintf("%g", value));
	call_add(call, name, ARGUMENT_NUMBER)->value.number = value;
	return value;
}

void
pass_choice(Call *call, const char *name, const char *choices)
{
	char *value = TextDatumGetCString(required_value(call, name));
	char *rest;

	for (char *choice = strtok_r(pstrdup(choices), ", ", &rest); choice != NULL;
		 choice = strtok_r(NULL, ", ", &rest))
		if (pg_strcasecmp(choice, value) == 0)
		{
			Argument *argument = call_add(call, name, ARGUMENT_CHOICE);

			strlcpy(argument->choice, choice, sizeof argument->choice);
			return;
		}
	reject(name, psprintf("one of %s", choices), psprintf("\"%s\"", value));
}

void
pass_direction(Call *call)
{
	pass_choice(call, "direction", CHOICE_NAMES(DIRECTION_CHOICES));
}

void
pass_random_seed(Call *call)
{
	call->is_random = is_null(call, "random_seed");
	pass_optional_integer(call, "random_seed");
}

void
pass_weighted(Call *call, Input *graph)
{
	if (pass_flag(call, "weighted") && graph != NULL)
		graph->wanted.weight = WEIGHT_REQUIRED;
}
