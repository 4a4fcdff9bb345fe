/*
 * The triggers of 0.1.0 did not say which row was written, and stood on partitioned tables too.
 * Each is replaced by today's trigger of the same name, because a dump goes on to enable or disable
 * it by that name, also on single partitions.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog.h"
#include "catalog/indexing.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "track/old_triggers.h"
#include "track/row_log.h"
#include "track/triggers.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

PG_FUNCTION_INFO_V1(gpugraph_convert_old_triggers);
PG_FUNCTION_INFO_V1(gpugraph_note_change_support);
PG_FUNCTION_INFO_V1(gpugraph_noted_change_subscripts);

static bool
is_disabled(Oid relid, const char *name)
{
	ListCell *cell;

	foreach (cell, tracking_triggers(relid, NULL))
	{
		const TrackingTrigger *trigger = lfirst(cell);

		if (strcmp(trigger->name, name) == 0)
			return trigger->fires == TRIGGER_DISABLED;
	}
	return false;
}

static void
convert_trigger(Oid relid, const TrackingTrigger *old)
{
	TriggerRole role = old->role == UNCONVERTED_NEW_ROWS ? TRACKS_NEW_ROWS : TRACKS_OLD_ROWS;
	List *tables = get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE
					   ? find_all_inheritors(relid, AccessExclusiveLock, NULL)
					   : list_make1_oid(relid);
	Bitmapset *disabled = NULL;
	ListCell *cell;

	foreach (cell, tables)
		if (is_disabled(lfirst_oid(cell), old->name))
			disabled = bms_add_member(disabled, foreach_current_index(cell));
	drop_trigger(relid, old);
	foreach (cell, tables)
	{
		char kind = get_rel_relkind(lfirst_oid(cell));

		if (kind != RELKIND_FOREIGN_TABLE)
			create_trigger(lfirst_oid(cell),
						   kind == RELKIND_PARTITIONED_TABLE ? MARKS_PARENT : role, old->name,
						   bms_is_member(foreach_current_index(cell), disabled)
							   ? TRIGGER_DISABLED
							   : TRIGGER_FIRES_ALWAYS);
	}
}

void
convert_old_triggers(Oid relid)
{
	ListCell *cell;

	foreach (cell, tracking_triggers(relid, NULL))
	{
		const TrackingTrigger *trigger = lfirst(cell);

		if ((trigger->role == UNCONVERTED_NEW_ROWS || trigger->role == UNCONVERTED_OLD_ROWS) &&
			!trigger->is_inherited)
			convert_trigger(relid, trigger);
	}
}

/* The script that updates to 0.3.0 calls this, for the whole database. */
Datum
gpugraph_convert_old_triggers(PG_FUNCTION_ARGS)
{
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	List *tables = NIL;
	ScanKeyData key;
	ListCell *cell;

	ScanKeyInit(&key, Anum_pg_trigger_tgfoid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(extension_function("tracking_trigger", InvalidOid)));
	SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, NULL, 1, &key);

	for (HeapTuple tuple; (tuple = systable_getnext(scan)) != NULL;)
		tables = lappend_oid(tables, ((Form_pg_trigger) GETSTRUCT(tuple))->tgrelid);
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	list_sort(tables, list_oid_cmp);
	list_deduplicate_oid(tables);
	foreach (cell, tables)
		convert_old_triggers(lfirst_oid(cell));
	PG_RETURN_VOID();
}

/*
 * This server shares no copy before the update, but a standby that still has an earlier release
 * does, and it learns of a write only from a token in the log of 0.1.0.
 */
void
note_write_before_update(Oid schema, Oid relid)
{
	/* A partition that is added to a tracked table gets its triggers. */
	if (get_rel_relkind(relid) == RELKIND_FOREIGN_TABLE)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("foreign partition \"%s\" has tracking triggers", get_rel_name(relid)),
				errdetail("They make its writes go row by row, and postgres_fdw can then change "
						  "the wrong rows of a remote table that has partitions."),
				errhint("Run ALTER EXTENSION gpugraph UPDATE, which replaces them."));

	Relation log = try_table_open(get_relname_relid("changes", schema), RowExclusiveLock);
	Datum values[] = {ObjectIdGetDatum(relid), UInt64GetDatum(random_token())};
	bool nulls[lengthof(values)] = {0};

	if (log == NULL)
		return;
	CatalogTupleInsert(log, heap_form_tuple(RelationGetDescr(log), values, nulls));
	table_close(log, NoLock);
}

/*
 * The catalog of 0.1.0 names these two. Writes call the first until the update, and pg_upgrade
 * checks that both exist.
 */

Datum
gpugraph_note_change_support(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(NULL);
}

Datum
gpugraph_noted_change_subscripts(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(NULL);
}
