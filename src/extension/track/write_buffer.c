/*
 * Adding a written row to the buffer: its tuple is fetched by its address, and the logged columns
 * are packed. Once the buffer would exceed gpugraph.log_limit, the table's rows are dropped, and
 * the commit logs only that the table has changed.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/xact.h"
#include "compat.h"
#include "settings.h"
#include "storage/bufmgr.h"
#include "track/logged_columns.h"
#include "track/write_buffer.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

/* With its header. A merge that needs a longer value reads the table instead. */
#define MOST_PROPERTY_BYTES (VARHDRSZ + 128)

WriteBuffer write_buffer;

TableWrites *
writes_to(Oid relid)
{
	if (write_buffer.last_table != NULL && write_buffer.last_table->relid == relid)
		return write_buffer.last_table;
	return write_buffer.tables != NULL ? hash_search(write_buffer.tables, &relid, HASH_FIND, NULL)
									   : NULL;
}

static TableWrites *
enter_table(Oid schema, Oid relid)
{
	TableWrites *writes = writes_to(relid);

	if (write_buffer.tables == NULL)
		write_buffer.tables = hash_create("gpugraph written tables", 8,
										  &(HASHCTL){.keysize = sizeof(Oid),
													 .entrysize = sizeof(TableWrites),
													 .hcxt = TopTransactionContext},
										  HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	if (writes == NULL)
	{
		writes = hash_search(write_buffer.tables, &relid, HASH_ENTER, NULL);
		*writes = (TableWrites){.relid = relid, .schema = schema};
	}
	return write_buffer.last_table = writes;
}

static void
drop_rows(TableWrites *writes, RowLoss loss)
{
	writes->loss = loss;
	if (!writes->has_rows)
		return;
	writes->has_rows = false;
	write_buffer.bytes -= writes->rows.len;
	pfree(writes->rows.data);
	pfree(writes->columns);
}

/* Chooses the columns, and writes the header that names them. */
static void
begin_rows(TableWrites *writes, Relation table)
{
	bool is_heap = table->rd_tableam == GetHeapamTableAmRoutine();

	drop_rows(writes, is_heap ? ROWS_MISSED : ROWS_NOT_IN_HEAP);
	if (!is_heap || write_buffer.is_logged)
		return;

	Bitmapset *properties;
	Bitmapset *numbers = logged_columns(table, &properties);
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	writes->properties = bms_copy(properties);
	writes->columns = palloc(bms_num_members(numbers) * sizeof(PackedColumn));
	writes->column_count = 0;
	for (int number = 0; (number = bms_next_member(numbers, number)) > 0;)
		writes->columns[writes->column_count++] =
			packed_column(TupleDescAttr(RelationGetDescr(table), number - 1)->atttypid, number);
	initStringInfo(&writes->rows);
	appendBinaryStringInfo(&writes->rows, (char *) &writes->column_count,
						   sizeof writes->column_count);
	appendBinaryStringInfo(&writes->rows, (char *) writes->columns,
						   writes->column_count * (int) sizeof(PackedColumn));
	MemoryContextSwitchTo(caller);
	writes->header_bytes = writes->rows.len;
	write_buffer.bytes += writes->rows.len;
	writes->has_rows = true;
}

/*
 * The transaction may have altered the table since it last wrote. A dropped column has no type, so
 * it does not fit either.
 */
static bool
columns_still_fit(const TableWrites *writes, TupleDesc layout)
{
	for (const PackedColumn *each = writes->columns; each < writes->columns + writes->column_count;
		 each++)
		if (each->number > layout->natts ||
			TupleDescAttr(layout, each->number - 1)->atttypid != each->type)
			return false;
	return true;
}

static Run *
run_for(TableWrites *writes, CommandId command)
{
	Run *last = writes->runs != NIL ? llast(writes->runs) : NULL;

	if (last != NULL && last->command == command &&
		last->subtransaction == GetCurrentSubTransactionId() && !may_have_been_seen(last))
		return last;

	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	Run *run = palloc(sizeof(Run));
	uint64 token = random_token();

	*run = (Run){.table = writes,
				 .command = command,
				 .subtransaction = GetCurrentSubTransactionId(),
				 .number = write_buffer.runs_begun++,
				 .token = token,
				 .token_so_far = token + (last != NULL ? last->token_so_far : 0),
				 .highest_command_so_far =
					 last != NULL ? Max(command, last->highest_command_so_far) : command,
				 .start = writes->rows.len,
				 .end = writes->rows.len};
	write_buffer.runs = lappend(write_buffer.runs, run);
	writes->runs = lappend(writes->runs, run);
	write_buffer.bytes += (int64) sizeof(Run);
	MemoryContextSwitchTo(caller);
	return run;
}

/* An insert has only `added`, and a delete only `removed`. */
typedef struct Write
{
	HeapTuple removed;
	HeapTuple added;
	TupleDesc layout;
} Write;

/* Compares the stored bytes, so that a toasted value is not fetched. */
static bool
leaves_column(const Write *write, const PackedColumn *column)
{
	bool was_null, is_null;

	if (write->removed == NULL || write->added == NULL)
		return false;

	Datum before = heap_getattr(write->removed, column->number, write->layout, &was_null);
	Datum after = heap_getattr(write->added, column->number, write->layout, &is_null);

	return was_null || is_null ? was_null == is_null
							   : datumIsEqual(before, after, column->by_value, column->length);
}

static bool
changes_logged_column(const TableWrites *writes, const Write *write)
{
	for (int i = 0; i < writes->column_count; i++)
		if (!leaves_column(write, &writes->columns[i]))
			return true;
	return write->removed == NULL || write->added == NULL;
}

static bool
is_toasted(Datum value)
{
	return VARATT_IS_EXTERNAL(DatumGetPointer(value)) ||
		   VARATT_IS_COMPRESSED(DatumGetPointer(value));
}

static void
pack_unchanged_toast(StringInfo rows, HeapTuple added)
{
	RowVersion version = {HeapTupleHeaderGetRawXmin(added->t_data),
						  ItemPointerGetBlockNumber(&added->t_self),
						  ItemPointerGetOffsetNumber(&added->t_self)};

	*(uint32 *) rows->data |= HAS_MARKS;
	appendStringInfoCharMacro(rows, UNCHANGED_TOAST);
	appendBinaryStringInfo(rows, (char *) &version, sizeof version);
}

static void
pack_omitted(StringInfo rows)
{
	*(uint32 *) rows->data |= HAS_MARKS;
	appendStringInfoCharMacro(rows, OMITTED_VALUE);
}

/* Returns false, with part of the row packed, if the rows would exceed `most` bytes. */
static bool
pack_tuple(TableWrites *writes, const Write *write, int sign, int64 most)
{
	HeapTuple tuple = sign == ROW_ADDED ? write->added : write->removed;
	StringInfo rows = &writes->rows;

	if (tuple == NULL)
		return true;
	appendStringInfoCharMacro(rows, (char) sign);
	for (const PackedColumn *each = writes->columns; each < writes->columns + writes->column_count;
		 each++)
	{
		bool is_null;
		Datum value = heap_getattr(tuple, each->number, write->layout, &is_null);
		bool has_length = each->length < 0 && !is_null;

		if (has_length && is_toasted(value) && leaves_column(write, each))
			pack_unchanged_toast(rows, write->added);
		else if (has_length && toast_raw_datum_size(value) > MOST_PROPERTY_BYTES &&
				 bms_is_member(each->number, writes->properties))
			pack_omitted(rows);
		else if (has_length && rows->len + (int64) toast_raw_datum_size(value) > most)
			return false;
		else
			pack_value(rows, each, value, is_null);
	}
	return rows->len <= most;
}

static void
add_write(TableWrites *writes, const Write *write)
{
	int sign = write->removed != NULL ? ROW_REMOVED : ROW_ADDED;
	HeapTuple tuple = write->removed != NULL ? write->removed : write->added;
	Run *run = run_for(writes, sign == ROW_ADDED ? HeapTupleHeaderGetCmin(tuple->t_data)
												 : HeapTupleHeaderGetCmax(tuple->t_data));
	int64 most = (int64) setting_log_limit_kb * 1024 - write_buffer.bytes + run->end;

	/* A partition that is restored under a tracked parent has two pairs of triggers. */
	if (run->last_sign == sign && ItemPointerEquals(&run->last_address, &tuple->t_self))
		return;
	run->last_sign = sign;
	run->last_address = tuple->t_self;
	if (run->end > most ||
		(changes_logged_column(writes, write) && (!pack_tuple(writes, write, ROW_REMOVED, most) ||
												  !pack_tuple(writes, write, ROW_ADDED, most))))
	{
		writes->rows.len = run->end;
		drop_rows(writes, ROWS_OVER_LIMIT);
		return;
	}

	int row_count =
		writes->rows.len > run->end ? (write->added != NULL) + (write->removed != NULL) : 0;

	run->row_count += row_count;
	writes->row_count += row_count;
	write_buffer.bytes += writes->rows.len - run->end;
	run->end = writes->rows.len;
	run->added += write->added != NULL;
	run->removed += write->removed != NULL;
	writes->added += write->added != NULL;
	writes->removed += write->removed != NULL;
}

/*
 * Only a tuple that this transaction wrote has its command id. COPY FREEZE erases who stored a row,
 * and a table's owner can put the condition on a trigger that fires before the write.
 */
static bool
is_own_write(HeapTupleHeader tuple, int sign)
{
	if (sign == ROW_ADDED)
		return TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(tuple));
	return !(tuple->t_infomask & HEAP_XMAX_INVALID) &&
		   !HEAP_XMAX_IS_LOCKED_ONLY(tuple->t_infomask) &&
		   TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetUpdateXid(tuple));
}

