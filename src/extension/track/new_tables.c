/*
 * The event trigger that keeps a tracked table tracked: it gives triggers to each table that
 * becomes a partition or child of one, and converts the triggers that a dump of 0.1.0 creates.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "commands/event_trigger.h"
#include "executor/spi.h"
#include "settings.h"
#include "track/old_triggers.h"
#include "track/triggers.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

PG_FUNCTION_INFO_V1(gpugraph_track_new_partitions);

/*
 * Other commands on a partition must add no triggers, since a restore may be about to add its own.
 */
static bool
may_add_child(const Node *command)
{
	ListCell *cell;

	if (IsA(command, CreateStmt))
		return ((const CreateStmt *) command)->inhRelations != NIL;
	if (IsA(command, AlterTableStmt))
		foreach (cell, ((const AlterTableStmt *) command)->cmds)
			if (lfirst_node(AlterTableCmd, cell)->subtype == AT_AttachPartition ||
				lfirst_node(AlterTableCmd, cell)->subtype == AT_AddInherit)
				return true;
	return IsA(command, CreateSchemaStmt);
}

static bool
may_create_old_trigger(const Node *command)
{
	const Node *condition =
		IsA(command, CreateTrigStmt) ? ((const CreateTrigStmt *) command)->whenClause : NULL;

	return condition != NULL && IsA(condition, FuncCall) &&
		   strcmp(strVal(llast(((const FuncCall *) condition)->funcname)), "note_change") == 0;
}

/* The query gives one OID in each row. */
static List *
oids_from(const char *sql)
{
	MemoryContext caller = CurrentMemoryContext;
	List *oids = NIL;
	bool is_null;

	SPI_connect();
	if (SPI_execute(sql, false, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not run %s", sql);
	MemoryContextSwitchTo(caller);
	for (uint64 i = 0; i < SPI_processed; i++)
		oids = lappend_oid(oids, DatumGetObjectId(SPI_getbinval(
									 SPI_tuptable->vals[i], SPI_tuptable->tupdesc, 1, &is_null)));
	SPI_finish();
	return oids;
}

static bool
is_tracked(Oid relid)
{
	List *triggers = tracking_triggers(relid, NULL);

	return best_trigger(triggers, MARKS_PARENT) != NULL ||
		   best_trigger(triggers, TRACKS_NEW_ROWS) != NULL;
}

/* Adds the child of each link that this transaction made, if its parent is tracked. */
static List *
add_new_children(List *children, Oid index, AttrNumber column, Oid relid)
{
	Relation catalog = table_open(InheritsRelationId, AccessShareLock);
	ScanKeyData key;

	ScanKeyInit(&key, column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));
	SysScanDesc scan = systable_beginscan(catalog, index, true, NULL, 1, &key);

	for (HeapTuple tuple; (tuple = systable_getnext(scan)) != NULL;)
	{
		Form_pg_inherits link = (Form_pg_inherits) GETSTRUCT(tuple);

		if (TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(tuple->t_data)) &&
			!is_tracked(link->inhrelid) && is_tracked(link->inhparent))
			children = lappend_oid(children, link->inhrelid);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return children;
}

/* ATTACH PARTITION reports the parent, and the other commands the child. */
static void
track_new_links(Oid relid)
{
	List *children =
		add_new_children(NIL, InheritsRelidSeqnoIndexId, Anum_pg_inherits_inhrelid, relid);
	ListCell *child, *table;

	foreach (child,
			 add_new_children(children, InheritsParentIndexId, Anum_pg_inherits_inhparent, relid))
		foreach (table, find_all_inheritors(lfirst_oid(child), AccessShareLock, NULL))
			track_table(lfirst_oid(table));
}

Datum
gpugraph_track_new_partitions(PG_FUNCTION_ARGS)
{
	ListCell *cell;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		elog(ERROR, "gpugraph.track_new_partitions must be called as an event trigger");

	const Node *command = ((EventTriggerData *) fcinfo->context)->parsetree;

	/* While the schema has another name no call works, but the database's own commands must. */
	if (get_func_namespace(fcinfo->flinfo->fn_oid) != get_namespace_oid(EXTENSION_NAME, true))
		PG_RETURN_VOID();
	if (may_create_old_trigger(command))
		foreach (cell, oids_from("SELECT tgrelid FROM pg_event_trigger_ddl_commands(), pg_trigger "
								 "WHERE classid = 'pg_trigger'::regclass AND oid = objid"))
			convert_old_triggers(lfirst_oid(cell));
	else if (may_add_child(command))
		foreach (cell, oids_from("SELECT objid FROM pg_event_trigger_ddl_commands() "
								 "WHERE classid = 'pg_class'::regclass"))
			track_new_links(lfirst_oid(cell));
	PG_RETURN_VOID();
}
