/* Comparing the catalog rows of constraints with the snapshot. See constraints.h. */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog.h"
#include "catalog/partition.h"
#include "catalog/pg_attribute.h"
#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_index.h"
#include "compat.h"
#include "joins/constraints.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

/* This transaction's own writes may be hidden, so its constraints count as newer too. */
static bool
is_newer(HeapTuple row)
{
	TransactionId xmin = HeapTupleHeaderGetXmin(row->t_data);

	return TransactionIdIsCurrentTransactionId(xmin) ||
		   XidInMVCCSnapshot(xmin, GetActiveSnapshot());
}

static bool
has_newer_unique_index(Relation table)
{
	bool found = false;
	ListCell *cell;

	foreach (cell, RelationGetIndexList(table))
	{
		HeapTuple row = SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(lfirst_oid(cell)));

		found |= row != NULL && ((Form_pg_index) GETSTRUCT(row))->indisunique && is_newer(row);
	}
	return found;
}

static bool
has_newer_not_null(Relation table)
{
	bool found = false;

	for (AttrNumber number = 1; number <= RelationGetNumberOfAttributes(table); number++)
	{
		HeapTuple row = TupleDescAttr(RelationGetDescr(table), number - 1)->attnotnull
							? SearchSysCacheCopyAttNum(RelationGetRelid(table), number)
							: NULL;

		found |= row != NULL && is_newer(row);
	}
	return found;
}

/* Validating a NOT NULL that was added as NOT VALID changes only its row in pg_constraint. */
static bool
has_newer_row_constraint(Relation table)
{
	const TupleConstr *constraints = RelationGetDescr(table)->constr;

	if (constraints == NULL ||
		(constraints->num_check == 0 && !(NOT_NULL_HAS_CONSTRAINT && constraints->has_not_null)))
		return false;

	Relation catalog = table_open(ConstraintRelationId, AccessShareLock);
	ScanKeyData key;
	bool found = false;

	ScanKeyInit(&key, Anum_pg_constraint_conrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(RelationGetRelid(table)));

	SysScanDesc scan =
		systable_beginscan(catalog, ConstraintRelidTypidNameIndexId, true, NULL, 1, &key);

	for (HeapTuple row; (row = systable_getnext(scan)) != NULL;)
	{
		char kind = ((Form_pg_constraint) GETSTRUCT(row))->contype;

		found |= (kind == CONSTRAINT_CHECK || is_not_null_constraint(kind)) && is_newer(row);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}

/* A partition's bounds are in its pg_class row. */
static bool
may_have_newer_bounds(Oid relid)
{
	HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));

	return row != NULL && ((Form_pg_class) GETSTRUCT(row))->relispartition && is_newer(row);
}

/*
 * The bounds of these tables apply to the leaves too. The plan lists all that lie between a leaf
 * and the table that the query names, which spares a search of pg_inherits for each leaf.
 */
static List *
ancestors_of_leaves(const Source *source)
{
	List *ancestors = NIL;
	ListCell *cell;

	foreach (cell, source->plan->rtable)
		if (lfirst_node(RangeTblEntry, cell)->relkind == RELKIND_PARTITIONED_TABLE)
			ancestors = lappend_oid(ancestors, lfirst_node(RangeTblEntry, cell)->relid);
	foreach (cell, relations_in_query(source->query))
		if (get_rel_relispartition(lfirst_oid(cell)))
			ancestors = list_concat(ancestors, get_partition_ancestors(lfirst_oid(cell)));
	return ancestors;
}

static const char *
doubt_about(Oid relid)
{
	return psprintf("a constraint of \"%s\" may be newer than the snapshot", get_rel_name(relid));
}

const char *
why_constraints_may_not_hold(const Source *source)
{
	ListCell *cell;

	foreach (cell, source->leaves)
	{
		Relation table = table_open(lfirst_oid(cell), NoLock);
		bool is_in_doubt = has_newer_unique_index(table) || has_newer_not_null(table) ||
						   has_newer_row_constraint(table) || may_have_newer_bounds(table->rd_id);

		table_close(table, NoLock);
		if (is_in_doubt)
			return doubt_about(lfirst_oid(cell));
	}
	foreach (cell, ancestors_of_leaves(source))
		if (may_have_newer_bounds(lfirst_oid(cell)))
			return doubt_about(lfirst_oid(cell));
	return NULL;
}
