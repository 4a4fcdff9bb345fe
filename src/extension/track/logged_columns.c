/*
 * A column is logged if it has one of the names that inputs use, or if a policy or a view that may
 * be an input uses it, on the table or on a parent. All of that is in the catalogs, so it needs no
 * upkeep when columns are renamed or views are created.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_policy.h"
#include "catalog/pg_rewrite.h"
#include "miscadmin.h"
#include "track/logged_columns.h"
#include "utils/fmgroids.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

/* Every input has one of the first, unless its keys are `id`. */
static const char *const telling_names[] = {"src",	 "source",	 "key",	 "node", "idx",
											"value", "features", "time", NULL};
static const char *const other_names[] = {"dst",  "target",		  "weight", "id",
										  "cost", "reverse_cost", "gid",	NULL};

typedef struct Known
{
	Oid relid;
	Bitmapset *columns;
} Known;

/* Emptied after any change to any relation, since a new view does not invalidate its tables. */
static HTAB *known;
static MemoryContext known_memory;
static bool known_is_outdated = true;

static bool
is_among(const char *name, const char *const *names)
{
	while (*names != NULL && pg_strcasecmp(*names, name) != 0)
		names++;
	return *names != NULL;
}

/* Copies of the catalog's rows whose leading index columns have these values; `second` may be 0. */
static List *
catalog_rows(Oid catalog_id, Oid index, AttrNumber column, Oid first, Oid second)
{
	Relation catalog = table_open(catalog_id, AccessShareLock);
	ScanKeyData keys[2];
	List *rows = NIL;

	ScanKeyInit(&keys[0], column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(first));
	ScanKeyInit(&keys[1], (AttrNumber) (column + 1), BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(second));
	SysScanDesc scan =
		systable_beginscan(catalog, index, true, NULL, OidIsValid(second) ? 2 : 1, keys);

	for (HeapTuple tuple; (tuple = systable_getnext(scan)) != NULL;)
		rows = lappend(rows, GETSTRUCT(heap_copytuple(tuple)));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return rows;
}

static List *
dependencies_on(Oid relid)
{
	return catalog_rows(DependRelationId, DependReferenceIndexId, Anum_pg_depend_refclassid,
						RelationRelationId, relid);
}

/* InvalidOid if the dependent is not a view's rule. */
static Oid
dependent_view(Form_pg_depend dependency)
{
	List *rules = dependency->classid == RewriteRelationId
					  ? catalog_rows(RewriteRelationId, RewriteOidIndexId, Anum_pg_rewrite_oid,
									 dependency->objid, InvalidOid)
					  : NIL;
	Oid view = rules != NIL ? ((Form_pg_rewrite) linitial(rules))->ev_class : InvalidOid;

	return get_rel_relkind(view) == RELKIND_VIEW ? view : InvalidOid;
}

static bool
has_columns_of_input(Oid view)
{
	AttrNumber count = 0;

	for (const char *name; (name = get_attname(view, count + 1, true)) != NULL; count++)
		if (is_among(name, telling_names))
			return true;
	/* A map may have `id` alone. Most tables have that too, so it counts only in a narrow view. */
	return count <= 2;
}

/*
 * Whether the view, or one above it, has the columns of an input. `ruled_out` has the views that do
 * not and those on the way here: a view is met once for each column that it uses, and views can
 * refer to each other.
 */
static bool
may_be_input(Oid view, List **ruled_out)
{
	ListCell *cell;

	check_stack_depth();
	if (!OidIsValid(view) || list_member_oid(*ruled_out, view))
		return false;
	if (has_columns_of_input(view))
		return true;
	*ruled_out = lappend_oid(*ruled_out, view);
	foreach (cell, dependencies_on(view))
		if (may_be_input(dependent_view(lfirst(cell)), ruled_out))
		{
			*ruled_out = list_delete_oid(*ruled_out, view);
			return true;
		}
	return false;
}

/* A virtual column is not stored, so those that it is made from are needed in its place. */
static bool
is_wanted_by(Form_pg_depend dependency, List **ruled_out)
{
	return dependency->classid == PolicyRelationId ||
		   (dependency->classid == AttrDefaultRelationId &&
			dependency->deptype == DEPENDENCY_NORMAL) ||
		   may_be_input(dependent_view(dependency), ruled_out);
}

/* `user` is the table or one of its parents, whose columns match the table's by name. */
static Bitmapset *
add_used_columns(Bitmapset *columns, Oid table, Oid user)
{
	List *ruled_out = NIL;
	ListCell *cell;

	check_stack_depth();
	foreach (cell, dependencies_on(user))
	{
		Form_pg_depend dependency = lfirst(cell);
		char *name = dependency->refobjsubid > 0
						 ? get_attname(user, (AttrNumber) dependency->refobjsubid, true)
						 : NULL;
		AttrNumber number = name != NULL ? get_attnum(table, name) : (AttrNumber) 0;

		if (number > 0 && !bms_is_member(number, columns) && is_wanted_by(dependency, &ruled_out))
			columns = bms_add_member(columns, number);
	}
	foreach (cell, catalog_rows(InheritsRelationId, InheritsRelidSeqnoIndexId,
								Anum_pg_inherits_inhrelid, user, InvalidOid))
		columns = add_used_columns(columns, table, ((Form_pg_inherits) lfirst(cell))->inhparent);
	return columns;
}

static Bitmapset *
find_columns(Relation table)
{
	Bitmapset *columns = add_used_columns(NULL, RelationGetRelid(table), RelationGetRelid(table));

	for (int i = 0; i < RelationGetNumberOfAttributes(table); i++)
	{
		const char *name = NameStr(TupleDescAttr(RelationGetDescr(table), i)->attname);

		if (is_among(name, telling_names) || is_among(name, other_names))
			columns = bms_add_member(columns, i + 1);
	}
	return columns;
}

static void
forget_columns(Datum argument, Oid relid)
{
	known_is_outdated = true;
}

static void
empty_known(void)
{
	if (known_memory == NULL)
	{
		known_memory = AllocSetContextCreate(CacheMemoryContext, "gpugraph logged columns",
											 ALLOCSET_SMALL_SIZES);
		CacheRegisterRelcacheCallback(forget_columns, 0);
	}
	MemoryContextReset(known_memory);
	known = hash_create(
		"gpugraph logged columns", 8,
		&(HASHCTL){.keysize = sizeof(Oid), .entrysize = sizeof(Known), .hcxt = known_memory},
		HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	known_is_outdated = false;
}

Bitmapset *
logged_columns(Relation table)
{
	if (known_is_outdated)
		empty_known();

	const Known *entry = hash_search(known, &table->rd_id, HASH_FIND, NULL);

	if (entry != NULL)
		return bms_copy(entry->columns);

	Bitmapset *columns = find_columns(table);
	MemoryContext caller = MemoryContextSwitchTo(known_memory);
	Bitmapset *kept = bms_copy(columns);

	MemoryContextSwitchTo(caller);
	((Known *) hash_search(known, &table->rd_id, HASH_ENTER, NULL))->columns = kept;
	return columns;
}
