/* The input rules, one function for each kind of argument. See call.h. */
#include "postgres.h"

#include <math.h>

#include "call.h"
#include "catalog.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

const char *
argument_name(const Call *call, int number)
{
	HeapTuple function = SearchSysCache1(PROCOID, ObjectIdGetDatum(call->fcinfo->flinfo->fn_oid));
	Oid *types;
	char **names;
	char *modes;

	get_func_arg_info(function, &types, &names, &modes);
	ReleaseSysCache(function);
	return names[number];
}

static Argument *
add_argument(Call *call, ArgumentKind kind)
{
	Argument *argument = &call->request.arguments[call->request.argument_count++];

	Assert(call->request.argument_count <= MAX_ARGUMENTS);
	argument->kind = kind;
	return argument;
}

static bool
is_null(const Call *call, int number)
{
	return call->fcinfo->args[number].isnull;
}

static Datum
required(const Call *call, int number)
{
	if (is_null(call, number))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("argument \"%s\" must not be NULL", argument_name(call, number)));
	return call->fcinfo->args[number].value;
}

static void
reject(const Call *call, int number, const char *rule, const char *value)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("argument \"%s\" must be %s, not %s", argument_name(call, number), rule, value));
}

void
pass_value(Call *call, ArgumentKind kind, Scalar value)
{
	add_argument(call, kind)->value = value;
}

void
pass_column(Call *call, ColumnInfo column, Elements elements)
{
	column.storage = elements.present != NULL ? STORAGE_NULLABLE : STORAGE_VALUES;
	call->elements[call->request.argument_count] = elements;
	add_argument(call, ARGUMENT_COLUMN)->column = column;
}

void
pass_optional_relation(Call *call, int number, InputKind kind)
{
	if (!is_null(call, number))
	{
		Oid relid = DatumGetObjectId(required(call, number));

		if (!OidIsValid(relid))
			report_missing_relation(relid);
		call->inputs[call->request.argument_count] = (Input){.relid = relid, .kind = kind};
	}
	add_argument(call, is_null(call, number) ? ARGUMENT_NULL : ARGUMENT_OBJECT);
}

void
pass_relation(Call *call, int number, InputKind kind)
{
	call->is_null |= is_null(call, number);
	pass_optional_relation(call, number, kind);
}

int64
pass_optional_list(Call *call, int number)
{
	if (is_null(call, number))
	{
		add_argument(call, ARGUMENT_NULL);
		return -1;
	}

	ArrayType *array = DatumGetArrayTypeP(required(call, number));
	int64 length = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));

	if (ARR_NDIM(array) > 1)
		ereport(ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
				errmsg("argument \"%s\" must have 1 dimension, not %d", argument_name(call, number),
					   ARR_NDIM(array)));
	pass_column(call, (ColumnInfo){.type = TYPE_INT64, .rows = length},
				(Elements){ARR_DATA_PTR(array), ARR_NULLBITMAP(array)});
	return length;
}

int64
pass_list(Call *call, int number)
{
	call->is_null |= is_null(call, number);
	return pass_optional_list(call, number);
}

void
pass_list_pair(Call *call, int number)
{
	int64 first = pass_list(call, number);
	int64 second = pass_list(call, number + 1);

	if (first != second && !call->is_null)
		ereport(
			ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
			errmsg("argument \"%s\" has " INT64_FORMAT " elements, but \"%s\" has " INT64_FORMAT,
				   argument_name(call, number), first, argument_name(call, number + 1), second));
}

void
pass_flag(Call *call, int number)
{
	pass_value(call, ARGUMENT_INTEGER, (Scalar){.integer = DatumGetBool(required(call, number))});
}

void
pass_integer(Call *call, int number, int64 least, int64 most)
{
	int64 value = DatumGetInt64(required(call, number));

	if (value < least || value > most)
		reject(call, number,
			   value < least ? psprintf("at least " INT64_FORMAT, least)
							 : psprintf("at most " INT64_FORMAT, most),
			   psprintf(INT64_FORMAT, value));
	pass_value(call, ARGUMENT_INTEGER, (Scalar){.integer = value});
}

void
pass_optional_integer(Call *call, int number)
{
	if (is_null(call, number))
		add_argument(call, ARGUMENT_NULL);
	else
		pass_integer(call, number, PG_INT64_MIN, PG_INT64_MAX);
}

void
pass_limit(Call *call, int number)
{
	if (is_null(call, number))
		pass_value(call, ARGUMENT_INTEGER, (Scalar){.integer = -1});
	else
		pass_integer(call, number, -1, PG_INT64_MAX);
}

/* NaN passes only where there are no bounds. */
void
pass_number(Call *call, int number, double least, double most)
{
	double value = DatumGetFloat8(required(call, number));

	if (!(value >= least && value <= most) && !(isinf(least) && isinf(most)))
		reject(call, number,
			   isinf(most) ? psprintf("at least %g", least)
						   : psprintf("between %g and %g", least, most),
			   psprintf("%g", value));
	pass_value(call, ARGUMENT_NUMBER, (Scalar){.number = value});
}

void
pass_choice(Call *call, int number, const char *choices)
{
	char *value = TextDatumGetCString(required(call, number));
	char *rest;

	for (char *choice = strtok_r(pstrdup(choices), ", ", &rest); choice != NULL;
		 choice = strtok_r(NULL, ", ", &rest))
		if (pg_strcasecmp(choice, value) == 0)
		{
			Argument *argument = add_argument(call, ARGUMENT_TEXT);

			strlcpy(argument->text, choice, sizeof argument->text);
			return;
		}
	reject(call, number, psprintf("one of %s", choices), psprintf("\"%s\"", value));
}

void
pass_direction(Call *call, int number)
{
	pass_choice(call, number, "out, in, both");
}
