/* Turning what was pushed down into arguments of the call. cuda/dispatch/pushdown.h lists them. */
#include "postgres.h"

#include "call/arguments.h"
#include "catalog/pg_type.h"
#include "common/int.h"
#include "comparisons.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "plan/pushdown.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

/* The values that a column is compared with. NULLs are left out, since they match no row. */
typedef struct Values
{
	Oid type;
	Datum *items;
	int count;
} Values;

PushdownState
pushdown_begin(Pushdown plan, PlanState *scan)
{
	return (PushdownState){plan, ExecInitExprList(plan.values, scan),
						   ExecInitExprList(plan.limit, scan), scan->ps_ExprContext};
}

static Values
evaluate_values(ExprState *expression, ExprContext *context, bool is_array)
{
	Oid type = exprType((Node *) expression->expr);
	Values values = {.type = is_array ? get_element_type(type) : type};
	bool is_null;
	Datum value = ExecEvalExprSwitchContext(expression, context, &is_null);

	if (is_null || !is_array)
	{
		values.items = memcpy(palloc(sizeof value), &value, sizeof value);
		values.count = !is_null;
		return values;
	}

	ArrayType *array = DatumGetArrayTypeP(value);
	ArrayIterator elements = array_create_iterator(array, 0, NULL);

	values.items = palloc(ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)) * sizeof(Datum));
	while (array_iterate(elements, &value, &is_null))
		if (!is_null)
			values.items[values.count++] = value;
	return values;
}

/*
 * The engine takes no text that is longer than a key may be. No key is equal to such a value, and a
 * key is below it exactly if it is at or below its first bytes. Returns the outcomes to accept.
 */
static int
shorten_long_text(Values *values, int accepts)
{
	int count = values->count;

	values->count = 0;
	for (int i = 0; i < count; i++)
	{
		text *value = DatumGetTextPP(values->items[i]);

		if (VARSIZE_ANY_EXHDR(value) > MAX_TEXT_KEY_BYTES)
		{
			if (accepts == COMPARES_EQUAL)
				continue;
			value = cstring_to_text_with_len(VARDATA_ANY(value), MAX_TEXT_KEY_BYTES);
			accepts =
				accepts & COMPARES_LESS ? accepts | COMPARES_EQUAL : accepts & ~COMPARES_EQUAL;
		}
		values->items[values->count++] = PointerGetDatum(value);
	}
	return accepts;
}

static Scalar
widened(Oid type, Datum value)
{
	switch (type)
	{
		case FLOAT8OID:
			return (Scalar){.number = DatumGetFloat8(value)};
		case FLOAT4OID:
			return (Scalar){.number = DatumGetFloat4(value)};
		case INT2OID:
			return (Scalar){.integer = DatumGetInt16(value)};
		case INT4OID:
		case DATEOID:
			return (Scalar){.integer = DatumGetInt32(value)};
		default:
			return (Scalar){.integer = DatumGetInt64(value)};
	}
}

static void
pass_values(Call *call, const char *name, Values values)
{
	if (values.type == TEXTOID || values.type == UUIDOID)
	{
		int16 length;
		bool by_value;
		char alignment;

		get_typlenbyvalalign(values.type, &length, &by_value, &alignment);
		pass_array(
			call, name,
			construct_array(values.items, values.count, values.type, length, by_value, alignment));
		return;
	}

	bool is_number = values.type == FLOAT8OID || values.type == FLOAT4OID;
	Scalar *scalars = palloc(values.count * sizeof(Scalar));

	for (int i = 0; i < values.count; i++)
		scalars[i] = widened(values.type, values.items[i]);
	call_add_column(
		call, name,
		(ColumnInfo){.type = is_number ? TYPE_FLOAT64 : TYPE_INT64, .rows = values.count},
		(Elements){(const char *) scalars});
}

static void
pass_condition(Call *call, List *condition, ExprState *value, ExprContext *context)
{
	Values values = evaluate_values(value, context, list_nth_int(condition, CONDITION_IS_ANY));
	int accepts = list_nth_int(condition, CONDITION_ACCEPTS);

	if (values.count == 0 && list_nth_int(condition, CONDITION_OPERATOR) != InvalidOid)
		accepts = 0;
	if (values.type == TEXTOID)
		accepts = shorten_long_text(&values, accepts);
	call_add_integer(call, "where_column", list_nth_int(condition, CONDITION_COLUMN) - 1);
	call_add_integer(call, "where_accepts", accepts);
	pass_values(call, "where_values", values);
}

/* LIMIT NULL keeps all rows. The plan's own Limit node raises the error for a negative number. */
int64
pushdown_rows_needed(const PushdownState *pushdown)
{
	int64 sum = pushdown->limit != NIL ? 0 : PG_INT64_MAX;
	ListCell *cell;

	foreach (cell, pushdown->limit)
	{
		bool is_null;
		Datum value = ExecEvalExprSwitchContext(lfirst(cell), pushdown->context, &is_null);
		bool is_count = foreach_current_index(cell) == 0;

		if (is_null ? is_count : pg_add_s64_overflow(sum, Max(DatumGetInt64(value), 0), &sum))
			return PG_INT64_MAX;
	}
	return sum;
}

List *
pushdown_pass(const PushdownState *pushdown, Call *call)
{
	List *columns = NIL;
	ListCell *cell;
	ListCell *value;

	forboth(cell, pushdown->plan.conditions, value, pushdown->values)
	{
		pass_condition(call, lfirst(cell), lfirst(value), pushdown->context);
		columns = lappend_int(columns, list_nth_int(lfirst(cell), CONDITION_COLUMN));
	}
	foreach (cell, pushdown->plan.sort_keys)
	{
		List *key = lfirst(cell);

		columns = lappend_int(columns, list_nth_int(key, SORT_KEY_COLUMN));
		call_add_integer(call, "order_column", llast_int(columns) - 1);
		call_add_integer(call, "order_descending", list_nth_int(key, SORT_KEY_DESCENDING));
		call_add_integer(call, "order_nulls_first", list_nth_int(key, SORT_KEY_NULLS_FIRST));
	}
	if (pushdown->limit != NIL)
		call_add_integer(call, "limit_rows", pushdown_rows_needed(pushdown));
	return columns;
}
