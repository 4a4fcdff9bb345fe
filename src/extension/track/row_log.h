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
 *
 * The log is a materialized view that is written from C, so that SQL cannot change it and no
 * publication ships it.
 *
 * An entry's rows are a count and that many PackedColumn. Then each row is a byte, ROW_ADDED or
 * ROW_REMOVED, and its packed values. An update is its removed row followed by its added row. In
 * place of a toasted value that the update left as it was, both have UNCHANGED_TOAST and the added
 * row's RowVersion. A long value of a column that is only a property is the one byte OMITTED_VALUE.
 * An entry without rows has one byte, a RowLoss, or none if release 0.2.0 wrote it.
 */
#ifndef GPUGRAPH_ROW_LOG_H
#define GPUGRAPH_ROW_LOG_H

#include "datatype/timestamp.h"
#include "lib/stringinfo.h"
#include "nodes/pg_list.h"
#include "storage/block.h"
#include "track/stored_snapshot.h"
#include "utils/relcache.h"

#define ROW_ADDED 1
#define ROW_REMOVED (-1)
#define UNCHANGED_TOAST 2
#define OMITTED_VALUE 3
/* Set in the count if the rows have such marks, so that a standby at 0.2.0 refuses them. */
#define HAS_MARKS (UINT32_C(1) << 31)

/* It has no padding, since it is stored. */
typedef struct RowVersion
{
	TransactionId xmin;
	BlockNumber block;
	uint32 offset;
} RowVersion;

/* Why a transaction's rows are not there to be merged. The log stores these numbers. */
typedef enum RowLoss
{
	ROWS_MISSED,
	ROWS_OVER_LIMIT,
	ROWS_NOT_COUNTED,
	ROWS_NOT_IN_HEAP,
	ROWS_OF_ALTERED_TABLE
} RowLoss;

/* A clause about "its rows". */
extern const char *describe_row_loss(RowLoss loss);

/* One transaction's writes to one table. */
typedef struct LoggedWrite
{
	Oid relid;
	bool is_undone; /* the earlier state had it, and the later one does not */
	uint64 token;
	StringInfoData rows;
} LoggedWrite;

/* Why the entry has no rows, as describe_row_loss says it, or NULL if it has them. */
extern const char *logged_row_loss(const LoggedWrite *write);

/* The log in the extension's schema, or InvalidOid if there is none. */
extern Oid row_log_in(Oid schema);

/* Seeded from the system in each process, and out of setseed's reach. */
extern uint64 random_token(void);

extern void row_log_insert(Relation log, Oid relid, const char *rows, size_t bytes,
						   int64 row_count);
extern void row_log_insert_loss(Relation log, Oid relid, RowLoss loss);

/* For these tables, which ascend. Adds the entries that it had to pass to `work`. */
extern uint64 row_log_sum(Relation log, List *tables, Snapshot snapshot,
						  const StoredSnapshot *stored, int64 *work);

/*
 * Turns the sum under an earlier snapshot into the sum under this one, by the entries in between.
 * Returns false, and leaves `sum` alone, if some of those may have been trimmed.
 */
extern bool row_log_advance(Relation log, List *tables, Snapshot snapshot,
							const StoredSnapshot *stored, const StoredSnapshot *earlier,
							uint64 *sum, int64 *work);

/* How much a merge may load. */
typedef struct LogBudget
{
	int64 rows;
	int64 bytes;
} LogBudget;

/*
 * Gives the LoggedWrite that lead from one snapshot to the other, as far as they are still there.
 * Returns false, without loading a large entry, if they exceed the budget.
 */
extern bool row_log_between(Relation log, List *tables, const StoredSnapshot *from,
							const StoredSnapshot *to, LogBudget budget, List **writes);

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
