/* Comparing the catalog rows of constraints with the snapshot. See constraints.h. */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_attribute.h"
#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_index.h"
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

static bool
has_newer_check(Relation table)
{
	if (table->rd_rel->relchecks == 0)
		return false;

	Relation catalog = table_open(ConstraintRelationId, AccessShareLock);
	ScanKeyData key;
	bool found = false;

	ScanKeyInit(&key, Anum_pg_constraint_conrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(RelationGetRelid(table)));

	SysScanDesc scan =
		systable_beginscan(catalog, ConstraintRelidTypidNameIndexId, true, NULL, 1, &key);

	for (HeapTuple row; (row = systable_getnext(scan)) != NULL;)
		found |=
			((Form_pg_constraint) GETSTRUCT(row))->contype == CONSTRAINT_CHECK && is_newer(row);
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}

/* A partition's bounds are in its pg_class row. */
static bool
may_have_newer_bounds(Relation table)
{
	return table->rd_rel->relispartition &&
		   is_newer(SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(RelationGetRelid(table))));
}

const char *
why_constraints_may_not_hold(List *leaves)
{
	ListCell *cell;

	foreach (cell, leaves)
	{
		Relation table = table_open(lfirst_oid(cell), NoLock);
		bool is_in_doubt = has_newer_unique_index(table) || has_newer_not_null(table) ||
						   has_newer_check(table) || may_have_newer_bounds(table);

		table_close(table, NoLock);
		if (is_in_doubt)
			return psprintf("a constraint of \"%s\" may be newer than the snapshot",
							get_rel_name(lfirst_oid(cell)));
	}
	return NULL;
}
