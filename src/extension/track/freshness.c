/* From a source and a snapshot to a label: the catalogs, the outer values and the log. */
#include "postgres.h"

#include "access/parallel.h"
#include "access/table.h"
#include "access/xact.h"
#include "columns/columns.h"
#include "common/hashfn.h"
#include "joins/shape.h"
#include "source/outer_values.h"
#include "storage/lmgr.h"
#include "track/compaction_queue.h"
#include "track/freshness.h"
#include "track/row_log.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

/* A reader that knows of more entries than this, and a few for each table, asks for compaction. */
#define ENTRIES_WORTH_COMPACTING 128
#define ENTRIES_PER_TABLE 2

static void
assess_transaction(Obstacle *obstacle)
{
	/*
	 * A hit would take no predicate locks on the tables, and those that it took on the log would
	 * make unrelated writers conflict.
	 */
	if (IsolationIsSerializable())
		add_obstacle(obstacle, PASSING, "the transaction is SERIALIZABLE");

	/* A worker has neither its leader's write buffer nor the locks that would show its writes. */
	if (IsParallelWorker() && TransactionIdIsValid(GetTopTransactionIdIfAny()))
		add_obstacle(obstacle, PASSING, "it is read in a parallel worker after a write");
}

/* The lock shows a write from its first row on, even before any trigger has run. */
static void
assess_own_writes(Freshness *freshness, const Source *source)
{
	ListCell *cell;

	if (!TransactionIdIsValid(GetTopTransactionIdIfAny()))
		return;
	foreach (cell, source->leaves)
	{
		Relation table = table_open(lfirst_oid(cell), NoLock);
		const char *loss = CheckRelationLockedByMe(table, RowExclusiveLock, true)
							   ? why_own_rows_are_lacking(table)
							   : NULL;

		if (loss != NULL)
			add_obstacle(&freshness->obstacle, PASSING,
						 psprintf("\"%s\" was changed by this transaction, and %s",
								  RelationGetRelationName(table), loss));
		table_close(table, NoLock);
	}
	freshness->own = own_writes_before(GetActiveSnapshot()->curcid, source->leaves);
	if (freshness->own.token != 0 && freshness->merge_obstacle != NULL)
		add_obstacle(
			&freshness->obstacle, PASSING,
			psprintf("it was changed by this transaction, and %s", freshness->merge_obstacle));
}

/* Under steady writes, the entries since the session's last call are far fewer than all. */
static uint64
sum_of_tokens(Assessment *assessment, List *tables, const StoredSnapshot *stored)
{
	if (!OidIsValid(assessment->row_log))
		return 0;

	Relation log = table_open(assessment->row_log, AccessShareLock);
	uint64 sum = assessment->version;

	if (!assessment->can_advance ||
		!row_log_advance(log, tables, GetActiveSnapshot(), stored, assessment->snapshot, &sum,
						 &assessment->entries))
	{
		assessment->entries = 0;
		sum = row_log_sum(log, tables, GetActiveSnapshot(), stored, &assessment->entries);
	}
	table_close(log, AccessShareLock);
	if (assessment->entries > ENTRIES_WORTH_COMPACTING + ENTRIES_PER_TABLE * list_length(tables))
		request_compaction();
	return sum;
}

static uint64
version_under(Assessment *assessment, List *tables, const StoredSnapshot *stored)
{
	if (assessment->snapshot != NULL && snapshots_equal(assessment->snapshot, stored))
		return assessment->version;

	uint64 version = sum_of_tokens(assessment, tables, stored);
	StoredSnapshot *kept = copy_stored_snapshot(stored, assessment->memory);

	if (assessment->snapshot != NULL)
		pfree(assessment->snapshot);
	assessment->snapshot = kept;
	/* A writer that is committing sees its own entries, although its stored snapshot does not. */
	assessment->can_advance = !TransactionIdIsValid(GetTopTransactionIdIfAny());
	return assessment->version = version;
}

ParamListInfo
current_outer_values(const Source *source)
{
	if (source->values == NULL || IsolationIsSerializable())
		return NULL;
	return evaluate_outer_values(source->values, source->sql, makeStringInfo());
}

/* All that may differ between two callers with the same query. */
static StringInfoData
facts_of_call(const Source *source, ParamListInfo values)
{
	StringInfoData facts;

	initStringInfo(&facts);
	pack_outer_values(&facts, values);
	if (source->stability.uses_time_zone)
		appendStringInfoString(&facts, time_zone_settings());
	/* A shared query is always a variant: it may have rows that the relation shows to no one. */
	if (source->has_attributes)
		appendStringInfoString(&facts, "attributes");
	return facts;
}

Freshness
assess_freshness(Source *source, ParamListInfo values, Label *label)
{
	Freshness freshness = {.values = values, .snapshot = store_snapshot(GetActiveSnapshot())};
	Assessment *assessment = assess_source(source, freshness.snapshot);

	freshness.obstacle = assessment->obstacle;
	freshness.row_log = assessment->row_log;
	if (source->scans == NIL && freshness.obstacle.reason == NULL)
		freshness.merge_obstacle = join_shape_of(source)->obstacle;
	assess_transaction(&freshness.obstacle);
	if (source->values != NULL && values == NULL)
		add_obstacle(
			&freshness.obstacle, PASSING,
			"a setting or subquery that it uses failed, or gave too much to tell copies apart by");
	if (freshness.obstacle.reason == NULL)
		assess_own_writes(&freshness, source);
	if (freshness.obstacle.reason != NULL)
		return freshness;

	StringInfoData facts = facts_of_call(source, values);
	/* A pattern's label, or a batch's columns, has a copy for each set of columns. */
	bool has_variants = facts.len > 0 || source->stability.has_policies ||
						strcmp(label->kind, input_kind_name(INPUT_LABEL)) == 0 ||
						strcmp(label->kind, input_kind_name(INPUT_EDGE_COLUMNS)) == 0 ||
						strcmp(label->kind, input_kind_name(INPUT_ID_COLUMNS)) == 0;

	label->variant =
		has_variants
			? hash_bytes_extended((uint8 *) facts.data, facts.len, assessment->query_hash) | 1
			: 0;
	appendBinaryStringInfo(&facts, (const char *) assessment->hash, sizeof assessment->hash);
	appendStringInfo(&facts, "%u %u %s", label->database, label->relation, label->kind);
	compute_fingerprint(&facts, label->fingerprint);
	label->version = version_under(assessment, source->leaves, freshness.snapshot);
	label->horizon = snapshot_horizon(freshness.snapshot);
	return freshness;
}
