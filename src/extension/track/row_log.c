/* Writing, reading, summarizing and trimming the row log. See row_log.h. */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "common/pg_prng.h"
#include "compat.h"
#include "miscadmin.h"
#include "port/pg_crc32c.h"
#include "track/log_cursor.h"
#include "track/row_log.h"
#include "track/undecoded.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

/* A tuple with this much still fits a page. */
#define PART_BYTES (MaxHeapTupleSize - 128)

/*
 * The payload begins with random bytes, because whoever may read the log can compare whole records,
 * and would otherwise learn from their order. A checksum of the data follows: damage to a logged
 * value would give wrong answers that no look at the table could explain.
 */
#define SALT_BYTES sizeof(uint64)
#define CHECKSUM_OFFSET (VARHDRSZ + SALT_BYTES)
#define PAYLOAD_HEADER_BYTES (CHECKSUM_OFFSET + sizeof(pg_crc32c))

Oid
row_log_in(Oid schema)
{
	Oid log = get_relname_relid("writes", schema);

	return get_rel_relkind(log) == RELKIND_MATVIEW ? log : InvalidOid;
}

uint64
random_token(void)
{
	return pg_prng_uint64(&pg_global_prng_state);
}

const char *
describe_row_loss(RowLoss loss)
{
	switch (loss)
	{
		case ROWS_OVER_LIMIT:
			return "its rows exceeded gpugraph.log_limit";
		case ROWS_NOT_COUNTED:
			return "its rows could not be checked, since track_counts was off";
		case ROWS_NOT_IN_HEAP:
			return "its rows are not stored by the heap access method";
		case ROWS_OF_ALTERED_TABLE:
			return "its rows were written both before and after an ALTER TABLE";
		default:
			return "its rows were not all noted by the triggers";
	}
}

const char *
logged_row_loss(const LoggedWrite *write)
{
	if (write->rows.len > 1)
		return NULL;
	return write->rows.len == 1 ? describe_row_loss((uint8) write->rows.data[0])
								: "its rows were not logged";
}

static pg_crc32c
checksum_of(const char *data, size_t bytes)
{
	pg_crc32c checksum;

	INIT_CRC32C(checksum);
	COMP_CRC32C(checksum, data, bytes);
	FIN_CRC32C(checksum);
	return checksum;
}

static int
payload_bytes(const LogRow *row)
{
	return (int) VARSIZE(payload_of(row)) - (int) PAYLOAD_HEADER_BYTES;
}

/* Raises an error if it is damaged. */
static const char *
payload_data(const LogRow *row)
{
	const char *payload = (const char *) payload_of(row);

	if (payload_bytes(row) < 0 ||
		!EQ_CRC32C(*(const pg_crc32c *) (payload + CHECKSUM_OFFSET),
				   checksum_of(payload + PAYLOAD_HEADER_BYTES, payload_bytes(row))))
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("the log of writes to tracked tables is damaged"),
				errhint("Empty it with REFRESH MATERIALIZED VIEW gpugraph.writes."));
	return payload + PAYLOAD_HEADER_BYTES;
}

/* Logical decoding gets none of it, since it holds the rows of tables that may not be published. */
static void
insert_row(Relation log, LogRow row, const char *data, size_t bytes)
{
	char *payload = palloc(PAYLOAD_HEADER_BYTES + bytes);
	uint64 salt = random_token();
	Datum values[] = {ObjectIdGetDatum(row.relid),		  Int32GetDatum(row.part),
					  UInt64GetDatum(row.transaction),	  UInt64GetDatum(row.token),
					  TimestampTzGetDatum(row.logged_at), PointerGetDatum(payload)};
	Datum keys[] = {values[0], values[2], values[1]};
	bool nulls[lengthof(values)] = {0};
	ListCell *cell;

	SET_VARSIZE(payload, PAYLOAD_HEADER_BYTES + bytes);
	memcpy(payload + VARHDRSZ, &salt, SALT_BYTES);
	*(pg_crc32c *) (payload + CHECKSUM_OFFSET) = checksum_of(data, bytes);
	memcpy(payload + PAYLOAD_HEADER_BYTES, data, bytes);

	HeapTuple tuple = heap_form_tuple(RelationGetDescr(log), values, nulls);

	heap_insert(log, tuple, GetCurrentCommandId(true), HEAP_INSERT_NO_LOGICAL, NULL);
	/* REINDEX CONCURRENTLY gives it a second index for a while. */
	foreach (cell, RelationGetIndexList(log))
	{
		Relation index = index_open(lfirst_oid(cell), RowExclusiveLock);

		if (index->rd_index->indisready)
			index_insert(index, keys, nulls, &tuple->t_self, log, UNIQUE_CHECK_NO, false,
						 BuildIndexInfo(index));
		index_close(index, RowExclusiveLock);
	}
	heap_freetuple(tuple);
	pfree(payload);
}

