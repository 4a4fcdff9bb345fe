/*
 * Creating the tracking triggers, and recognizing them in the catalog.
 *
 * Row triggers go on the tables that hold rows, never on a partitioned one: PostgreSQL would copy
 * them to a foreign partition, and any row trigger changes how postgres_fdw writes.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog.h"
#include "catalog/catalog.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "compat.h"
#include "executor/spi.h"
#include "settings.h"
#include "storage/lmgr.h"
#include "track/row_log.h"
#include "track/triggers.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

static const struct
{
	const char *row;
	const char *function;
	int16 type;
	const char *events;
} definitions[] = {
	[TRACKS_NEW_ROWS] = {"new", "note_row", TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE,
						 "INSERT OR UPDATE"},
	[TRACKS_OLD_ROWS] = {"old", "note_row", TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE,
						 "UPDATE OR DELETE"},
	[UNCONVERTED_NEW_ROWS] = {"new", "note_change", TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE},
	[UNCONVERTED_OLD_ROWS] = {"old", "note_change", TRIGGER_TYPE_DELETE},
	[MARKS_PARENT] = {"parent"},
};

/* Whether it is that role's function of the row's tableoid and, for note_row, its ctid. */
static bool
is_condition_of(const FuncExpr *call, TriggerRole role)
{
	static const AttrNumber columns[] = {TableOidAttributeNumber, SelfItemPointerAttributeNumber};
	static const Oid types[] = {OIDOID, TIDOID};
	int count = role <= TRACKS_OLD_ROWS ? 2 : 1;
	int row = strcmp(definitions[role].row, "new") == 0 ? PRS2_NEW_VARNO : PRS2_OLD_VARNO;

	if (!IsA(call, FuncExpr) ||
		call->funcid != GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid,
										CStringGetDatum(definitions[role].function),
										PointerGetDatum(buildoidvector(types, count)),
										ObjectIdGetDatum(extension_schema())))
		return false;
	for (int i = 0; i < count; i++)
	{
		const Var *argument = list_nth(call->args, i);

		if (!IsA(argument, Var) || argument->varattno != columns[i] || argument->varno != row)
			return false;
	}
	return true;
}

/* The whole definition counts: a look-alike that missed some writes would make answers stale. */
static TriggerRole
role_of(HeapTuple tuple, TupleDesc descriptor)
{
	Form_pg_trigger trigger = (Form_pg_trigger) GETSTRUCT(tuple);
	bool has_no_condition;
	Datum condition = heap_getattr(tuple, Anum_pg_trigger_tgqual, descriptor, &has_no_condition);

	if (trigger->tgtype == TRIGGER_TYPE_TRUNCATE)
		return MARKS_PARENT;
	if (has_no_condition || trigger->tgattr.dim1 != 0)
		return TRACKS_NOTHING;

	FuncExpr *call = stringToNode(TextDatumGetCString(condition));

	for (TriggerRole role = 0; role < MARKS_PARENT; role++)
		if (trigger->tgtype == (TRIGGER_TYPE_ROW | definitions[role].type) &&
			is_condition_of(call, role))
			return role;
	return TRACKS_NOTHING;
}

