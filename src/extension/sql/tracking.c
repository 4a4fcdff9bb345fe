/*
 * gpugraph.track and gpugraph.untrack.
 *
 * Row triggers go on the tables that hold rows, never on a partitioned one: PostgreSQL would copy
 * them to a foreign partition, and any row trigger changes how postgres_fdw writes.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog.h"
#include "catalog/catalog.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "client/copies.h"
#include "compat.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "track/assessment.h"
#include "track/triggers.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

PG_FUNCTION_INFO_V1(gpugraph_track);
PG_FUNCTION_INFO_V1(gpugraph_untrack);

/* Adds the tables under a relation, parents before their children, and locks them for reading. */
static List *
add_tables_under(Oid relid, List *tables)
{
	Relation relation = relation_open(relid, AccessShareLock);
	ListCell *cell;

	check_stack_depth();
	if (relation->rd_rel->relkind == RELKIND_VIEW)
	{
		foreach (cell, relations_in_view(relation))
			tables = add_tables_under(lfirst_oid(cell), tables);
	}
	else
		tables = list_concat_unique_oid(tables, find_all_inheritors(relid, AccessShareLock, NULL));
	relation_close(relation, NoLock);
	return tables;
}

static List *
owned_relation_tables(Oid relid)
{
	require_owner(relid);
	relation_close(open_readable(relid), NoLock);
	return add_tables_under(relid, NIL);
}

static void
run_command(const char *sql)
{
	SPI_connect();
	if (SPI_execute(sql, false, 0) != SPI_OK_UTILITY)
		elog(ERROR, "could not run %s", sql);
	SPI_finish();
}

/* Triggers would only slow the writers of a table that cannot stay resident. */
static bool
is_trackable(Oid relid)
{
	return get_rel_persistence(relid) != RELPERSISTENCE_TEMP && !IsCatalogRelationOid(relid);
}

static bool
has_foreign_partition(Oid relid)
{
	ListCell *cell;

	if (get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE)
		foreach (cell, find_all_inheritors(relid, NoLock, NULL))
			if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_FOREIGN_TABLE)
				return true;
	return false;
}

static void
ensure_trigger(Oid relid, TriggerRole role)
{
	const TrackingTrigger *trigger = best_trigger(tracking_triggers(relid, NULL), role);

	if (trigger != NULL && (trigger->always_fires || role == MARKS_PARENT))
		return;

	/* Another session may be doing the same, so look again under the lock. */
	require_owner(relid);
	LockRelationOid(relid, ShareRowExclusiveLock);
	trigger = best_trigger(tracking_triggers(relid, NULL), role);

	char *name = trigger != NULL ? trigger->name : NULL;

	if (trigger == NULL)
		run_command(trigger_definition(relid, role, &name));
	if (role != MARKS_PARENT)
		run_command(psprintf("ALTER TABLE %s ENABLE ALWAYS TRIGGER %s", qualified_name(relid),
							 quote_identifier(name)));
}

static void
drop_trigger(Oid relid, const TrackingTrigger *trigger)
{
	run_command(
		psprintf("DROP TRIGGER %s ON %s", quote_identifier(trigger->name), qualified_name(relid)));
}

/*
 * Drops the triggers of 0.1.0, and returns whether new ones must take their place. Those of another
 * owner, or of a parent that is not being tracked now, stay and go on working.
 */
static bool
retire_older_triggers(Oid relid)
{
	List *triggers = tracking_triggers(relid, NULL);
	const TrackingTrigger *for_new = best_trigger(triggers, FLAGS_NEW_ROWS);
	const TrackingTrigger *for_old = best_trigger(triggers, FLAGS_OLD_ROWS);
	ListCell *cell;

	if (for_new != NULL && for_old != NULL && for_new->always_fires && for_old->always_fires &&
		(for_new->is_inherited || !owns_relation(relid, GetUserId())))
		return false;
	foreach (cell, triggers)
	{
		const TrackingTrigger *trigger = lfirst(cell);

		if ((trigger->role == FLAGS_NEW_ROWS || trigger->role == FLAGS_OLD_ROWS) &&
			!trigger->is_inherited)
			drop_trigger(relid, trigger);
	}
	return true;
}

static void
track_table(Oid relid)
{
	char kind = get_rel_relkind(relid);

	if ((kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE) || !is_trackable(relid))
		return;
	/* Until ALTER EXTENSION UPDATE there are only the older triggers. */
	if (!OidIsValid(note_row_function()))
	{
		if (!has_foreign_partition(relid))
		{
			ensure_trigger(relid, FLAGS_NEW_ROWS);
			ensure_trigger(relid, FLAGS_OLD_ROWS);
		}
	}
	else if (!retire_older_triggers(relid))
		return;
	else if (kind == RELKIND_PARTITIONED_TABLE)
		ensure_trigger(relid, MARKS_PARENT);
	else
	{
		ensure_trigger(relid, NOTES_NEW_ROWS);
		ensure_trigger(relid, NOTES_OLD_ROWS);
	}
}

static void
warn_if_never_resident(Oid relid)
{
	/* A snapshot that sees the triggers, whoever made them. */
	CommandCounterIncrement();
	PushActiveSnapshot(GetLatestSnapshot());
	Obstacle obstacle =
		assess_source(make_source(relid, psprintf("SELECT FROM %s", qualified_name(relid))),
					  store_snapshot(GetActiveSnapshot()))
			->obstacle;

	PopActiveSnapshot();
	if (obstacle.reason != NULL && obstacle.duration != PASSING)
		ereport(WARNING,
				errmsg("relation \"%s\" cannot stay resident: %s", get_rel_name(relid),
					   obstacle.reason),
				errhint("A materialized view over it can."));
}

Datum
gpugraph_track(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);
	ListCell *cell;

	foreach (cell, owned_relation_tables(relid))
		track_table(lfirst_oid(cell));
	warn_if_never_resident(relid);
	PG_RETURN_VOID();
}

static bool
has_tracked_parent(Oid relid)
{
	return get_rel_relispartition(relid) &&
		   tracking_triggers(get_partition_parent(relid, true), NULL) != NIL;
}

static void
drop_triggers(Oid relid)
{
	ListCell *cell;

	foreach (cell, tracking_triggers(relid, NULL))
	{
		/* Had its parent been among the tables, that would have none by now. */
		if (has_tracked_parent(relid))
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("partition \"%s\" is tracked through its parent", get_rel_name(relid)),
					errhint("Untrack the partitioned table."));
		drop_trigger(relid, lfirst(cell));
	}
}

Datum
gpugraph_untrack(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);
	ListCell *cell;

	foreach (cell, owned_relation_tables(relid))
		drop_triggers(lfirst_oid(cell));
	evict_everywhere(relid);
	PG_RETURN_VOID();
}
