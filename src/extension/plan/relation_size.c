/*
 * A relation's size comes from the first of these that has one: a resident copy, even an outdated
 * one; the planner's estimates for queries on the relation; its row in pg_class.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "attempt.h"
#include "catalog.h"
#include "client/copies.h"
#include "compat.h"
#include "key_types.h"
#include "miscadmin.h"
#include "plan/relation_size.h"
#include "plan/relation_tree.h"
#include "tcop/tcopprot.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/selfuncs.h"
#include "utils/syscache.h"

#define USUAL_ROWS 10000
#define USUAL_ROWS_PER_NODE 10
/* Planning a view over a call estimates that call's relation too, and a view may read itself. */
#define MAX_DEPTH 2

static int depth;

static bool
size_of_copy_on(Device device, Oid relid, RelationSize *size)
{
	Lease *lease = lease_if_running(device);
	ListCell *cell;

	if (lease == NULL)
		return false;

	List *copies = list_plain_copies(lease, relid);

	lease_end(lease);
	foreach (cell, copies)
	{
		const CopyInfo *copy = lfirst(cell);

		if (may_read_whole(relid, GetUserId(), copy->label.definition))
		{
			*size = (RelationSize){(double) copy->rows, (double) copy->nodes};
			return true;
		}
	}
	return false;
}

static bool
size_of_copy(Oid relid, RelationSize *size)
{
	for (Device device = 0; device < DEVICE_COUNT; device++)
		if ((setting_device == DEVICE_AUTO || setting_device == device) &&
			size_of_copy_on(device, relid, size))
			return true;
	return false;
}

static double
planned_rows(const char *select_list, Oid relid)
{
	char *sql = psprintf("SELECT %s FROM %s", select_list, qualified_name(relid));
	List *queries =
		pg_analyze_and_rewrite_fixedparams(linitial(pg_parse_query(sql)), sql, NULL, 0, NULL);

	return run_planner(linitial(queries), sql, 0, NULL)->planTree->plan_rows;
}

/* Returns 0 if there is no such column of keys, or the column has no statistics. */
static double
distinct_keys(Oid relid, const char *name)
{
	AttrNumber column = get_attnum(relid, name);

	if (column <= 0 || key_type_of_column(get_atttype(relid, column)) == NULL)
		return 0;

	double distinct = planned_rows(psprintf("DISTINCT %s", name), relid);

	return distinct != DEFAULT_NUM_DISTINCT ? distinct : 0;
}

/* A graph's nodes are counted at whichever end has more distinct keys. Returns 0 if unknown. */
static double
planned_nodes(Oid relid)
{
	static const char *const names[][2] = {
		{"src", "dst"}, {"source", "target"}, {"key"}, {"node"}, {"id"}};

	for (size_t i = 0; i < lengthof(names); i++)
		if (get_attnum(relid, names[i][0]) != InvalidAttrNumber)
		{
			double first = distinct_keys(relid, names[i][0]);
			double second = names[i][1] != NULL ? distinct_keys(relid, names[i][1]) : 0;

			return Max(first, second);
		}
	return 0;
}

/* Planning for a foreign table may ask its server. */
static bool
can_plan_at_once(List *relations)
{
	ListCell *cell;

	foreach (cell, relations)
		if (((Relation) lfirst(cell))->rd_rel->relkind == RELKIND_FOREIGN_TABLE)
			return false;
	return relations != NIL;
}

typedef struct Sizing
{
	Oid relid;
	RelationSize size;
} Sizing;

static void
plan_for_size(void *argument)
{
	Sizing *sizing = argument;

	sizing->size = (RelationSize){planned_rows("", sizing->relid), planned_nodes(sizing->relid)};
}

/*
 * The queries are planned as the caller, under its policies, so they tell it nothing that EXPLAIN
 * would not. Planning evaluates settings, which the statement may be about to set, so it can fail.
 */
static bool
planned_size(Oid relid, RelationSize *size)
{
	char kind = get_rel_relkind(relid);

	if (depth == MAX_DEPTH || !(kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE ||
								kind == RELKIND_VIEW || kind == RELKIND_MATVIEW))
		return false;

	List *relations = try_open_tree(relid);
	bool can_plan = can_plan_at_once(relations);

	close_tree(relations);
	if (!can_plan || !may_select(relid, GetUserId()))
		return false;

	Sizing sizing = {relid};
	volatile bool is_planned = false;

	depth++;
	PG_TRY();
	{
		is_planned = attempt(plan_for_size, &sizing);
	}
	PG_FINALLY();
	{
		depth--;
	}
	PG_END_TRY();
	if (is_planned)
		*size = sizing.size;
	return is_planned;
}

static double
rows_in_catalog(Oid relid)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));

	if (row == NULL)
		return USUAL_ROWS;

	double rows = ((Form_pg_class) GETSTRUCT(row))->reltuples;

	ReleaseSysCache(row);
	return rows >= 0 ? rows : USUAL_ROWS;
}

RelationSize
relation_size(Oid relid)
{
	RelationSize size = {USUAL_ROWS};
	bool is_missing = false;

	if (OidIsValid(relid) &&
		pg_class_aclcheck_ext(relid, GetUserId(), ACL_SELECT, &is_missing) == ACLCHECK_OK &&
		!size_of_copy(relid, &size) && !planned_size(relid, &size))
		size.rows = rows_in_catalog(relid);
	if (size.nodes == 0)
		size.nodes = size.rows / USUAL_ROWS_PER_NODE;
	return (RelationSize){Max(size.rows, 1), Max(size.nodes, 1)};
}
