/* Decoding logged rows, and putting them through a source's scans. See delta.h. */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "source/table_scans.h"
#include "track/delta.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/rel.h"

/* Hashing a list costs about as much as searching it this many times. */
#define ROWS_WORTH_HASHING_A_LIST 16

/* One table's written rows, with only the columns that its scans use. */
typedef struct TableDelta
{
	Oid relid; /* the key in Delta.tables */
	List *scans;

	/* These are set when the table's first write is added. */
	TupleDesc layout;
	int column_count;
	PackedColumn *columns; /* in the table's order */
	Bag *rows;
} TableDelta;

struct Delta
{
	int64 rows_allowed; /* how many more may be added */
	HTAB *tables;		/* a TableDelta for each table that the source scans */
	List *written;		/* those of them that have writes */
};

static TableDelta *
find_table(Delta *delta, Oid relid)
{
	bool was_found;
	TableDelta *table = hash_search(delta->tables, &relid, HASH_ENTER, &was_found);

	if (!was_found)
		*table = (TableDelta){.relid = relid};
	return table;
}

Delta *
delta_begin(const Source *source, int64 most_rows)
{
	Delta *delta = palloc(sizeof(Delta));
	HASHCTL options = {
		.keysize = sizeof(Oid), .entrysize = sizeof(TableDelta), .hcxt = CurrentMemoryContext};
	ListCell *cell;

	Assert(source->scans != NIL);
	*delta = (Delta){.rows_allowed = most_rows,
					 .tables = hash_create("gpugraph written tables", list_length(source->scans),
										   &options, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT)};
	foreach (cell, source->scans)
	{
		TableDelta *table = find_table(delta, ((TableScan *) lfirst(cell))->relid);

		table->scans = lappend(table->scans, lfirst(cell));
	}
	return delta;
}

static void
prepare_for_writes(TableDelta *table)
{
	Relation relation = table_open(table->relid, NoLock);
	Bitmapset *used = NULL;
	ListCell *cell;

	table->layout = CreateTupleDescCopy(RelationGetDescr(relation));
	table->rows = bag_create();
	table_close(relation, NoLock);
	foreach (cell, table->scans)
	{
		const TableScan *scan = lfirst(cell);

		pull_varattnos((Node *) list_make2(scan->conditions, scan->outputs), 1, &used);
	}
	table->columns = palloc(bms_num_members(used) * sizeof(PackedColumn));
	for (int member = -1; (member = bms_next_member(used, member)) >= 0;)
	{
		int number = member + FirstLowInvalidHeapAttributeNumber;

		table->columns[table->column_count++] =
			packed_column(TupleDescAttr(table->layout, number - 1)->atttypid, number);
	}
}

static TableDelta *
written_table(Delta *delta, Oid relid)
{
	TableDelta *table = find_table(delta, relid);

	if (table->rows == NULL)
	{
		prepare_for_writes(table);
		delta->written = lappend(delta->written, table);
	}
	return table;
}

/* Marks the logged columns that the scans use. Returns a used column that was not logged, or NULL.
 */
static const PackedColumn *
match_columns(const TableDelta *table, const PackedColumn *logged, uint32 count, bool *is_used)
{
	int next = 0;

	for (uint32 i = 0; i < count; i++)
	{
		is_used[i] = next < table->column_count &&
					 memcmp(&logged[i], &table->columns[next], sizeof(PackedColumn)) == 0;
		next += is_used[i];
	}
	return next < table->column_count ? &table->columns[next] : NULL;
}

