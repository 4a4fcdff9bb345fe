/*
 * Logging the write buffer at commit or prepare, and dropping the rows that a rollback undoes.
 *
 * Until then a writer has no lock on the log, so an open transaction holds nobody up. If a table's
 * rows are in any doubt, its entry has none, and readers then read afresh.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "track/commit.h"
#include "track/compaction_queue.h"
#include "track/triggers.h"
#include "track/write_buffer.h"
#include "track/write_counts.h"
#include "utils/rel.h"

/* Compaction is asked for by one commit in this many, and by any that logs this much. */
#define COMMITS_PER_COMPACTION 512
#define BYTES_WORTH_COMPACTING (1 << 20)

/*
 * No row may be in the buffer twice, and rows may be missing only in pairs: an upsert that loses a
 * race stores a row and deletes it again, and no trigger fires for that.
 */
static void
check_rows(TableWrites *writes, Relation table)
{
	WriteCounts counts;

	if (!count_own_writes(table, &counts))
		writes->loss = ROWS_NOT_COUNTED;
	else if (counts.added < writes->added ||
			 counts.added - writes->added != counts.removed - writes->removed)
		writes->loss = ROWS_MISSED;
	else
		return;
	writes->has_rows = false;
}

/* This transaction may have dropped the table, or the extension. */
static void
log_table(TableWrites *writes)
{
	Relation table = RelationIdGetRelation(writes->relid);
	Relation log =
		table != NULL ? try_table_open(row_log_in(writes->schema), RowExclusiveLock) : NULL;

	if (log != NULL)
	{
		if (writes->has_rows)
			check_rows(writes, table);
		if (writes->has_rows)
			row_log_insert(log, writes->relid, writes->rows.data, writes->rows.len,
						   writes->row_count);
		else
			row_log_insert_loss(log, writes->relid, writes->loss);
		table_close(log, NoLock);
		adopt_copied_triggers(table);
	}
	if (table != NULL)
		RelationClose(table);
	request_trimming();
	writes->written_in = InvalidSubTransactionId;
	writes->has_rows = false;
}

void
log_buffered_writes(void)
{
	HASH_SEQ_STATUS each;

	write_buffer.is_logged = true;
	if (write_buffer.tables == NULL)
		return;
	hash_seq_init(&each, write_buffer.tables);
	for (TableWrites *writes; (writes = hash_seq_search(&each)) != NULL;)
		if (writes->written_in != InvalidSubTransactionId)
			log_table(writes);
	if (write_buffer.bytes > BYTES_WORTH_COMPACTING || random_token() % COMMITS_PER_COMPACTION == 0)
		request_compaction();
}

static void
end_transaction(XactEvent event, void *argument)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
		log_buffered_writes();
	else
		write_buffer = (WriteBuffer){0};
}

static void
drop_last_run(void)
{
	Run *run = llast(write_buffer.runs);
	TableWrites *writes = run->table;

	write_buffer.runs = list_delete_last(write_buffer.runs);
	write_buffer.bytes -= (int64) sizeof(Run);
	/* Only a call that saw the run can have a copy with its rows. */
	write_buffer.rollbacks += may_have_been_seen(run);
	writes->runs = list_delete_last(writes->runs);
	writes->row_count -= run->row_count;
	writes->added -= run->added;
	writes->removed -= run->removed;
	if (writes->last_sum.runs > list_length(writes->runs))
	{
		writes->last_sum.runs--;
		writes->last_sum.token -= run->command < writes->last_sum.command ? run->token : 0;
	}
	if (writes->has_rows)
	{
		write_buffer.bytes -= writes->rows.len - run->start;
		writes->rows.len = run->start;
	}
	pfree(run);
}

/* A subtransaction's children have higher numbers, and all their runs come last. */
static void
end_subtransaction(SubXactEvent event, SubTransactionId ended, SubTransactionId parent,
				   void *argument)
{
	HASH_SEQ_STATUS each;

	if (event != SUBXACT_EVENT_ABORT_SUB || write_buffer.tables == NULL)
		return;
	while (write_buffer.runs != NIL && ((Run *) llast(write_buffer.runs))->subtransaction >= ended)
		drop_last_run();
	hash_seq_init(&each, write_buffer.tables);
	for (TableWrites *writes; (writes = hash_seq_search(&each)) != NULL;)
		if (writes->written_in >= ended)
			writes->written_in = InvalidSubTransactionId;
}

void
commit_install_callbacks(void)
{
	RegisterXactCallback(end_transaction, NULL);
	RegisterSubXactCallback(end_subtransaction, NULL);
}