static LogRow
new_row(Oid relid, uint64 token)
{
	return (LogRow){.relid = relid,
					.transaction = U64FromFullTransactionId(GetTopFullTransactionId()),
					.token = token,
					.logged_at = GetCurrentTimestamp()};
}

void
row_log_insert(Relation log, Oid relid, const char *rows, size_t bytes, int64 row_count)
{
	LogRow row = new_row(relid, (uint64) row_count);

	for (row.part = (int32) (bytes / PART_BYTES); row.part > LAST_PART; row.part--)
	{
		insert_row(log, row, rows, PART_BYTES);
		rows += PART_BYTES;
	}
	row.token = random_token();
	insert_row(log, row, rows, bytes % PART_BYTES);
}

void
row_log_insert_loss(Relation log, Oid relid, RowLoss loss)
{
	char reason = (char) loss;

	row_log_insert(log, relid, &reason, sizeof reason, 0);
}

typedef struct Tally
{
	uint64 sum;
	int64 entries; /* that no summary covers */
	int64 passed;
} Tally;

/*
 * The cursor stands on the table's last entry. A summary lies under the compactor's id, which is
 * past its snapshot's end, so it covers none of the entries that are met before it.
 */
static Tally
tally_table(LogCursor *cursor, Oid relid, const StoredSnapshot *reader)
{
	Tally tally = {0};
	StoredSnapshot *covered = NULL;

	for (uint64 first = 0; cursor->relid == relid && cursor->transaction >= first;
		 cursor_step(cursor))
	{
		tally.passed++;
		if (covered != NULL
				? cursor->part != LAST_PART || snapshot_sees(covered, cursor->transaction)
				: cursor->part > LAST_PART)
			continue;

		const LogRow *row = cursor_row(cursor);

		if (row == NULL)
			continue;
		tally.sum += row->token;
		tally.entries += row->part == LAST_PART;
		if (row->part == SUMMARY_PART)
		{
			const char *stored = payload_data(row);

			covered = memcpy(palloc(payload_bytes(row)), stored, payload_bytes(row));
			first = first_difference(covered, reader);
		}
	}
	return tally;
}

uint64
row_log_sum(Relation log, List *tables, Snapshot snapshot, const StoredSnapshot *stored,
			int64 *work)
{
	LogCursor cursor = cursor_open(log, snapshot);
	uint64 sum = 0;

	for (int i = list_length(tables); i-- > 0;)
	{
		cursor_seek(&cursor, list_nth_oid(tables, i));

		Tally tally = tally_table(&cursor, list_nth_oid(tables, i), stored);

		sum += tally.sum;
		*work += tally.passed;
	}
	cursor_close(&cursor);
	return sum;
}

/*
 * An entry is trimmed only under a summary that covers it, and a table keeps its last summary. A
 * snapshot that sees a summary also sees the entries that it covers. So if a new entry has gone,
 * there is a summary among the new rows.
 */
bool
row_log_advance(Relation log, List *tables, Snapshot snapshot, const StoredSnapshot *stored,
				const StoredSnapshot *earlier, uint64 *sum, int64 *work)
{
	if (!snapshot_includes(stored, earlier))
		return false;

	LogCursor cursor = cursor_open(log, snapshot);
	uint64 first = first_difference(earlier, stored);
	uint64 added = 0;
	bool has_summary = false;

	for (int i = list_length(tables); !has_summary && i-- > 0;)
	{
		Oid relid = list_nth_oid(tables, i);

		for (cursor_seek(&cursor, relid);
			 !has_summary && cursor.relid == relid && cursor.transaction >= first;
			 cursor_step(&cursor))
		{
			bool is_new = cursor.part <= LAST_PART && !snapshot_sees(earlier, cursor.transaction);
			const LogRow *row = is_new ? cursor_row(&cursor) : NULL;

			*work += is_new;
			if (row == NULL)
				continue;
			has_summary = row->part == SUMMARY_PART;
			added += row->token;
		}
	}
	cursor_close(&cursor);
	if (!has_summary)
		*sum += added;
	return !has_summary;
}

/*
 * Given an entry's first part. An entry of one part does not say how many rows it has, and counts
 * as one.
 */
static bool
take_from_budget(LogBudget *budget, const LogRow *first)
{
	int64 rows = (int64) Min(first->token, (uint64) PG_INT32_MAX);

	budget->rows -= first->part > LAST_PART ? rows : 1;
	budget->bytes -= first->part * (int64) PART_BYTES + payload_bytes(first);
	return budget->rows >= 0 && budget->bytes >= 0;
}

