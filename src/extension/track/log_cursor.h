/*
 * Walking the row log's index backwards: by table, then by transaction, then by part. Keys come
 * from the index alone, so entries can be passed over without visiting the heap.
 */
#ifndef GPUGRAPH_LOG_CURSOR_H
#define GPUGRAPH_LOG_CURSOR_H

#include "access/genam.h"
#include "datatype/timestamp.h"
#include "executor/tuptable.h"

/* An entry too long for a page has several parts, numbered down to this one. */
#define LAST_PART 0
#define SUMMARY_PART (-1)

/* A tuple of the log. Its payload follows, and is neither compressed nor toasted. */
typedef struct LogRow
{
	Oid relid;
	int32 part;
	uint64 transaction;
	uint64 token; /* in the parts before an entry's last, its count of rows instead */
	TimestampTz logged_at;
} LogRow;

typedef struct LogCursor
{
	Relation index;
	IndexScanDesc scan;
	TupleTableSlot *slot;
	bool has_started;

	/* the index columns of the entry that it stands on; relid is InvalidOid past the first entry */
	Oid relid;
	uint64 transaction;
	int32 part;
} LogCursor;

extern LogCursor cursor_open(Relation log, Snapshot snapshot);
extern void cursor_close(LogCursor *cursor);

/* Moves back to the last entry of this table or an earlier one, unless it is already there. */
extern void cursor_seek(LogCursor *cursor, Oid relid);
extern void cursor_step(LogCursor *cursor);

/* The tuple that it stands on, or NULL if the snapshot does not see it. Valid until it moves. */
extern const LogRow *cursor_row(LogCursor *cursor);

static inline const struct varlena *
payload_of(const LogRow *row)
{
	return (const struct varlena *) (row + 1);
}

#endif