const char *
delta_add(Delta *delta, Oid relid, bool is_undone, Unread *columns, Unread *rows)
{
	TableDelta *table = written_table(delta, relid);
	uint32 count;

	memcpy(&count, take_bytes(columns, sizeof count), sizeof count);

	const char *header = take_bytes(columns, count * sizeof(PackedColumn));
	PackedColumn *logged =
		memcpy(palloc(count * sizeof(PackedColumn)), header, count * sizeof(PackedColumn));
	bool *is_used = palloc(count * sizeof(bool));
	const PackedColumn *missing = match_columns(table, logged, count, is_used);

	if (missing != NULL)
		return psprintf("column \"%s\" was not logged",
						NameStr(TupleDescAttr(table->layout, missing->number - 1)->attname));
	/* A buffer that grew row by row would be copied, and touch twice as much memory. */
	enlargeStringInfo(&table->rows->bytes, (int) (rows->end - rows->next));
	while (rows->next < rows->end)
	{
		int sign = *(const int8 *) take_bytes(rows, 1) > 0 ? 1 : -1;

		CHECK_FOR_INTERRUPTS();
		if (--delta->rows_allowed < 0)
			return "reading costs less than merging so many writes";
		for (uint32 i = 0; i < count; i++)
		{
			Unread value = take_value(rows, &logged[i]);

			if (is_used[i])
				appendBinaryStringInfoNT(&table->rows->bytes, value.next,
										 (int) (value.end - value.next));
		}
		bag_end_row(table->rows, is_undone ? -sign : sign);
	}
	pfree(logged);
	pfree(is_used);
	return NULL;
}

static void
store_row(const TableDelta *table, int i, TupleTableSlot *slot)
{
	Unread row = bag_row(table->rows, i);

	ExecClearTuple(slot);
	for (const PackedColumn *each = table->columns; each < table->columns + table->column_count;
		 each++)
		slot->tts_values[each->number - 1] =
			unpack_value(&row, each, &slot->tts_isnull[each->number - 1]);
	ExecStoreVirtualTuple(slot);
}

static void
apply_scan(const TableDelta *table, const TableScan *scan, ParamListInfo values,
		   const PackedColumn *outputs, Bag *result)
{
	TupleTableSlot *slot =
		ExecStoreAllNullTuple(MakeSingleTupleTableSlot(table->layout, &TTSOpsVirtual));
	TableScan bound = bind_table_scan(scan, values);

	if (table->rows->count >= ROWS_WORTH_HASHING_A_LIST)
		bound = with_hashed_lists(bound);

	RowFilter filter = make_row_filter(&bound, slot);
	MemoryContext caller = MemoryContextSwitchTo(filter.context->ecxt_per_tuple_memory);

	for (int i = 0; i < table->rows->count; i++)
	{
		if (table->rows->rows[i].count == 0)
			continue;
		CHECK_FOR_INTERRUPTS();
		ResetExprContext(filter.context);
		store_row(table, i, slot);
		if (!ExecQual(filter.conditions, filter.context))
			continue;

		const TupleTableSlot *row = ExecProject(filter.outputs);

		for (int column = 0; column < list_length(scan->outputs); column++)
			pack_value(&result->bytes, &outputs[column], row->tts_values[column],
					   row->tts_isnull[column]);
		bag_end_row(result, table->rows->rows[i].count);
	}
	MemoryContextSwitchTo(caller);
	FreeExprContext(filter.context, true);
}

static void
describe_outputs(const RowFormat *format, PackedColumn *outputs)
{
	for (int i = 0; i < format->upload.column_count; i++)
		outputs[i] = packed_column(format->types[i], i + 1);
}

Bag *
delta_finish(Delta *delta, ParamListInfo values, const RowFormat *format)
{
	PackedColumn outputs[MAX_COLUMNS] = {0};
	Bag *result = bag_create();
	ListCell *cell, *scan;

	describe_outputs(format, outputs);
	foreach (cell, delta->written)
	{
		TableDelta *table = lfirst(cell);

		bag_cancel(table->rows);
		enlargeStringInfo(&result->bytes, table->rows->bytes.len);
		foreach (scan, table->scans)
			apply_scan(table, lfirst(scan), values, outputs, result);
	}
	bag_cancel(result);
	return result;
}

int64
write_bag(const Bag *bag, int sign, RowWriter *writer)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "gpugraph row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	PackedColumn outputs[MAX_COLUMNS] = {0};
	Datum values[MAX_COLUMNS];
	bool nulls[MAX_COLUMNS];
	int64 written = 0;

	describe_outputs(&writer->format, outputs);
	for (int i = 0; i < bag->count; i++)
		for (int left = sign * bag->rows[i].count; left > 0; left--)
		{
			Unread row = bag_row(bag, i);

			for (int column = 0; column < writer->format.upload.column_count; column++)
				values[column] = unpack_value(&row, &outputs[column], &nulls[column]);
			written += rows_write(writer, values, nulls);
			MemoryContextReset(memory);
		}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
	return written;
}
