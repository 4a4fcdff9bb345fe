/*
 * A column is logged if it has one of the names that inputs use, if a policy uses it, or if it goes
 * into such a column of a view or decides which rows that view has. The same holds through views
 * above views, and through the table's parents. All of that is in the catalogs, so it needs no
 * upkeep when columns are renamed or views are created.
 *
 * To a pattern, each other column of a relation with keys is a property. A second pass, which takes
 * all the columns of such relations as wanted, finds the table's columns behind those.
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
#include "columns/columns.h"
#include "miscadmin.h"
#include "source/view_columns.h"
#include "track/logged_columns.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

/* So that a very wide table costs its writers little more than a narrow one. */
#define MOST_PROPERTIES 24

/* Of a table, a parent or a view. A parent's entry serves all of its partitions. */
typedef struct WantedColumns
{
	Oid relid;
	uint32 with_properties; /* part of the key */
	Bitmapset *numbers;
} WantedColumns;

static HTAB *cache;
static MemoryContext cache_memory;
static bool cache_is_outdated = true;

/*
 * Relations that are not in the cache, and have changed since it was last used. A policy may use
 * other tables' columns, but a new policy invalidates only its own table.
 */
static Oid other_changes[256];
static int other_change_count;

static Bitmapset *wanted_columns(Oid relid, bool with_properties);

/* Copies of the catalog's rows that the keys select. */
static List *
catalog_rows(Oid catalog_id, Oid index, ScanKey keys, int key_count)
{
	Relation catalog = table_open(catalog_id, AccessShareLock);
	SysScanDesc scan = systable_beginscan(catalog, index, true, NULL, key_count, keys);
	List *rows = NIL;

	for (HeapTuple tuple; (tuple = systable_getnext(scan)) != NULL;)
		rows = lappend(rows, heap_copytuple(tuple));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return rows;
}

static List *
rows_with_oid(Oid catalog_id, Oid index, AttrNumber column, Oid value)
{
	ScanKeyData key;

	ScanKeyInit(&key, column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(value));
	return catalog_rows(catalog_id, index, &key, 1);
}

