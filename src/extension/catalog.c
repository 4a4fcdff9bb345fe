/* Looking up relations and the extension's own objects, and judging access to views. */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "catalog.h"
#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "compat.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "protocol.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rowsecurity.h"
#include "settings.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

Oid
extension_schema(void)
{
	return get_namespace_oid(EXTENSION_NAME, false);
}

static Oid
function_in_schema(Oid schema, const char *name, Oid argument_type)
{
	oidvector *types = buildoidvector(&argument_type, OidIsValid(argument_type));

	return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
						   PointerGetDatum(types), ObjectIdGetDatum(schema));
}

Oid
extension_function(const char *name, Oid argument_type)
{
	Oid function = function_in_schema(extension_schema(), name, argument_type);

	if (!OidIsValid(function))
		elog(ERROR, "function gpugraph.%s is missing", name);
	return function;
}

HeapTuple
current_extension_row(Snapshot snapshot)
{
	Relation catalog = table_open(ExtensionRelationId, AccessShareLock);
	ScanKeyData key;
	bool is_null;

	ScanKeyInit(&key, Anum_pg_extension_extname, BTEqualStrategyNumber, F_NAMEEQ,
				CStringGetDatum(EXTENSION_NAME));
	SysScanDesc scan = systable_beginscan(catalog, ExtensionNameIndexId, true, snapshot, 1, &key);
	HeapTuple row = heap_copytuple(systable_getnext(scan));
	bool is_current = row != NULL &&
					  strcmp(TextDatumGetCString(heap_getattr(row, Anum_pg_extension_extversion,
															  RelationGetDescr(catalog), &is_null)),
							 RELEASE) == 0;

	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return is_current ? row : NULL;
}

char *
qualified_name(Oid relid)
{
	return quote_qualified_identifier(get_namespace_name_or_temp(get_rel_namespace(relid)),
									  get_rel_name(relid));
}

void
report_missing_relation(Oid relid)
{
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
			errmsg("relation with OID %u does not exist", relid));
}

Relation
open_readable(Oid relid)
{
	Relation relation = try_relation_open(relid, AccessShareLock);

	if (relation == NULL)
		report_missing_relation(relid);

	char kind = relation->rd_rel->relkind;

	if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE && kind != RELKIND_VIEW &&
		kind != RELKIND_MATVIEW && kind != RELKIND_FOREIGN_TABLE)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a table or a view", RelationGetRelationName(relation)));
	return relation;
}

void
require_owner(Oid relid)
{
	char *name = get_rel_name(relid);

	if (name == NULL)
		report_missing_relation(relid);
	if (!owns_relation(relid, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, get_relkind_objtype(get_rel_relkind(relid)), name);
}

HeapTuple
class_row_in_snapshot(Relation relation)
{
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	ScanKeyData key;

	ScanKeyInit(&key, Anum_pg_class_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relation->rd_id));
	SysScanDesc scan =
		systable_beginscan(catalog, ClassOidIndexId, true, GetActiveSnapshot(), 1, &key);
	HeapTuple row = heap_copytuple(systable_getnext(scan));

	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return row;
}

bool
was_rewritten_since(Relation relation, HeapTuple class_row)
{
	return class_row != NULL &&
		   ((Form_pg_class) GETSTRUCT(class_row))->relfilenode != relation->rd_rel->relfilenode;
}

static bool
collect_relations(Node *node, void *context)
{
	List **relids = context;

	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
	{
		RangeTblEntry *entry = (RangeTblEntry *) node;

		if (entry->rtekind == RTE_RELATION)
			*relids = list_append_unique_oid(*relids, entry->relid);
		return false;
	}
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, collect_relations, context,
								 QTW_EXAMINE_RTES_BEFORE);
	return expression_tree_walker(node, collect_relations, context);
}

List *
relations_in_query(Query *query)
{
	List *relids = NIL;

	collect_relations((Node *) query, &relids);
	return relids;
}

List *
relations_in_view(Relation view)
{
	/* Before PostgreSQL 16, a view's rule names the view too. */
	return list_delete_oid(relations_in_query(get_view_query(view)), RelationGetRelid(view));
}

List *
relations_in_policies(Relation table)
{
	List *relids = NIL;
	ListCell *cell;

	foreach (cell, table->rd_rsdesc != NULL ? table->rd_rsdesc->policies : NIL)
		collect_relations((Node *) ((RowSecurityPolicy *) lfirst(cell))->qual, &relids);
	return relids;
}

typedef struct ViewWalk
{
	Oid caller; /* InvalidOid: check no privileges */
	bool allows_policies;
	uint64 hash;
	List *path; /* the views on the way here, since views can refer to each other */
} ViewWalk;

/* `role` is whoever's privileges count at this depth: the caller's, or a view owner's. */
static bool
walk_views(Oid relid, Oid role, ViewWalk *walk)
{
	bool missing = false;

	check_stack_depth();
	if (OidIsValid(walk->caller) &&
		(pg_class_aclcheck_ext(relid, role, ACL_SELECT, &missing) != ACLCHECK_OK ||
		 (!walk->allows_policies && check_enable_rls(relid, role, true) == RLS_ENABLED)))
		return false;
	if (get_rel_relkind(relid) != RELKIND_VIEW)
		return true;
	if (list_member_oid(walk->path, relid) || !ConditionalLockRelationOid(relid, AccessShareLock))
		return false;

	Relation view = try_relation_open(relid, NoLock);
	bool allowed = view != NULL;

	if (view != NULL)
	{
		Oid reader = RelationHasSecurityInvoker(view) ? walk->caller : view->rd_rel->relowner;
		List *relids = relations_in_view(view);
		char *definition = nodeToString(get_view_query(view));

		walk->hash =
			hash_bytes_extended((uint8 *) definition, (int) strlen(definition), walk->hash);
		walk->path = lappend_oid(walk->path, relid);
		for (int i = 0; allowed && i < list_length(relids); i++)
			allowed = walk_views(list_nth_oid(relids, i), reader, walk);
		walk->path = list_delete_last(walk->path);
		relation_close(view, NoLock);
	}
	UnlockRelationOid(relid, AccessShareLock);
	return allowed;
}

uint64
view_definitions_hash(Oid relid)
{
	ViewWalk walk = {0};

	walk_views(relid, InvalidOid, &walk);
	return walk.hash;
}

static bool
walk_as_caller(Oid relid, ViewWalk *walk)
{
	Oid schema = get_rel_namespace(relid);

	return OidIsValid(schema) && check_usage(schema, walk->caller) == ACLCHECK_OK &&
		   walk_views(relid, walk->caller, walk);
}

bool
may_select(Oid relid, Oid role)
{
	return walk_as_caller(relid, &(ViewWalk){.caller = role, .allows_policies = true});
}

bool
may_read_whole(Oid relid, Oid role, uint64 definitions)
{
	ViewWalk walk = {.caller = role};

	return walk_as_caller(relid, &walk) && walk.hash == definitions;
}
