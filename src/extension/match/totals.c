/* src/patterns.h describes a grouping, and the words of an aggregate. See totals.h. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "columns/attributes.h"
#include "columns/fields.h"
#include "match/aggregate.h"
#include "match/totals.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"

/* Planning */

static Node *
without_relabeling(Node *expression)
{
	while (IsA(expression, RelabelType))
		expression = (Node *) ((RelabelType *) expression)->arg;
	return expression;
}

/* The field that an expression of the row is, or NO_FIELD. */
static int
field_in(const MatchPlan *plan, Node *expression)
{
	const Pattern *pattern = plan->pattern;
	ListCell *cell;

	if (!IsA(expression, Var))
		return NO_FIELD;

	int column = ((Var *) expression)->varattno - 1;

	if (column >= list_length(pattern->derived))
		return column - list_length(pattern->derived);

	const Derived *derived = list_nth(pattern->derived, column);

	foreach (cell, derived->kind == DERIVED_BOUND ? plan->fields : NIL)
		if (((ResultField *) lfirst(cell))->kind == FIELD_COUNT &&
			((ResultField *) lfirst(cell))->element == element_under(pattern, derived))
			return foreach_current_index(cell);
	return NO_FIELD;
}

/* Whether two values are equal in SQL exactly if the engine has the same words for them. */
static bool
is_told_apart_by_words(const MatchPlan *plan, int number, Node *expression)
{
	const ResultField *field = list_nth(plan->fields, number);
	Oid type = getBaseType(exprType(expression)), collation = exprCollation(expression);

	if (type_is_collatable(type))
		return (type == TEXTOID || type == VARCHAROID) && OidIsValid(collation) &&
			   get_collation_isdeterministic(collation);
	return field->kind == FIELD_KEY ||
		   (field->kind == FIELD_WORDS && field->property->form == FORM_CODE);
}

/* An aggregate's argument is converted to its result's type. Some conversions change no value. */
static Node *
without_widening(Node *argument)
{
	const FuncExpr *cast = (FuncExpr *) argument;

	if (!IsA(cast, FuncExpr) || cast->funcformat != COERCE_IMPLICIT_CAST ||
		list_length(cast->args) != 1)
		return argument;

	Oid from = getBaseType(exprType(linitial(cast->args))), to = cast->funcresulttype;

	return (is_integer_type(from) && (to == INT8OID || to == NUMERICOID)) ||
				   (from == FLOAT4OID && to == FLOAT8OID)
			   ? without_relabeling(linitial(cast->args))
			   : argument;
}

static ValueKind
values_of(const ResultField *field, const EngineAggregate *aggregate)
{
	Oid type = field->expression != NULL ? getBaseType(exprType(field->expression)) : InvalidOid;
	bool is_extreme = aggregate->kind >= AGGREGATE_MIN;
	bool is_time =
		type == DATEOID || type == TIMEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID;

	if (is_extreme ? type != aggregate->type : field->kind == FIELD_KEY)
		return VALUES_OPAQUE;
	if (is_integer_type(type) || (is_time && is_extreme))
		return VALUES_INTEGER;
	if (type == FLOAT4OID || type == FLOAT8OID)
		return VALUES_FLOAT;
	return type == NUMERICOID ? VALUES_NUMERIC : VALUES_OPAQUE;
}

/* Returns false if the engine cannot compute it. `argument` is an expression of the row. */
static bool
plan_aggregate(const MatchPlan *plan, const Derived *derived, Node *argument,
			   EngineAggregate *aggregate)
{
	static const AggregateKind kinds[] = {[DERIVED_COUNT] = AGGREGATE_COUNT,
										  [DERIVED_SUM] = AGGREGATE_SUM,
										  [DERIVED_AVG] = AGGREGATE_AVG,
										  [DERIVED_MIN] = AGGREGATE_MIN,
										  [DERIVED_MAX] = AGGREGATE_MAX};

	*aggregate = (EngineAggregate){kinds[derived->kind],
								   field_in(plan, without_widening(without_relabeling(argument))),
								   VALUES_OPAQUE, derived->type};
	if (aggregate->field == NO_FIELD)
		return aggregate->kind == AGGREGATE_COUNT && !derived->is_distinct &&
			   IsA(argument, Const) && !((Const *) argument)->constisnull;
	if (aggregate->kind == AGGREGATE_COUNT && derived->is_distinct)
	{
		aggregate->kind = AGGREGATE_COUNT_DISTINCT;
		return is_told_apart_by_words(plan, aggregate->field, argument);
	}
	if (aggregate->kind == AGGREGATE_COUNT)
		return true;
	aggregate->values = values_of(list_nth(plan->fields, aggregate->field), aggregate);
	return aggregate->values != VALUES_OPAQUE &&
		   (!derived->is_distinct || aggregate->kind >= AGGREGATE_MIN);
}

