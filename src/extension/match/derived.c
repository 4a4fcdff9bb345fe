/* The values are gathered in the path's order, and then combined as SQL's aggregates would. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "match/derived.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_oper.h"
#include "utils/array.h"
#include "utils/float.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/sortsupport.h"

struct DerivedState
{
	const Derived *derived;
	int first_field_column;
	List *fields;		 /* of a path */
	ExprState *argument; /* along a group */
	SortSupportData order;
	FmgrInfo plus;

	Oid element_type;
	int16 length;
	bool by_value;
	char alignment;
};

typedef struct Values
{
	Datum *items;
	bool *nulls;
	int count;
} Values;

DerivedState *
begin_derived(const MatchPlan *plan, int number)
{
	DerivedState *state = palloc0(sizeof(DerivedState));
	const Derived *derived = list_nth(plan->pattern->derived, number);
	List *arguments = list_nth(plan->arguments, number);
	DerivedKind kind = derived->kind;

	state->derived = derived;
	state->first_field_column = list_length(plan->pattern->derived);
	if (kind >= DERIVED_LENGTH)
		state->fields = arguments;
	else
		state->argument = ExecInitExpr(linitial(arguments), NULL);
	if (kind == DERIVED_ARRAY || kind == DERIVED_NODES)
	{
		state->element_type = get_element_type(derived->type);
		get_typlenbyvalalign(state->element_type, &state->length, &state->by_value,
							 &state->alignment);
	}
	if (kind == DERIVED_SUM || kind == DERIVED_AVG)
		fmgr_info(
			get_opcode(LookupOperName(NULL, list_make2(makeString("pg_catalog"), makeString("+")),
									  derived->type, derived->type, false, -1)),
			&state->plus);
	if (kind == DERIVED_MIN || kind == DERIVED_MAX || derived->is_distinct)
	{
		Oid less;

		get_sort_group_operators(exprType(derived->argument), true, false, false, &less, NULL, NULL,
								 NULL);
		state->order.ssup_cxt = CurrentMemoryContext;
		state->order.ssup_collation = exprCollation(derived->argument);
		PrepareSortSupportFromOrderingOp(less, &state->order);
	}
	return state;
}

static Values
room_for(int count)
{
	return (Values){palloc(count * sizeof(Datum)), palloc(count * sizeof(bool))};
}

/* The argument for each repetition. Only an array keeps the NULLs. */
static Values
along_group(const DerivedState *state, const FieldReader *reader, ExprContext *context)
{
	TupleTableSlot *row = context->ecxt_scantuple;
	int group = state->derived->owner, repetitions = 0;

	for (int i = 0; i < reader->count; i++)
		if (reader->fields[i].group == group)
			repetitions = reader->fields[i].count;

	Values values = room_for(repetitions);

	for (int repetition = 0; repetition < repetitions; repetition++)
	{
		for (int i = 0; i < reader->count; i++)
		{
			const FieldValues *field = &reader->fields[i];

			if (field->group != group || field->field->kind == FIELD_COUNT)
				continue;
			row->tts_values[state->first_field_column + i] = field->values[repetition].value;
			row->tts_isnull[state->first_field_column + i] = field->values[repetition].isnull;
		}
		values.items[values.count] =
			ExecEvalExpr(state->argument, context, &values.nulls[values.count]);
		values.count += !values.nulls[values.count] || state->derived->kind == DERIVED_ARRAY;
	}
	return values;
}

static int
count_along_path(const DerivedState *state, const FieldReader *reader)
{
	int count = 0;
	ListCell *cell;

	foreach (cell, state->fields)
		count += reader->fields[lfirst_int(cell)].count;
	return count;
}

/* The fields of one group follow each other in the list, and take turns along the path. */
static Values
along_path(const DerivedState *state, const FieldReader *reader)
{
	Values values = room_for(count_along_path(state, reader));

	for (int first = 0, end; first < list_length(state->fields); first = end)
	{
		const FieldValues *leader = &reader->fields[list_nth_int(state->fields, first)];

		for (end = first + 1;
			 end < list_length(state->fields) && leader->group != NO_GROUP &&
			 reader->fields[list_nth_int(state->fields, end)].group == leader->group;)
			end++;
		for (int repetition = 0; repetition < leader->count; repetition++)
			for (int i = first; i < end; i++)
			{
				NullableDatum value =
					reader->fields[list_nth_int(state->fields, i)].values[repetition];

				values.items[values.count] = value.value;
				values.nulls[values.count++] = value.isnull;
			}
	}
	return values;
}

static int
compare_values(const void *a, const void *b, void *order)
{
	return ApplySortComparator(*(const Datum *) a, false, *(const Datum *) b, false, order);
}

static void
drop_repeats(DerivedState *state, Values *values)
{
	int kept = 0;

	qsort_arg(values->items, values->count, sizeof(Datum), compare_values, &state->order);
	for (int i = 0; i < values->count; i++)
		if (kept == 0 ||
			compare_values(&values->items[kept - 1], &values->items[i], &state->order) != 0)
			values->items[kept++] = values->items[i];
	values->count = kept;
}

static Datum
average(Oid type, Datum sum, int count)
{
	if (type == NUMERICOID)
		return DirectFunctionCall2(numeric_div, sum, NumericGetDatum(int64_to_numeric(count)));
	if (type == INTERVALOID)
		return DirectFunctionCall2(interval_div, sum, Float8GetDatum(count));
	/* SQL's avg starts its sum at 0, which turns a sum of -0 into 0. */
	return Float8GetDatum(float8_div(0.0 + DatumGetFloat8(sum), count));
}

/* There must be a value. */
static Datum
combine(DerivedState *state, Values values)
{
	DerivedKind kind = state->derived->kind;
	Datum result = values.items[0];

	for (int i = 1; i < values.count; i++)
	{
		if (kind == DERIVED_SUM || kind == DERIVED_AVG)
			result = FunctionCall2(&state->plus, result, values.items[i]);
		else if (compare_values(&values.items[i], &result, &state->order) *
					 (kind == DERIVED_MIN ? -1L : 1L) >=
				 0)
			result = values.items[i];
	}
	return kind == DERIVED_AVG ? average(state->derived->type, result, values.count) : result;
}

static NullableDatum
total_cost(Values costs)
{
	double sum = 0;

	for (int i = 0; i < costs.count; i++)
	{
		if (costs.nulls[i])
			return (NullableDatum){0, true};
		sum += DatumGetFloat8(costs.items[i]);
	}
	return (NullableDatum){Float8GetDatum(sum)};
}

NullableDatum
compute_derived(DerivedState *state, const FieldReader *reader, ExprContext *context)
{
	DerivedKind kind = state->derived->kind;

	if (kind == DERIVED_LENGTH)
		return (NullableDatum){Int32GetDatum(count_along_path(state, reader))};

	Values values =
		kind > DERIVED_LENGTH ? along_path(state, reader) : along_group(state, reader, context);
	int lower_bound = 1;

	if (kind == DERIVED_COST)
		return total_cost(values);
	if (kind == DERIVED_ARRAY || kind == DERIVED_NODES)
		return (NullableDatum){PointerGetDatum(construct_md_array(
			values.items, values.nulls, 1, &values.count, &lower_bound, state->element_type,
			state->length, state->by_value, state->alignment))};
	if (state->derived->is_distinct)
		drop_repeats(state, &values);
	if (kind == DERIVED_COUNT)
		return (NullableDatum){Int64GetDatum(values.count)};
	return (NullableDatum){values.count > 0 ? combine(state, values) : 0, values.count == 0};
}
