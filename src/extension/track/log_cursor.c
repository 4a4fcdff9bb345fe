/* A backward scan of the row log's index that can skip to another table. See log_cursor.h. */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/itup.h"
#include "access/relscan.h"
#include "access/tableam.h"
#include "compat.h"
#include "miscadmin.h"
#include "track/log_cursor.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

/* Descending the index anew costs about as much as this many steps. */
#define STEPS_BEFORE_DESCENT 32

/* A cancelled REINDEX CONCURRENTLY leaves an invalid index beside the right one. */
static Oid
log_index(Relation log)
{
	ListCell *cell;

	foreach (cell, RelationGetIndexList(log))
		if (get_index_isvalid(lfirst_oid(cell)))
			return lfirst_oid(cell);
	elog(ERROR, "gpugraph.%s has no valid index", RelationGetRelationName(log));
}

LogCursor
cursor_open(Relation log, Snapshot snapshot)
{
	LogCursor cursor = {.index = index_open(log_index(log), AccessShareLock),
						.slot = table_slot_create(log, NULL)};

	cursor.scan = begin_index_scan(log, cursor.index, snapshot, 1);
	cursor.scan->xs_want_itup = true;
	return cursor;
}

void
cursor_close(LogCursor *cursor)
{
	ExecDropSingleTupleTableSlot(cursor->slot);
	index_endscan(cursor->scan);
	index_close(cursor->index, AccessShareLock);
}

static Datum
key_at(const LogCursor *cursor, int number)
{
	bool is_null;

	return index_getattr(cursor->scan->xs_itup, number, cursor->scan->xs_itupdesc, &is_null);
}

void
cursor_step(LogCursor *cursor)
{
	CHECK_FOR_INTERRUPTS();
	cursor->relid = InvalidOid;
	if (index_getnext_tid(cursor->scan, BackwardScanDirection) == NULL)
		return;
	cursor->relid = DatumGetObjectId(key_at(cursor, 1));
	cursor->transaction = DatumGetUInt64(key_at(cursor, 2));
	cursor->part = DatumGetInt32(key_at(cursor, 3));
}

void
cursor_seek(LogCursor *cursor, Oid relid)
{
	ScanKeyData key;

	for (int i = 0; i < STEPS_BEFORE_DESCENT && cursor->relid > relid; i++)
		cursor_step(cursor);
	if (cursor->has_started && cursor->relid <= relid)
		return;
	cursor->has_started = true;
	ScanKeyInit(&key, 1, BTLessEqualStrategyNumber, F_OIDLE, ObjectIdGetDatum(relid));
	index_rescan(cursor->scan, &key, 1, NULL, 0);
	cursor_step(cursor);
}

const LogRow *
cursor_row(LogCursor *cursor)
{
	if (!index_fetch_heap(cursor->scan, cursor->slot))
		return NULL;
	return (const LogRow *) GETSTRUCT(ExecFetchSlotHeapTuple(cursor->slot, false, NULL));
}
