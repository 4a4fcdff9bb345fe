/* The values are gathered in the path's order, and then combined as SQL's aggregates would. */
#include "postgres.h"

#include "executor/executor.h"
#include "match/aggregate.h"
#include "match/derived.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

struct DerivedState
{
	const Derived *derived;
	int first_field_column;
	List *fields;		 /* of a path */
	ExprState *argument; /* along a group */
	Aggregate *aggregate;
	int witness; /* a field that is unbound if the path is optional and has no match, or -1 */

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
	else if (kind < DERIVED_LENGTH)
		state->aggregate = begin_aggregate(derived);
	state->witness = -1;
	for (int i = 0; i < list_length(plan->fields); i++)
		if (((ResultField *) list_nth(plan->fields, i))->element ==
			element_under(plan->pattern, derived))
			state->witness = i;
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

	if (state->witness >= 0 && reader->fields[state->witness].is_unbound)
		return (NullableDatum){0, true};
	if (kind == DERIVED_BOUND)
		return (NullableDatum){BoolGetDatum(true)};
	if (kind == DERIVED_EXISTS)
		return state->fields != NIL ? reader->fields[linitial_int(state->fields)].values[0]
									: (NullableDatum){0, true};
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
	for (int i = 0; i < values.count; i++)
		aggregate_add(state->aggregate, values.items[i], 1);
	return aggregate_finish(state->aggregate);
}
