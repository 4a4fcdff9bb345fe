/* Decoding logged rows, and putting them through a source's scans. See delta.h. */
#include "postgres.h"

#include "access/heapam.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "executor/executor.h"
#include "joins/difference.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "source/table_scans.h"
#include "storage/bufmgr.h"
#include "track/delta.h"
#include "track/row_log.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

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
	const Source *source;
	int64 most_rows; /* that may be added, and that its joins may make of them */
	int64 rows;
	HTAB *tables; /* a TableDelta for each table that the source scans */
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

static void
add_scans(Delta *delta, List *scans)
{
	ListCell *cell;

	foreach (cell, scans)
	{
		TableDelta *table = find_table(delta, ((TableScan *) lfirst(cell))->relid);

		table->scans = lappend(table->scans, lfirst(cell));
	}
}

Delta *
delta_begin(const Source *source, int64 most_rows)
{
	Delta *delta = palloc(sizeof(Delta));
	HASHCTL options = {
		.keysize = sizeof(Oid), .entrysize = sizeof(TableDelta), .hcxt = CurrentMemoryContext};
	ListCell *cell;

	*delta = (Delta){.source = source,
					 .most_rows = most_rows,
					 .tables = hash_create("gpugraph written tables", list_length(source->leaves),
										   &options, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT)};
	add_scans(delta, source->scans);
	if (source->scans == NIL)
		foreach (cell, source->join_shape->tables)
			add_scans(delta, ((JoinedTable *) lfirst(cell))->scans);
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
		prepare_for_writes(table);
	return table;
}

/*
 * Marks the logged columns that the scans use. Returns a used column that was not logged, or NULL.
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

/* The columns of one entry's rows, and which of them the table's scans use. */
typedef struct LoggedColumns
{
	uint32 count;
	PackedColumn *columns;
	bool *is_used;
	const PackedColumn *omitted; /* a used column of which some row so far lacks the value */
} LoggedColumns;

/* Only while the caller's snapshot sees that row is its toasted value sure to be there. */
static bool
pack_from_table(const TableDelta *table, const PackedColumn *column, const char *packed,
				StringInfo to)
{
	Relation relation = table_open(table->relid, NoLock);
	HeapTupleData tuple;
	RowVersion version;
	Buffer buffer;
	bool is_null, is_there = false;

	memcpy(&version, packed, sizeof version);
	ItemPointerSet(&tuple.t_self, version.block, version.offset);
	if (heap_fetch(relation, GetActiveSnapshot(), &tuple, &buffer, false))
	{
		Datum value = heap_getattr(&tuple, column->number, RelationGetDescr(relation), &is_null);

		is_there = HeapTupleHeaderGetRawXmin(tuple.t_data) == version.xmin;
		if (is_there)
			pack_value(to, column, value, is_null);
		ReleaseBuffer(buffer);
	}
	table_close(relation, NoLock);
	return is_there;
}

/*
 * Appends the values that are used. Returns the column of a toasted value that it has only the mark
 * of, or NULL. With `may_fetch`, it first looks for such a value in the table.
 */
static const PackedColumn *
take_row(TableDelta *table, LoggedColumns *logged, Unread *rows, bool may_fetch)
{
	const PackedColumn *lacking = NULL;
	StringInfo to = &table->rows->bytes;

	for (uint32 i = 0; i < logged->count; i++)
	{
		const char *value = rows->next;
		bool is_mark = value < rows->end && *value == UNCHANGED_TOAST;

		if (value < rows->end && *value == OMITTED_VALUE)
		{
			take_bytes(rows, 1);
			if (logged->is_used[i])
				logged->omitted = &logged->columns[i];
			continue;
		}
		if (is_mark)
			take_bytes(rows, 1 + sizeof(RowVersion));
		else
			take_value(rows, &logged->columns[i]);
		if (!logged->is_used[i] ||
			(is_mark && may_fetch && pack_from_table(table, &logged->columns[i], value + 1, to)))
			continue;
		appendBinaryStringInfoNT(to, value, (int) (rows->next - value));
		if (is_mark)
			lacking = &logged->columns[i];
	}
	return lacking;
}

/*
 * Adds the next row. If that is an update's, with the mark of a toasted value, this takes the other
 * row too: the two may cancel without the value. Returns a column whose value is lost, or NULL.
 */