/* The caller releases the buffer if it is valid, whatever this returns. */
static bool
fetch_own_write(Relation table, HeapTuple tuple, int sign, Buffer *buffer)
{
	return heap_fetch(table, SnapshotAny, tuple, buffer, false) &&
		   is_own_write(tuple->t_data, sign);
}

/* A row that moves to another partition is deleted from one table and inserted into another. */
static bool
has_later_version(HeapTuple tuple)
{
	return !HeapTupleHeaderIndicatesMovedPartitions(tuple->t_data) &&
		   !ItemPointerEquals(&tuple->t_self, &tuple->t_data->t_ctid);
}

/*
 * Both triggers fire for an update. The one for old rows adds it whole: it can reach both
 * versions.
 */
static void
fetch_and_add(TableWrites *writes, Relation table, ItemPointer address, int sign)
{
	HeapTupleData tuple = {.t_self = *address}, later = {0};
	Buffer buffer = InvalidBuffer, later_buffer = InvalidBuffer;
	Write write = {.layout = RelationGetDescr(table)};
	bool is_found = fetch_own_write(table, &tuple, sign, &buffer);

	*(sign == ROW_ADDED ? &write.added : &write.removed) = &tuple;
	if (is_found && sign == ROW_REMOVED && has_later_version(&tuple))
	{
		later.t_self = tuple.t_data->t_ctid;
		write.added = &later;
		is_found = fetch_own_write(table, &later, ROW_ADDED, &later_buffer);
	}
	if (!is_found)
		drop_rows(writes, ROWS_MISSED);
	else if (sign == ROW_REMOVED || !(tuple.t_data->t_infomask & HEAP_UPDATED))
		add_write(writes, &write);
	if (BufferIsValid(buffer))
		ReleaseBuffer(buffer);
	if (BufferIsValid(later_buffer))
		ReleaseBuffer(later_buffer);
}

void
buffer_row(Oid schema, Oid relid, ItemPointer tuple, int sign, bool is_new_statement)
{
	TableWrites *writes = enter_table(schema, relid);
	bool is_first = writes->written_in == InvalidSubTransactionId;

	if (!is_first && !writes->has_rows)
		return;

	/* The statement has it open and locked. */
	Relation table = RelationIdGetRelation(relid);

	if (is_first)
	{
		writes->written_in = GetCurrentSubTransactionId();
		begin_rows(writes, table);
	}
	else if (is_new_statement && !columns_still_fit(writes, RelationGetDescr(table)))
		drop_rows(writes, ROWS_OF_ALTERED_TABLE);
	if (writes->has_rows)
		fetch_and_add(writes, table, tuple, sign);
	RelationClose(table);
}
