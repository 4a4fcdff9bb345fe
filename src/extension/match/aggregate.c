/*
 * PostgreSQL's own aggregates need a plan node, and take each value once. Here a value may stand
 * for 10^15 matches. It has the aggregate's type already, so a sum is that type's own +.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/int.h"
#include "match/aggregate.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_oper.h"
#include "utils/datum.h"
#include "utils/float.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/numeric.h"
#include "utils/sortsupport.h"

struct Aggregate
{
	DerivedKind kind;
	Oid type; /* of the argument */
	int16 length;
	bool by_value;
	FmgrInfo plus;
	SortSupportData order;
	MemoryContext memory;

	int64 count;
	Datum result; /* if `count` is not 0 */

	/* With DISTINCT, the values wait here. Their repeats are dropped whenever the array is full. */
	bool is_distinct;
	Datum *values;
	size_t value_count, capacity;
};

Aggregate *
begin_aggregate(const Derived *derived)
{
	Aggregate *aggregate = palloc0(sizeof(Aggregate));
	DerivedKind kind = aggregate->kind = derived->kind;
	Oid type = aggregate->type = exprType(derived->argument), less;

	aggregate->is_distinct = derived->is_distinct;
	aggregate->memory = AllocSetContextCreate(CurrentMemoryContext, "gpugraph aggregate",
											  ALLOCSET_START_SMALL_SIZES);
	get_typlenbyval(type, &aggregate->length, &aggregate->by_value);
	if (kind == DERIVED_SUM || kind == DERIVED_AVG)
		fmgr_info(
			get_opcode(LookupOperName(NULL, list_make2(makeString("pg_catalog"), makeString("+")),
									  type, type, false, -1)),
			&aggregate->plus);
	if (kind == DERIVED_MIN || kind == DERIVED_MAX || derived->is_distinct)
	{
		get_sort_group_operators(type, true, false, false, &less, NULL, NULL, NULL);
		aggregate->order.ssup_cxt = CurrentMemoryContext;
		aggregate->order.ssup_collation = exprCollation(derived->argument);
		PrepareSortSupportFromOrderingOp(less, &aggregate->order);
	}
	return aggregate;
}

static int
compare_values(const void *a, const void *b, void *order)
{
	CHECK_FOR_INTERRUPTS();
	return ApplySortComparator(*(const Datum *) a, false, *(const Datum *) b, false, order);
}

static Datum
keep(const Aggregate *aggregate, Datum value)
{
	MemoryContext caller = MemoryContextSwitchTo(aggregate->memory);

	value = datumCopy(value, aggregate->by_value, aggregate->length);
	MemoryContextSwitchTo(caller);
	return value;
}

static void
discard(const Aggregate *aggregate, Datum value)
{
	if (!aggregate->by_value)
		pfree(DatumGetPointer(value));
}

/* By doubling, which is exact wherever adding is. */
static Datum
multiple_of(Aggregate *aggregate, Datum value, int64 times)
{
	if (times == 1)
		return value;

	Datum half = multiple_of(aggregate, value, times / 2);
	Datum twice = FunctionCall2(&aggregate->plus, half, half);

	return times % 2 == 0 ? twice : FunctionCall2(&aggregate->plus, twice, value);
}

void
reject_too_many_matches(void)
{
	ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
			errmsg("the number of matches is out of range for type bigint"));
}

static void
combine(Aggregate *aggregate, Datum value, int64 times)
{
	bool is_first = aggregate->count == 0;
	bool is_extreme = aggregate->kind == DERIVED_MIN || aggregate->kind == DERIVED_MAX;

	if (times == PG_INT64_MAX && !is_extreme)
		aggregate->count = PG_INT64_MAX;
	if (pg_add_s64_overflow(aggregate->count, is_extreme ? 1 : times, &aggregate->count))
		reject_too_many_matches();
	if (aggregate->kind == DERIVED_COUNT)
		return;
	if (!is_extreme)
		value = multiple_of(aggregate, value, times);
	if (!is_extreme && !is_first)
		value = FunctionCall2(&aggregate->plus, aggregate->result, value);
	else if (!is_first && compare_values(&value, &aggregate->result, &aggregate->order) *
								  (aggregate->kind == DERIVED_MIN ? -1L : 1L) <
							  0)
		return;
	value = keep(aggregate, value);
	if (!is_first)
		discard(aggregate, aggregate->result);
	aggregate->result = value;
}

static void
drop_repeats(Aggregate *aggregate)
{
	Datum *values = aggregate->values;
	size_t kept = 1;

	if (aggregate->value_count == 0)
		return;
	qsort_arg(values, aggregate->value_count, sizeof(Datum), compare_values, &aggregate->order);
	for (size_t i = 1; i < aggregate->value_count; i++)
		if (compare_values(&values[kept - 1], &values[i], &aggregate->order) != 0)
			values[kept++] = values[i];
		else
			discard(aggregate, values[i]);
	aggregate->value_count = kept;
}

static void
make_room(Aggregate *aggregate)
{
	drop_repeats(aggregate);
	if (2 * aggregate->value_count < aggregate->capacity)
		return;
	aggregate->capacity = Max(2 * aggregate->capacity, 16);
	aggregate->values =
		aggregate->values == NULL
			? MemoryContextAlloc(aggregate->memory, aggregate->capacity * sizeof(Datum))
			: repalloc_huge(aggregate->values, aggregate->capacity * sizeof(Datum));
}

void
aggregate_add(Aggregate *aggregate, Datum value, int64 times)
{
	if (!aggregate->is_distinct)
	{
		combine(aggregate, value, times);
		return;
	}
	if (aggregate->value_count == aggregate->capacity)
		make_room(aggregate);
	aggregate->values[aggregate->value_count++] = keep(aggregate, value);
}

Datum
average_of(Oid type, Datum sum, int64 count)
{
	if (type == NUMERICOID)
		return DirectFunctionCall2(numeric_div, sum, NumericGetDatum(int64_to_numeric(count)));
	if (type == INTERVALOID)
		return DirectFunctionCall2(interval_div, sum, Float8GetDatum((double) count));
	/* SQL's avg starts its sum at 0, which turns a sum of -0 into 0. */
	return Float8GetDatum(float8_div(0.0 + DatumGetFloat8(sum), (double) count));
}

NullableDatum
aggregate_finish(Aggregate *aggregate)
{
	NullableDatum result = {0};

	drop_repeats(aggregate);
	for (size_t i = 0; i < aggregate->value_count; i++)
		combine(aggregate, aggregate->values[i], 1);
	if (aggregate->kind == DERIVED_COUNT)
		result.value = Int64GetDatum(aggregate->count);
	else if (aggregate->count == 0)
		result.isnull = true;
	else if (aggregate->kind == DERIVED_AVG)
		result.value = average_of(aggregate->type, aggregate->result, aggregate->count);
	else
		result.value = datumCopy(aggregate->result, aggregate->by_value, aggregate->length);
	MemoryContextReset(aggregate->memory);
	aggregate->count = 0;
	aggregate->values = NULL;
	aggregate->value_count = aggregate->capacity = 0;
	return result;
}
