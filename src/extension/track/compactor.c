/*
 * The background worker that summarizes and trims one database's log, in a transaction of its own,
 * and then exits. compaction_queue.c starts it.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "commands/vacuum.h"
#include "nodes/makefuncs.h"
#include "postmaster/bgworker.h"
#include "settings.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "tcop/tcopprot.h"
#include "track/compaction_queue.h"
#include "track/row_log.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

/* Past this many times gpugraph.log_limit, the log keeps only its last second. */
#define LOG_LIMITS_KEPT 8

PGDLLEXPORT void gpugraph_compactor_main(Datum database);

static bool
is_oversized(Relation log, Snapshot snapshot)
{
	int64 most = (int64) LOG_LIMITS_KEPT * setting_log_limit_kb * 1024;

	return (int64) RelationGetNumberOfBlocks(log) * BLCKSZ > most &&
		   row_log_bytes(log, snapshot) > most;
}

/* Returns whether it deleted, and sets `has_more` if it leaves rows that must go later. */
static bool
summarize_and_trim(Relation log, Duty duty, bool *has_more)
{
	Snapshot snapshot = GetActiveSnapshot();
	bool must_shrink = is_oversized(log, snapshot);
	int64 seconds_kept = must_shrink ? Min(1, setting_log_retention) : setting_log_retention;

	*has_more = true;
	if (!row_log_summarize(log, snapshot) || (duty != DUTY_TRIM && !must_shrink))
		return false;
	*has_more = row_log_trim(log, snapshot, GetCurrentTimestamp() - seconds_kept * USECS_PER_SEC);
	return true;
}

/* Autovacuum may be minutes away, and until then each reader would step over the dead rows. */
static void
vacuum_log(Oid relid)
{
	/* VACUUM commits as it goes, and expects a portal's memory to outlast that. */
	PortalContext = AllocSetContextCreate(TopMemoryContext, "gpugraph", ALLOCSET_SMALL_SIZES);
	StartTransactionCommand();
	MemoryContextSwitchTo(PortalContext);

	VacuumStmt *command = makeNode(VacuumStmt);

	command->is_vacuumcmd = true;
	command->options = list_make1(makeDefElem("skip_locked", NULL, -1));
	command->rels = list_make1(makeVacuumRelation(NULL, relid, NIL));
	ExecVacuum(make_parsestate(NULL), command, true);
	CommitTransactionCommand();
}

/*
 * Returns whether the log has rows that must go later. The lock admits writers. Other databases are
 * waiting their turn, so a log that is under maintenance is left for another time.
 */
static bool
compact_log(Duty duty)
{
	StartTransactionCommand();

	Oid relid = row_log_in(get_namespace_oid(EXTENSION_NAME, true));
	bool has_more =
		OidIsValid(relid) && !ConditionalLockRelationOid(relid, ShareUpdateExclusiveLock);
	Relation log = OidIsValid(relid) && !has_more ? try_table_open(relid, NoLock) : NULL;
	bool has_deleted = false;

	if (log != NULL)
	{
		/* The snapshot follows the lock, so that it sees the last compaction. */
		PushActiveSnapshot(GetTransactionSnapshot());
		has_deleted = summarize_and_trim(log, duty, &has_more);
		PopActiveSnapshot();
		table_close(log, NoLock);
	}
	CommitTransactionCommand();
	if (has_deleted)
		vacuum_log(relid);
	return has_more;
}

void
gpugraph_compactor_main(Datum database)
{
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnectionByOid(DatumGetObjectId(database), InvalidOid, 0);
	SetConfigOption("default_transaction_isolation", "read committed", PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("synchronous_commit", "local", PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("search_path", "", PGC_SUSET, PGC_S_OVERRIDE);
	if (compact_log((unsigned char) MyBgworkerEntry->bgw_extra[0]))
		request_trimming();
}
