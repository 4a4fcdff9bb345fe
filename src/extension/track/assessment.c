/*
 * Reading the catalogs under the caller's snapshot. See assessment.h.
 *
 * Invalidation messages cannot say whether a kept assessment still holds: a transaction that
 * disables a trigger is visible before its message is sent, and an old snapshot must not see it at
 * all. So each catalog row that it rests on is fetched again by its address, which is cheap.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xact.h"
#include "catalog.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_trigger.h"
#include "columns/packing.h"
#include "commands/trigger.h"
#include "common/cryptohash.h"
#include "common/hashfn.h"
#include "nodes/pathnodes.h"
#include "parser/parsetree.h"
#include "settings.h"
#include "source/table_scans.h"
#include "storage/bufmgr.h"
#include "track/assessment.h"
#include "track/row_log.h"
#include "track/triggers.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

/* One version of a row of pg_class, pg_trigger or pg_extension. */
typedef struct Witness
{
	Oid catalog;
	Oid oid;
	ItemPointerData address;
	TransactionId xmin;
	bool is_log;
} Witness;

typedef struct Assessor
{
	Assessment *assessment;
	StringInfoData facts; /* all that the fingerprint is computed from */
	bool has_triggers;
} Assessor;

#define ADD_TO_FINGERPRINT(assessor, value) \
	appendBinaryStringInfo(&(assessor)->facts, (const char *) &(value), sizeof(value))

void
add_obstacle(Obstacle *obstacle, Duration duration, const char *reason)
{
	if (obstacle->reason != NULL && obstacle->duration >= duration)
		return;
	obstacle->reason = reason;
	obstacle->duration = duration;
}

static void
add_table_obstacle(Assessor *assessor, Duration duration, Relation table, const char *predicate)
{
	add_obstacle(&assessor->assessment->obstacle, duration,
				 psprintf("\"%s\" %s", RelationGetRelationName(table), predicate));
}

static void
add_witness(Assessor *assessor, const char *name, Witness witness)
{
	Assessment *assessment = assessor->assessment;

	if (TransactionIdIsCurrentTransactionId(witness.xmin))
		add_obstacle(&assessment->obstacle, PASSING,
					 psprintf("\"%s\" was changed by this transaction", name));

	MemoryContext caller = MemoryContextSwitchTo(assessment->memory);

	assessment->witnesses =
		lappend(assessment->witnesses, memcpy(palloc(sizeof witness), &witness, sizeof witness));
	MemoryContextSwitchTo(caller);
}

/*
 * Adds the table's storage to the fingerprint, and returns the xmin of the snapshot's pg_class
 * row.
 */
static TransactionId
assess_storage(Assessor *assessor, Relation table, bool is_log)
{
	Obstacle *obstacle = &assessor->assessment->obstacle;
	HeapTuple tuple = class_row_in_snapshot(table);
	TransactionId xmin = InvalidTransactionId;

	if (tuple == NULL)
	{
		add_table_obstacle(assessor, PASSING, table, "is newer than the snapshot");
		obstacle->has_new_table |= !is_log;
	}
	else if (was_rewritten_since(table, tuple))
	{
		add_table_obstacle(assessor, PASSING, table, "was rewritten after the snapshot");
		if (!is_log)
			obstacle->rewritten = lappend_oid(obstacle->rewritten, table->rd_id);
	}
	else
	{
		xmin = HeapTupleHeaderGetRawXmin(tuple->t_data);
		add_witness(assessor, RelationGetRelationName(table),
					(Witness){RelationRelationId, table->rd_id, tuple->t_self, xmin, is_log});
	}

	ADD_TO_FINGERPRINT(assessor, table->rd_id);
	ADD_TO_FINGERPRINT(assessor, table->rd_rel->relfilenode);
	ADD_TO_FINGERPRINT(assessor, table->rd_rel->reltablespace);
	return xmin;
}

/*
 * A child's columns are matched to its parent's by name, a virtual column is its expression,
 * and a column that was added with a default has that default in all older rows.
 */
static void
add_layout(Assessor *assessor, TupleDesc layout)
{
	ADD_TO_FINGERPRINT(assessor, layout->natts);
	for (int i = 0; i < layout->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(layout, i);

		ADD_TO_FINGERPRINT(assessor, column->attname);
		ADD_TO_FINGERPRINT(assessor, column->atttypid);
		if (column->atthasmissing && !column->attisdropped)
		{
			PackedColumn packed = packed_column(column->atttypid, i + 1);
			bool is_null;
			Datum value = getmissingattr(layout, i + 1, &is_null);

			pack_value(&assessor->facts, &packed, value, is_null);
		}
	}
	for (int i = 0; layout->constr != NULL && i < layout->constr->num_defval; i++)
		if (TupleDescAttr(layout, layout->constr->defval[i].adnum - 1)->attgenerated)
			appendStringInfoString(&assessor->facts, layout->constr->defval[i].adbin);
}

