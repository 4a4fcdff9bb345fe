/* gpugraph.track and gpugraph.untrack. */
#include "postgres.h"

#include "access/relation.h"
#include "catalog.h"
#include "catalog/partition.h"
#include "client/copies.h"
#include "fmgr.h"
#include "track/prospects.h"
#include "track/triggers.h"
#include "utils/lsyscache.h"

PG_FUNCTION_INFO_V1(gpugraph_track);
PG_FUNCTION_INFO_V1(gpugraph_untrack);

static List *
owned_relation_tables(Oid relid)
{
	require_owner(relid);
	relation_close(open_readable(relid), NoLock);
	return tables_under(relid);
}

Datum
gpugraph_track(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);
	List *tables = owned_relation_tables(relid);
	ListCell *cell;

	require_updated_extension();
	foreach (cell, tables)
		track_table(lfirst_oid(cell));
	warn_if_never_resident(relid, tables);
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
		/* This call untracks parents first, so it does not cover a parent that has triggers. */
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