List *
tracking_triggers(Oid relid, Snapshot snapshot)
{
	Oid function = extension_function("tracking_trigger", InvalidOid);
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	List *found = NIL;
	ScanKeyData key;

	ScanKeyInit(&key, Anum_pg_trigger_tgrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	SysScanDesc scan =
		systable_beginscan(catalog, TriggerRelidNameIndexId, true, snapshot, 1, &key);

	for (HeapTuple tuple; (tuple = systable_getnext(scan)) != NULL;)
	{
		Form_pg_trigger row = (Form_pg_trigger) GETSTRUCT(tuple);

		if (row->tgfoid != function)
			continue;

		TrackingTrigger *trigger = palloc(sizeof(TrackingTrigger));

		*trigger = (TrackingTrigger){.oid = row->oid,
									 .address = tuple->t_self,
									 .xmin = HeapTupleHeaderGetRawXmin(tuple->t_data),
									 .name = pstrdup(NameStr(row->tgname)),
									 .role = role_of(tuple, RelationGetDescr(catalog)),
									 .fires = row->tgenabled,
									 .is_inherited = OidIsValid(row->tgparentid)};
		found = lappend(found, trigger);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}

const TrackingTrigger *
best_trigger(List *triggers, TriggerRole role)
{
	const TrackingTrigger *best = NULL;
	ListCell *cell;

	foreach (cell, triggers)
	{
		const TrackingTrigger *trigger = lfirst(cell);

		if (trigger->role == role && (best == NULL || best->fires != TRIGGER_FIRES_ALWAYS))
			best = trigger;
	}
	return best;
}

static void
run_command(const char *sql)
{
	SPI_connect();
	if (SPI_execute(sql, false, 0) != SPI_OK_UTILITY)
		elog(ERROR, "could not run %s", sql);
	SPI_finish();
}

/* ALTER TABLE would refuse a table that has an open cursor or deferred checks, and a chunk. */
static void
set_firing(Oid relid, const char *name, char fires)
{
	Relation table = table_open(relid, ShareRowExclusiveLock);

	set_trigger_firing(table, name, fires);
	table_close(table, NoLock);
	CommandCounterIncrement();
}

void
create_trigger(Oid relid, TriggerRole role, const char *name, char fires)
{
	const char *row = definitions[role].row;
	const char *table = qualified_name(relid);

	run_command(psprintf(
		"CREATE TRIGGER %s AFTER %s EXECUTE FUNCTION gpugraph.tracking_trigger()",
		quote_identifier(name),
		role == MARKS_PARENT
			? psprintf("TRUNCATE ON %s WHEN (false)", table)
			: psprintf("%s ON %s FOR EACH ROW WHEN (gpugraph.note_row(%s.tableoid, %s.ctid))",
					   definitions[role].events, table, row, row)));
	if (role != MARKS_PARENT)
		set_firing(relid, name, fires);
}

void
drop_trigger(Oid relid, const TrackingTrigger *trigger)
{
	run_command(
		psprintf("DROP TRIGGER %s ON %s", quote_identifier(trigger->name), qualified_name(relid)));
}

static void
ensure_trigger(Oid relid, TriggerRole role)
{
	const TrackingTrigger *trigger = best_trigger(tracking_triggers(relid, NULL), role);

	if (trigger != NULL && (trigger->fires == TRIGGER_FIRES_ALWAYS || role == MARKS_PARENT))
		return;

	/* Another session may be doing the same, so look again under the lock. */
	require_owner(relid);
	LockRelationOid(relid, ShareRowExclusiveLock);
	trigger = best_trigger(tracking_triggers(relid, NULL), role);

	/* A random name cannot clash with those of a table that is attached or restored later. */
	if (trigger == NULL)
		create_trigger(relid, role,
					   psprintf("gpugraph_%s_%016llx", definitions[role].row,
								(unsigned long long) random_token()),
					   TRIGGER_FIRES_ALWAYS);
	else if (role != MARKS_PARENT)
		set_firing(relid, trigger->name, TRIGGER_FIRES_ALWAYS);
}

void
track_table(Oid relid)
{
	/* Triggers would only slow the writers of a table that cannot stay resident. */
	if (get_rel_persistence(relid) == RELPERSISTENCE_TEMP || IsCatalogRelationOid(relid))
		return;
	if (get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE)
		ensure_trigger(relid, MARKS_PARENT);
	else if (get_rel_relkind(relid) == RELKIND_RELATION)
	{
		ensure_trigger(relid, TRACKS_NEW_ROWS);
		ensure_trigger(relid, TRACKS_OLD_ROWS);
	}
}

/* Nobody else has seen the table yet, so this waits for no lock. */
void
adopt_copied_triggers(Relation table)
{
	ListCell *cell;

	if (table->rd_createSubid == InvalidSubTransactionId || !has_superclass(table->rd_id) ||
		!OidIsValid(get_namespace_oid(EXTENSION_NAME, true)))
		return;
	PushActiveSnapshot(GetTransactionSnapshot());
	CommandCounterIncrement();
	foreach (cell, tracking_triggers(table->rd_id, NULL))
	{
		const TrackingTrigger *trigger = lfirst(cell);

		if (trigger->role <= TRACKS_OLD_ROWS && trigger->fires == TRIGGER_FIRES_ON_ORIGIN)
			set_firing(table->rd_id, trigger->name, TRIGGER_FIRES_ALWAYS);
	}
	PopActiveSnapshot();
}
