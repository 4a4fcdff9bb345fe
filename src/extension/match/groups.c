/* The rows are sorted, each with its number of matches as a last column. See groups.h. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "compat.h"
#include "match/aggregate.h"
#include "match/groups.h"
#include "miscadmin.h"
#include "parser/parse_oper.h"
#include "utils/memutils.h"
#include "utils/sortsupport.h"
#include "utils/tuplesort.h"

struct Groups
{
	int key_count;
	List *aggregates;
	SortSupport orders;
	Tuplesortstate *sorted; /* NULL without keys: the rows then go straight into the aggregates */
	TupleTableSlot *added, *first, *next, *result;
	MemoryContext memory, scratch; /* for the result, and for one row */
	bool is_reading;
	bool has_next;
};

static void
begin_sort(Groups *groups, TupleDesc columns)
{
	int count = groups->key_count;
	AttrNumber *numbers = palloc(count * sizeof(AttrNumber));
	Oid *operators = palloc(count * sizeof(Oid)), *collations = palloc(count * sizeof(Oid));

	groups->orders = palloc0(count * sizeof(SortSupportData));
	for (int i = 0; i < count; i++)
	{
		numbers[i] = (AttrNumber) (i + 1);
		get_sort_group_operators(TupleDescAttr(columns, i)->atttypid, true, false, false,
								 &operators[i], NULL, NULL, NULL);
		groups->orders[i].ssup_cxt = CurrentMemoryContext;
		groups->orders[i].ssup_collation = collations[i] = TupleDescAttr(columns, i)->attcollation;
		PrepareSortSupportFromOrderingOp(operators[i], &groups->orders[i]);
	}
	groups->sorted =
		tuplesort_begin_heap(columns, count, numbers, operators, collations,
							 palloc0(count * sizeof(bool)), work_mem, NULL, TUPLESORT_RANDOMACCESS);
	groups->added = MakeSingleTupleTableSlot(columns, &TTSOpsVirtual);
	groups->first = MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple);
	groups->next = MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple);
}

Groups *
begin_groups(TupleDesc columns, List *aggregates)
{
	Groups *groups = palloc0(sizeof(Groups));
	TupleDesc counted = CreateTemplateTupleDesc(columns->natts + 1);
	TupleDesc result = CreateTupleDescCopy(columns);
	ListCell *cell;

	groups->key_count = columns->natts - list_length(aggregates);
	foreach (cell, aggregates)
	{
		groups->aggregates = lappend(groups->aggregates, begin_aggregate(lfirst(cell)));
		TupleDescInitEntry(result,
						   (AttrNumber) (groups->key_count + list_length(groups->aggregates)), NULL,
						   ((Derived *) lfirst(cell))->type, -1, 0);
	}
	for (int number = 1; number <= columns->natts; number++)
		TupleDescCopyEntry(counted, (AttrNumber) number, columns, (AttrNumber) number);
	TupleDescInitEntry(counted, (AttrNumber) counted->natts, NULL, INT8OID, -1, 0);
	finish_descriptor(counted);
	finish_descriptor(result);
	if (groups->key_count > 0)
		begin_sort(groups, counted);
	groups->result = ExecStoreAllNullTuple(MakeSingleTupleTableSlot(result, &TTSOpsVirtual));
	groups->memory =
		AllocSetContextCreate(CurrentMemoryContext, "gpugraph group", ALLOCSET_SMALL_SIZES);
	groups->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "gpugraph row", ALLOCSET_SMALL_SIZES);
	return groups;
}

static void
aggregate_row(const Groups *groups, const TupleTableSlot *row, int64 matches)
{
	for (int i = 0; i < list_length(groups->aggregates); i++)
		if (!row->tts_isnull[groups->key_count + i])
			aggregate_add(list_nth(groups->aggregates, i), row->tts_values[groups->key_count + i],
						  matches);
}

void
add_to_groups(Groups *groups, TupleTableSlot *row, int64 matches)
{
	int count = row->tts_nvalid;

	if (groups->sorted == NULL)
	{
		aggregate_row(groups, row, matches);
		return;
	}
	ExecClearTuple(groups->added);
	memcpy(groups->added->tts_values, row->tts_values, count * sizeof(Datum));
	memcpy(groups->added->tts_isnull, row->tts_isnull, count * sizeof(bool));
	groups->added->tts_values[count] = Int64GetDatum(matches);
	groups->added->tts_isnull[count] = false;
	tuplesort_puttupleslot(groups->sorted, ExecStoreVirtualTuple(groups->added));
}

static void
fetch_next(Groups *groups)
{
	CHECK_FOR_INTERRUPTS();
	groups->has_next = tuplesort_gettupleslot(groups->sorted, true, false, groups->next, NULL);
	if (groups->has_next)
		slot_getallattrs(groups->next);
}

static bool
next_is_in_group(const Groups *groups)
{
	const TupleTableSlot *a = groups->first, *b = groups->next;
	bool is_same = groups->has_next;

	for (int i = 0; is_same && i < groups->key_count; i++)
		is_same = ApplySortComparator(a->tts_values[i], a->tts_isnull[i], b->tts_values[i],
									  b->tts_isnull[i], &groups->orders[i]) == 0;
	return is_same;
}

static void
finish_group(Groups *groups)
{
	MemoryContextReset(groups->memory);

	MemoryContext caller = MemoryContextSwitchTo(groups->memory);

	for (int i = 0; i < groups->result->tts_nvalid; i++)
	{
		NullableDatum value =
			i < groups->key_count
				? (NullableDatum){groups->first->tts_values[i], groups->first->tts_isnull[i]}
				: aggregate_finish(list_nth(groups->aggregates, i - groups->key_count));

		groups->result->tts_values[i] = value.value;
		groups->result->tts_isnull[i] = value.isnull;
	}
	MemoryContextSwitchTo(caller);
}

static void
read_group(Groups *groups)
{
	slot_getallattrs(ExecCopySlot(groups->first, groups->next));

	MemoryContext caller = MemoryContextSwitchTo(groups->scratch);

	do
	{
		aggregate_row(groups, groups->next,
					  DatumGetInt64(groups->next->tts_values[groups->next->tts_nvalid - 1]));
		MemoryContextReset(groups->scratch);
		fetch_next(groups);
	} while (next_is_in_group(groups));
	MemoryContextSwitchTo(caller);
	finish_group(groups);
}

TupleTableSlot *
next_group(Groups *groups)
{
	if (!groups->is_reading)
	{
		groups->is_reading = true;
		if (groups->sorted != NULL)
			tuplesort_performsort(groups->sorted);
		else
			finish_group(groups);
		rewind_groups(groups);
	}
	if (!groups->has_next)
		return NULL;
	if (groups->sorted != NULL)
		read_group(groups);
	else
		groups->has_next = false;
	return groups->result;
}

void
rewind_groups(Groups *groups)
{
	groups->has_next = true;
	if (groups->sorted == NULL)
		return;
	tuplesort_rescan(groups->sorted);
	fetch_next(groups);
}

void
end_groups(Groups *groups)
{
	if (groups->sorted != NULL)
		tuplesort_end(groups->sorted);
}