static List *
dependencies_on_columns(Oid relid)
{
	ScanKeyData keys[3];

	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(RelationRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	ScanKeyInit(&keys[2], Anum_pg_depend_refobjsubid, BTGreaterStrategyNumber, F_INT4GT,
				Int32GetDatum(0));
	return catalog_rows(DependRelationId, DependReferenceIndexId, keys, lengthof(keys));
}

/* Any table may be an input. A view may if its columns have the right names. */
static Bitmapset *
input_columns(Oid relid, bool with_properties)
{
	Bitmapset *numbers = NULL;
	List *names = NIL;

	for (char *name;
		 (name = get_attname(relid, (AttrNumber) (list_length(names) + 1), true)) != NULL;)
	{
		names = lappend(names, name);
		if (is_input_column_name(name))
			numbers = bms_add_member(numbers, list_length(names));
	}
	if (with_properties && names_an_input(names))
		return bms_add_range(numbers, 1, list_length(names));
	return get_rel_relkind(relid) != RELKIND_VIEW || names_an_input(names) ? numbers : NULL;
}

/* Nothing, unless the rule is a view's and something of that view is wanted. */
static Bitmapset *
columns_for_rule(Oid rule, Oid relid, bool with_properties)
{
	List *rows = rows_with_oid(RewriteRelationId, RewriteOidIndexId, Anum_pg_rewrite_oid, rule);
	Form_pg_rewrite form =
		rows != NIL ? (Form_pg_rewrite) GETSTRUCT((HeapTuple) linitial(rows)) : NULL;

	if (form == NULL || form->ev_type != '0' + CMD_SELECT ||
		get_rel_relkind(form->ev_class) != RELKIND_VIEW)
		return NULL;

	Bitmapset *outputs = wanted_columns(form->ev_class, with_properties);
	bool is_null;

	if (outputs == NULL)
		return NULL;

	Datum actions =
		SysCacheGetAttr(RULERELNAME, linitial(rows), Anum_pg_rewrite_ev_action, &is_null);

	return columns_behind_outputs(linitial(stringToNode(TextDatumGetCString(actions))), outputs,
								  relid);
}

/* A virtual column is not stored, so the columns that it is made from are wanted in its place. */
static Bitmapset *
columns_for_dependents(Oid relid, bool with_properties)
{
	Bitmapset *numbers = NULL;
	List *rules = NIL;
	ListCell *cell;

	foreach (cell, dependencies_on_columns(relid))
	{
		Form_pg_depend dependency = (Form_pg_depend) GETSTRUCT((HeapTuple) lfirst(cell));

		if (dependency->classid == RewriteRelationId)
			rules = lappend_oid(rules, dependency->objid);
		else if (dependency->classid == PolicyRelationId ||
				 (dependency->classid == AttrDefaultRelationId &&
				  dependency->deptype == DEPENDENCY_NORMAL))
			numbers = bms_add_member(numbers, dependency->refobjsubid);
	}
	list_sort(rules, list_oid_cmp);
	list_deduplicate_oid(rules);
	foreach (cell, rules)
		numbers =
			bms_add_members(numbers, columns_for_rule(lfirst_oid(cell), relid, with_properties));
	return numbers;
}

/* A parent's columns match the child's by name. */
static Bitmapset *
columns_for_parents(Oid relid, bool with_properties)
{
	Bitmapset *numbers = NULL;
	ListCell *cell;

	foreach (cell, rows_with_oid(InheritsRelationId, InheritsRelidSeqnoIndexId,
								 Anum_pg_inherits_inhrelid, relid))
	{
		Oid parent = ((Form_pg_inherits) GETSTRUCT((HeapTuple) lfirst(cell)))->inhparent;
		Bitmapset *wanted = wanted_columns(parent, with_properties);

		for (int number = 0; (number = bms_next_member(wanted, number)) > 0;)
		{
			char *name = get_attname(parent, (AttrNumber) number, true);
			int own_number = name != NULL ? get_attnum(relid, name) : 0;

			if (own_number > 0)
				numbers = bms_add_member(numbers, own_number);
		}
	}
	return numbers;
}

/* The entry is made first, and empty, because views can refer to each other. */
static Bitmapset *
wanted_columns(Oid relid, bool with_properties)
{
	bool is_known;
	WantedColumns *entry =
		hash_search(cache, &(WantedColumns){relid, with_properties}, HASH_ENTER, &is_known);

	if (is_known)
		return entry->numbers;
	entry->numbers = NULL;
	check_stack_depth();

	Bitmapset *numbers = bms_join(input_columns(relid, with_properties),
								  columns_for_dependents(relid, with_properties));

	numbers = bms_join(numbers, columns_for_parents(relid, with_properties));

	MemoryContext caller = MemoryContextSwitchTo(cache_memory);

	entry->numbers = bms_copy(numbers);
	MemoryContextSwitchTo(caller);
	return entry->numbers;
}

static bool
is_cached(Oid relid)
{
	return hash_search(cache, &(WantedColumns){relid, false}, HASH_FIND, NULL) != NULL ||
		   hash_search(cache, &(WantedColumns){relid, true}, HASH_FIND, NULL) != NULL;
}

static void
forget_if_used(Datum argument, Oid relid)
{
	cache_is_outdated = cache_is_outdated || !OidIsValid(relid) ||
						other_change_count == lengthof(other_changes) || is_cached(relid);
	if (!cache_is_outdated)
		other_changes[other_change_count++] = relid;
}

/* The callback itself may not read the catalogs. */
static void
forget_for_policies(void)
{
	while (other_change_count > 0 && !cache_is_outdated)
	{
		HeapTuple row =
			SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(other_changes[--other_change_count]));

		cache_is_outdated |= row != NULL && ((Form_pg_class) GETSTRUCT(row))->relrowsecurity;
	}
	other_change_count = 0;
}

/* A new view does not invalidate the relations under it, but it does add a rule. */
static void
forget_for_rule(Datum argument, int catalog, uint32 hash)
{
	cache_is_outdated = true;
}

static void
empty_cache(void)
{
	if (cache_memory == NULL)
	{
		cache_memory = AllocSetContextCreate(CacheMemoryContext, "gpugraph logged columns",
											 ALLOCSET_SMALL_SIZES);
		CacheRegisterRelcacheCallback(forget_if_used, 0);
		CacheRegisterSyscacheCallback(RULERELNAME, forget_for_rule, 0);
	}
	MemoryContextReset(cache_memory);
	cache = hash_create("gpugraph logged columns", 8,
						&(HASHCTL){.keysize = offsetof(WantedColumns, numbers),
								   .entrysize = sizeof(WantedColumns),
								   .hcxt = cache_memory},
						HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	cache_is_outdated = false;
}

Bitmapset *
logged_columns(Relation table, Bitmapset **properties)
{
	/* An error, such as a cancel, can leave entries that were never filled. */
	static bool is_filling;

	cache_is_outdated |= is_filling;
	is_filling = true;
	forget_for_policies();
	if (cache_is_outdated)
		empty_cache();

	Bitmapset *numbers = wanted_columns(RelationGetRelid(table), false);
	Bitmapset *all = wanted_columns(RelationGetRelid(table), true);

	is_filling = false;
	*properties = NULL;
	for (int number = 0, count = 0;
		 count < MOST_PROPERTIES && (number = bms_next_member(all, number)) > 0;)
		if (!bms_is_member(number, numbers) &&
			!TupleDescAttr(RelationGetDescr(table), number - 1)->attisdropped)
		{
			*properties = bms_add_member(*properties, number);
			count++;
		}
	return bms_union(numbers, *properties);
}