/* Under the latest snapshot, which sees whatever either snapshot does. */
bool
row_log_between(Relation log, List *tables, const StoredSnapshot *from, const StoredSnapshot *to,
				LogBudget budget, List **writes)
{
	Snapshot latest = RegisterSnapshot(GetLatestSnapshot());
	LogCursor cursor = cursor_open(log, latest);
	uint64 first = first_difference(from, to);
	LoggedWrite *write = NULL;
	bool fits = true;

	*writes = NIL;
	for (int i = list_length(tables); fits && i-- > 0;)
	{
		Oid relid = list_nth_oid(tables, i);

		for (cursor_seek(&cursor, relid);
			 fits && cursor.relid == relid && cursor.transaction >= first; cursor_step(&cursor))
		{
			bool was_seen = snapshot_sees(from, cursor.transaction);
			const LogRow *row =
				cursor.part != SUMMARY_PART && was_seen != snapshot_sees(to, cursor.transaction)
					? cursor_row(&cursor)
					: NULL;

			if (row == NULL)
				continue;
			if (write == NULL)
			{
				write = palloc(sizeof(LoggedWrite));
				*write = (LoggedWrite){.relid = relid, .is_undone = was_seen};
				initStringInfo(&write->rows);
				*writes = lappend(*writes, write);
				fits = take_from_budget(&budget, row);
			}
			appendBinaryStringInfo(&write->rows, payload_data(row), payload_bytes(row));
			write->token = row->token;
			if (row->part == LAST_PART)
				write = NULL;
		}
	}
	cursor_close(&cursor);
	UnregisterSnapshot(latest);
	return fits;
}

bool
row_log_summarize(Relation log, Snapshot snapshot)
{
	const StoredSnapshot *stored = store_snapshot(snapshot);

	Assert(!TransactionIdIsValid(GetTopTransactionIdIfAny()) ||
		   U64FromFullTransactionId(GetTopFullTransactionId()) >= stored->end);
	if (stored_snapshot_bytes(stored) > PART_BYTES)
		return false;

	LogCursor cursor = cursor_open(log, snapshot);

	for (cursor_seek(&cursor, OID_MAX); OidIsValid(cursor.relid);)
	{
		Oid relid = cursor.relid;
		Tally tally = tally_table(&cursor, relid, stored);

		if (tally.entries > 0 && SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relid)))
		{
			LogRow summary = new_row(relid, tally.sum);

			summary.part = SUMMARY_PART;
			insert_row(log, summary, (const char *) stored, stored_snapshot_bytes(stored));
		}
		cursor_seek(&cursor, relid - 1);
	}
	cursor_close(&cursor);
	return true;
}

/* A table keeps its last summary for as long as it exists. This transaction's are not yet seen. */
bool
row_log_trim(Relation log, Snapshot snapshot, TimestampTz before)
{
	LogCursor cursor = cursor_open(log, snapshot);
	const StoredSnapshot *stored = store_snapshot(snapshot);
	Oid summarized = InvalidOid;
	bool has_more = false, has_deleted = false;

	for (cursor_seek(&cursor, OID_MAX); OidIsValid(cursor.relid); cursor_step(&cursor))
	{
		const LogRow *row = cursor_row(&cursor);

		/* Its transaction may yet commit, and will not ask for trimming again. */
		has_more |= cursor.part != SUMMARY_PART && !snapshot_sees(stored, cursor.transaction);
		if (row == NULL)
			continue;

		bool exists = SearchSysCacheExists1(RELOID, ObjectIdGetDatum(row->relid));

		if (exists && row->part == SUMMARY_PART && summarized != row->relid)
			summarized = row->relid;
		else if (exists && row->part != SUMMARY_PART && row->logged_at >= before)
			has_more = true;
		else
		{
			if (!has_deleted)
				hide_changes_from_decoding(log, true);
			has_deleted = true;
			simple_heap_delete(log, &cursor.slot->tts_tid);
		}
	}
	cursor_close(&cursor);
	if (has_deleted)
		hide_changes_from_decoding(log, false);
	return has_more;
}

int64
row_log_bytes(Relation log, Snapshot snapshot)
{
	TableScanDesc scan = begin_table_scan(log, snapshot);
	int64 bytes = 0;

	for (HeapTuple tuple; (tuple = heap_getnext(scan, ForwardScanDirection)) != NULL;)
		bytes += tuple->t_len;
	table_endscan(scan);
	return bytes;
}