static void
assess_tracking(Assessor *assessor, Relation table)
{
	List *triggers = tracking_triggers(table->rd_id, GetActiveSnapshot());

	assessor->has_triggers |= triggers != NIL;
	for (TriggerRole role = TRACKS_NEW_ROWS; role <= TRACKS_OLD_ROWS; role++)
	{
		const TrackingTrigger *trigger = best_trigger(triggers, role);

		if (trigger == NULL || trigger->fires != TRIGGER_FIRES_ALWAYS)
		{
			add_table_obstacle(assessor, UNTIL_TRACKED, table,
							   trigger ? "has a tracking trigger that is not ENABLE ALWAYS"
									   : "is not tracked");
			return;
		}
		add_witness(
			assessor, RelationGetRelationName(table),
			(Witness){TriggerRelationId, trigger->oid, trigger->address, trigger->xmin, false});
		ADD_TO_FINGERPRINT(assessor, trigger->oid);
		ADD_TO_FINGERPRINT(assessor, trigger->xmin);
	}
}

static void
assess_leaf(Assessor *assessor, Relation table)
{
	char kind = table->rd_rel->relkind;

	if ((kind != RELKIND_RELATION && kind != RELKIND_MATVIEW) ||
		RelationGetNamespace(table) == extension_schema())
	{
		add_table_obstacle(assessor, LASTING, table,
						   kind == RELKIND_FOREIGN_TABLE ? "is a foreign table"
														 : "cannot be tracked");
		return;
	}
	/* A crash empties an unlogged table without a trace, but it ends the engines too. */
	if (RelationUsesLocalBuffers(table))
		add_table_obstacle(assessor, LASTING, table, "is temporary");

	TransactionId xmin = assess_storage(assessor, table, false);

	add_layout(assessor, RelationGetDescr(table));
	/* Both kinds of REFRESH update the pg_class row. */
	if (kind == RELKIND_MATVIEW)
		ADD_TO_FINGERPRINT(assessor, xmin);
	else
		assess_tracking(assessor, table);
}

/*
 * Until the extension is updated, connections that have an earlier library may log their writes
 * elsewhere. So the log counts only under a snapshot that sees the update.
 */
static void
assess_release(Assessor *assessor)
{
	HeapTuple row = current_extension_row(GetActiveSnapshot());

	if (row == NULL)
		add_obstacle(&assessor->assessment->obstacle, UNTIL_UPDATED,
					 "the extension needs ALTER EXTENSION gpugraph UPDATE");
	else
		add_witness(assessor, EXTENSION_NAME,
					(Witness){ExtensionRelationId, ((Form_pg_extension) GETSTRUCT(row))->oid,
							  row->t_self, HeapTupleHeaderGetRawXmin(row->t_data), false});
}

/* Emptying the log would bring old versions back, so its storage is part of the fingerprint. */
static void
assess_log(Assessor *assessor)
{
	Relation log = table_open(row_log_in(extension_schema()), AccessShareLock);

	assessor->assessment->row_log = RelationGetRelid(log);
	assess_storage(assessor, log, true);
	table_close(log, AccessShareLock);
}

static void
add_query(Assessor *assessor, const Source *source)
{
	ListCell *cell;

	appendStringInfoString(&assessor->facts, nodeToString(source->query));
	assessor->assessment->query_hash =
		hash_bytes_extended((uint8 *) assessor->facts.data, assessor->facts.len, 0);

	/* A table can move between two parents that the query treats differently. */
	foreach (cell, source->plan->appendRelations)
	{
		AppendRelInfo *link = lfirst(cell);

		ADD_TO_FINGERPRINT(assessor, link->parent_relid);
		ADD_TO_FINGERPRINT(assessor, rt_fetch(link->parent_relid, source->plan->rtable)->relid);
		ADD_TO_FINGERPRINT(assessor, rt_fetch(link->child_relid, source->plan->rtable)->relid);
	}
	/* A partitioned table is no leaf, but its own expression computes a virtual column. */
	foreach (cell, source->plan->rtable)
		if (lfirst_node(RangeTblEntry, cell)->relkind == RELKIND_PARTITIONED_TABLE)
		{
			Relation parent = relation_open(lfirst_node(RangeTblEntry, cell)->relid, NoLock);

			add_layout(assessor, RelationGetDescr(parent));
			relation_close(parent, NoLock);
		}
	/* The planner drops what a constraint makes needless, but older rows may violate it. */
	foreach (cell, source->scans)
		appendStringInfoString(&assessor->facts, table_scan_to_string(lfirst(cell)));
}