void
plan_totals(MatchPlan *plan)
{
	List *derived = plan->pattern->aggregates, *fields = NIL, *aggregates = NIL;
	int key_count = list_length(plan->items) - list_length(derived);

	if (plan->rows != ROWS_COUNTED || plan->filter != NIL)
		return;
	for (int i = 0; i < key_count; i++)
	{
		Node *key = list_nth(plan->items, i);

		fields = lappend_int(fields, field_in(plan, without_relabeling(key)));
		if (llast_int(fields) == NO_FIELD || !is_told_apart_by_words(plan, llast_int(fields), key))
			return;
	}
	for (int i = 0; i < list_length(derived); i++)
	{
		aggregates = lappend(aggregates, palloc(sizeof(EngineAggregate)));
		if (!plan_aggregate(plan, list_nth(derived, i), list_nth(plan->items, key_count + i),
							llast(aggregates)))
			return;
	}
	plan->group_fields = fields;
	plan->engine_aggregates = aggregates;
}

int
aggregate_of_item(const MatchPlan *plan, int item)
{
	const Var *column = plan->engine_aggregates != NIL ? list_nth(plan->grouped_items, item) : NULL;

	return column != NULL && IsA(column, Var)
			   ? Max(column->varattno - 1 - list_length(plan->group_fields), -1)
			   : -1;
}

/* Reading */

static Datum
as_numeric(int64 number)
{
	return NumericGetDatum(int64_to_numeric(number));
}

static bool
fits_one_word(const int64 *words)
{
	return words[1] == (words[0] < 0 ? -1 : 0) && words[2] == words[1];
}

static Datum
long_integer(const int64 *words)
{
	if (fits_one_word(words))
		return as_numeric(words[0]);

	Datum number = as_numeric(words[2]), base = as_numeric((int64) 1 << 32);

	for (int half = 3; half >= 0; half--)
		number = DirectFunctionCall2(numeric_add, DirectFunctionCall2(numeric_mul, number, base),
									 as_numeric((uint32) (words[half / 2] >> 32 * (half % 2))));
	return number;
}

static Datum
numeric_total(const int64 *words)
{
	int unit = (int) (words[3] / DECIMALS_PER_UNIT),
		decimals = (int) (words[3] % DECIMALS_PER_UNIT);

	if (unit == 0)
		return long_integer(words);

	char power[16];

	snprintf(power, sizeof power, "1e-%d", unit);

	Datum scaled = DirectFunctionCall2(
		numeric_mul, long_integer(words),
		DirectFunctionCall3(numeric_in, CStringGetDatum(power), InvalidOid, Int32GetDatum(-1)));

	return decimals == unit ? scaled
							: DirectFunctionCall2(numeric_round, scaled, Int32GetDatum(decimals));
}

static Datum
value_of_total(const EngineAggregate *aggregate, const int64 *words)
{
	if (aggregate->values == VALUES_FLOAT)
	{
		Datum number = Float8GetDatum((Scalar){.integer = words[0]}.number);

		return aggregate->type == FLOAT4OID ? DirectFunctionCall1(dtof, number) : number;
	}
	if (aggregate->type == NUMERICOID)
		return numeric_total(words);
	/* A Datum holds a shorter integer just as it holds the same number as a bigint. */
	return fits_one_word(words) ? Int64GetDatum(words[0])
								: DirectFunctionCall1(numeric_int8, long_integer(words));
}

NullableDatum
read_total(FieldReader *reader, const EngineAggregate *aggregate)
{
	int64 count = read_word(reader), words[TOTAL_WORDS];

	if (count == PG_INT64_MAX && aggregate->kind < AGGREGATE_MIN)
		reject_too_many_matches();
	if (aggregate->kind < AGGREGATE_SUM)
		return (NullableDatum){Int64GetDatum(count)};
	for (int i = 0; i < TOTAL_WORDS; i++)
		words[i] = read_word(reader);
	if (count == 0)
		return (NullableDatum){0, true};

	Datum value = value_of_total(aggregate, words);

	return (NullableDatum){
		aggregate->kind == AGGREGATE_AVG ? average_of(aggregate->type, value, count) : value};
}
