/*
 * The log gpugraph.writes. As it commits, a transaction adds an entry for each table that it wrote:
 * a random token, and if they are few enough, the rows that it removed and added.
 *
 * A table's version under a snapshot is the sum of the tokens that the snapshot sees. So writers
 * never meet, and commit order, rollbacks and standbys need no special handling.
 *
 * A summary holds the sum of all tokens that some snapshot saw. A reader goes back through a
 * table's entries only until it meets one. Entries under a summary remain as a cache, until they
 * are trimmed.
 */
#ifndef GPUGRAPH_ROW_LOG_H
#define GPUGRAPH_ROW_LOG_H

#include "datatype/timestamp.h"
#include "lib/stringinfo.h"
#include "nodes/pg_list.h"
#include "track/stored_snapshot.h"
#include "utils/relcache.h"

#define ROW_LOG_NAME "writes"

/* One transaction's writes to one table. */
typedef struct LoggedWrite
{
	Oid relid;
	bool is_undone; /* the earlier state had it, and the later one does not */
	uint64 token;
	StringInfoData rows; /* as notes.h describes; empty if they were not logged */
} LoggedWrite;

extern void row_log_insert(Relation log, Oid relid, const char *rows, size_t bytes);

/* For these tables, which ascend. Adds the entries that it had to pass to `work`. */
extern uint64 row_log_sum(Relation log, List *tables, Snapshot snapshot,
						  const StoredSnapshot *stored, int64 *work);

/*
 * The LoggedWrite that lead from one snapshot to the other, as far as they are still there. Returns
 * NIL once their rows exceed `most_bytes`.
 */
extern List *row_log_between(Relation log, List *tables, const StoredSnapshot *from,
							 const StoredSnapshot *to, size_t most_bytes);

/*
 * For the compactor, whose snapshot is from before it got its transaction id. Summarizes each table
 * that has new entries, and returns whether it could.
 */
extern bool row_log_summarize(Relation log, Snapshot snapshot);

/* After that, deletes the entries from before this time. Returns whether any are left. */
extern bool row_log_trim(Relation log, Snapshot snapshot, TimestampTz before);

/* Of the entries that the snapshot sees. */
extern int64 row_log_bytes(Relation log, Snapshot snapshot);

#endif