void
compute_fingerprint(const StringInfoData *facts, uint8 *hash)
{
	pg_cryptohash_ctx *state = pg_cryptohash_create(PG_SHA256);

	if (pg_cryptohash_init(state) < 0 ||
		pg_cryptohash_update(state, (uint8 *) facts->data, facts->len) < 0 ||
		pg_cryptohash_final(state, hash, PG_SHA256_DIGEST_LENGTH) < 0)
		elog(ERROR, "could not compute a fingerprint: %s", pg_cryptohash_error(state));
	pg_cryptohash_free(state);
}

static Assessment *
assess_anew(const Source *source)
{
	MemoryContext memory = AllocSetContextCreate(CurrentMemoryContext, "gpugraph assessment",
												 ALLOCSET_START_SMALL_SIZES);
	Assessment *assessment = MemoryContextAllocZero(memory, sizeof(Assessment));
	Assessor assessor = {.assessment = assessment};
	ListCell *cell;

	assessment->memory = memory;
	initStringInfo(&assessor.facts);
	if (source->stability.obstacle != NULL)
		add_obstacle(&assessment->obstacle, LASTING, source->stability.obstacle);
	else
		add_query(&assessor, source);
	foreach (cell, source->leaves)
	{
		Relation table = relation_open(lfirst_oid(cell), NoLock);

		assess_leaf(&assessor, table);
		relation_close(table, NoLock);
	}
	if (assessor.has_triggers)
		assess_release(&assessor);
	/* The log comes last, so that a read that has no use for it never waits for it. */
	if (assessment->obstacle.reason == NULL && assessor.has_triggers)
		assess_log(&assessor);
	compute_fingerprint(&assessor.facts, assessment->hash);
	return assessment;
}

/* A source is outdated when one of its tables is rewritten, but not when the log is. */
static bool
log_is_unchanged(HeapTuple seen)
{
	Form_pg_class row = (Form_pg_class) GETSTRUCT(seen);
	Relation log = table_open(row->oid, AccessShareLock);
	bool is_same = log->rd_rel->relfilenode == row->relfilenode;

	table_close(log, NoLock);
	return is_same;
}

/* VACUUM FULL may have moved the catalog's rows, so the address alone proves nothing. */
static bool
is_still_seen(Relation catalog, BlockNumber pages, const Witness *witness)
{
	HeapTupleData tuple = {.t_self = witness->address};
	Buffer buffer;

	if (ItemPointerGetBlockNumber(&witness->address) >= pages ||
		!heap_fetch(catalog, GetActiveSnapshot(), &tuple, &buffer, false))
		return false;

	bool is_same = HeapTupleHeaderGetRawXmin(tuple.t_data) == witness->xmin &&
				   *(Oid *) GETSTRUCT(&tuple) == witness->oid;
	HeapTuple log = is_same && witness->is_log ? heap_copytuple(&tuple) : NULL;

	ReleaseBuffer(buffer);
	return is_same && (log == NULL || log_is_unchanged(log));
}

static bool
witnesses_hold(const Assessment *assessment, Oid catalog_id)
{
	Relation catalog = table_open(catalog_id, AccessShareLock);
	BlockNumber pages = RelationGetNumberOfBlocks(catalog);
	bool all_hold = true;

	for (int i = 0; all_hold && i < list_length(assessment->witnesses); i++)
	{
		const Witness *witness = list_nth(assessment->witnesses, i);

		all_hold = witness->catalog != catalog_id || is_still_seen(catalog, pages, witness);
	}
	table_close(catalog, AccessShareLock);
	return all_hold;
}

Assessment *
assess_source(Source *source, const StoredSnapshot *stored)
{
	Assessment *kept = source->assessment;

	/* With an equal snapshot, only this transaction's own changes could show anything new. */
	if (kept != NULL && kept->snapshot != NULL && snapshots_equal(kept->snapshot, stored) &&
		!TransactionIdIsValid(GetTopTransactionIdIfAny()))
		return kept;
	if (kept != NULL && witnesses_hold(kept, RelationRelationId) &&
		witnesses_hold(kept, TriggerRelationId) && witnesses_hold(kept, ExtensionRelationId))
		return kept;

	Assessment *assessment = assess_anew(source);

	if (assessment->obstacle.reason != NULL)
		return assessment;
	if (kept != NULL)
		MemoryContextDelete(kept->memory);
	MemoryContextSetParent(assessment->memory, source->memory);
	return source->assessment = assessment;
}