static const PackedColumn *
add_next_write(TableDelta *table, LoggedColumns *logged, Unread *rows, bool is_undone)
{
	StringInfo bytes = &table->rows->bytes;
	int start = bytes->len;
	int sign = (*(const int8 *) take_bytes(rows, 1) > 0) != is_undone ? 1 : -1;
	Unread again = *rows;

	if (take_row(table, logged, rows, false) == NULL)
	{
		bag_end_row(table->rows, sign);
		return NULL;
	}

	int length = bytes->len - start;

	take_bytes(rows, 1);
	take_row(table, logged, rows, false);

	bool cancels = bytes->len == start + 2 * length &&
				   memcmp(bytes->data + start, bytes->data + start + length, length) == 0;

	bytes->len = start;
	if (cancels)
		return NULL;

	const PackedColumn *lacking = take_row(table, logged, &again, true);

	bag_end_row(table->rows, sign);
	take_bytes(&again, 1);
	take_row(table, logged, &again, true);
	bag_end_row(table->rows, -sign);
	return lacking;
}

const char *
delta_add(Delta *delta, Oid relid, bool is_undone, Unread *columns, Unread *rows)
{
	TableDelta *table = written_table(delta, relid);
	LoggedColumns logged = {0};

	memcpy(&logged.count, take_bytes(columns, sizeof logged.count), sizeof logged.count);
	logged.count &= ~HAS_MARKS;

	size_t header_bytes = logged.count * sizeof(PackedColumn);
	const char *header = take_bytes(columns, header_bytes);

	logged.columns = memcpy(palloc(header_bytes), header, header_bytes);
	logged.is_used = palloc(logged.count * sizeof(bool));

	const PackedColumn *lacking =
		match_columns(table, logged.columns, logged.count, logged.is_used);

	/* A buffer that grew row by row would be copied, and touch twice as much memory. */
	enlargeStringInfo(&table->rows->bytes, (int) (rows->end - rows->next));
	while (lacking == NULL && rows->next < rows->end)
	{
		CHECK_FOR_INTERRUPTS();
		if (++delta->rows > delta->most_rows)
			return "reading costs less than merging so many writes";
		lacking = add_next_write(table, &logged, rows, is_undone);
		if (logged.omitted != NULL)
			lacking = logged.omitted;
	}
	if (lacking != NULL)
		return psprintf("column \"%s\" was not logged",
						NameStr(TupleDescAttr(table->layout, lacking->number - 1)->attname));
	pfree(logged.columns);
	pfree(logged.is_used);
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

/* Puts the written rows through those of the scans whose tables have any. */
static void
apply_scans(Delta *delta, List *scans, ParamListInfo values, const PackedColumn *outputs,
			Bag *result)
{
	ListCell *cell;

	foreach (cell, scans)
	{
		const TableDelta *table = find_table(delta, ((TableScan *) lfirst(cell))->relid);

		if (table->rows == NULL)
			continue;
		bag_cancel(table->rows);
		enlargeStringInfo(&result->bytes, table->rows->bytes.len);
		apply_scan(table, lfirst(cell), values, outputs, result);
	}
	bag_cancel(result);
}

static const char *
apply_joins(Delta *delta, ParamListInfo values, const PackedColumn *outputs, Bag *result)
{
	Difference difference = {.source = delta->source,
							 .values = values,
							 .outputs = outputs,
							 .rows_allowed = delta->most_rows,
							 .rows = result};
	ListCell *cell;

	foreach (cell, delta->source->join_shape->tables)
	{
		const JoinedTable *table = lfirst(cell);

		difference.changes = lappend(difference.changes, bag_create());
		apply_scans(delta, table->scans, NULL, table->columns, llast(difference.changes));
	}

	const char *refusal = compute_difference(&difference);

	if (refusal == NULL)
		bag_cancel(result);
	return refusal;
}

const char *
delta_finish(Delta *delta, ParamListInfo values, const RowFormat *format, Bag *rows)
{
	PackedColumn outputs[MAX_COLUMNS] = {0};

	describe_outputs(format, outputs);
	if (delta->source->scans == NIL)
		return apply_joins(delta, values, outputs, rows);
	apply_scans(delta, delta->source->scans, values, outputs, rows);
	return NULL;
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
