/*
 * Planning the custom scan. A call gets a path for each order of its rows that the query can use,
 * or one that the engine sorts and cuts, and partial paths whose processes share its rows.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "call/function.h"
#include "call/stream.h"
#include "catalog/pg_collation.h"
#include "compat.h"
#include "key_types.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"
#include "plan/result_order.h"
#include "plan/scan.h"
#include "plan/scan_parallel.h"
#include "plan/whole_rows.h"
#include "plan/with_queries.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

/* In units of cpu_tuple_cost. A row comes from columns in memory, with no tuple to take apart. */
#define ROW_COST 0.5

/* What the paths of one call have in common. A path's private list points to it. */
typedef struct Choices
{
	ScanPlan plan;
	TupleDesc columns;
	bool is_stream;
	List *engine_conditions; /* RestrictInfos */
} Choices;

static set_rel_pathlist_hook_type previous_hook;

static Var *
column_variable(Index relid, TupleDesc columns, int number)
{
	Form_pg_attribute column = TupleDescAttr(columns, number - 1);

	return makeVar((int) relid, (AttrNumber) number, column->atttypid, column->atttypmod,
				   column->attcollation, 0);
}

/*
 * The numbers of the columns that the output and these conditions use; 0 is the whole row. They
 * come in the output's order, which mostly spares the scan a projection.
 */
static List *
used_columns(const Path *path, List *conditions)
{
	List *numbers = NIL;
	ListCell *cell;

	foreach (cell, pull_var_clause((Node *) list_make2(path->pathtarget->exprs, conditions),
								   PVC_RECURSE_PLACEHOLDERS))
		if (lfirst_node(Var, cell)->varno == path->parent->relid)
			numbers = list_append_unique_int(numbers, lfirst_node(Var, cell)->varattno);
	return numbers;
}

static void
store_plan(CustomScan *scan, ScanPlan plan)
{
	scan->custom_exprs = list_make3(plan.call, plan.pushdown.values, plan.pushdown.limit);
	scan->custom_private =
		list_make5(plan.columns, plan.pushdown.conditions, plan.pushdown.sort_keys,
				   list_make2_int(plan.is_fixed, plan.has_whole_row), plan.unused_with_queries);
}

ScanPlan
scan_plan_of(const CustomScan *scan)
{
	const List *flags = lfourth(scan->custom_private);

	return (ScanPlan){.call = linitial_node(FuncExpr, scan->custom_exprs),
					  .columns = linitial(scan->custom_private),
					  .pushdown = {.conditions = lsecond(scan->custom_private),
								   .values = lsecond(scan->custom_exprs),
								   .sort_keys = lthird(scan->custom_private),
								   .limit = lthird(scan->custom_exprs)},
					  .is_fixed = linitial_int(flags),
					  .has_whole_row = lsecond_int(flags),
					  .unused_with_queries = llast(scan->custom_private)};
}

static Plan *
make_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *targets, List *clauses,
		  List *children)
{
	const Choices *choices = linitial(path->custom_private);
	CustomScan *scan = makeNode(CustomScan);
	ScanPlan plan = choices->plan;
	ListCell *cell;

	scan->scan.plan.targetlist = targets;
	scan->scan.plan.qual =
		extract_actual_clauses(list_difference_ptr(clauses, choices->engine_conditions), false);
	scan->flags = path->flags;
	scan->methods = &gpugraph_scan_methods;
	plan.columns = choices->is_stream ? NIL : used_columns(&path->path, scan->scan.plan.qual);
	plan.has_whole_row = list_member_int(plan.columns, InvalidAttrNumber);
	plan.columns = list_delete_int(plan.columns, InvalidAttrNumber);
	if (choices->is_stream || (plan.has_whole_row && !is_only_row_marked(root, rel)))
		for (int number = 1; number <= choices->columns->natts; number++)
			plan.columns = list_append_unique_int(plan.columns, number);
	store_plan(scan, plan);
	foreach (cell, plan.columns)
	{
		Var *column = column_variable(rel->relid, choices->columns, lfirst_int(cell));

		scan->custom_scan_tlist = add_to_flat_tlist(scan->custom_scan_tlist, list_make1(column));
		/* The executor never sees a stream's definition list, and EXPLAIN needs its names. */
		if (choices->is_stream)
			llast_node(TargetEntry, scan->custom_scan_tlist)->resname =
				pstrdup(NameStr(TupleDescAttr(choices->columns, lfirst_int(cell) - 1)->attname));
	}
	if (plan.has_whole_row)
		scan->custom_scan_tlist = add_to_flat_tlist(
			scan->custom_scan_tlist, list_make1(makeWholeRowVar(planner_rt_fetch(rel->relid, root),
																(int) rel->relid, 0, false)));
	return &scan->scan.plan;
}

static const CustomPathMethods path_methods = {.CustomName = EXTENSION_NAME,
											   .PlanCustomPath = make_plan};

/* A list of the column's pathkey in this collation, or NIL if the query has no use for it. */
static List *
pathkey_in(PlannerInfo *root, RelOptInfo *rel, Var *column, Oid collation)
{
	Oid less_than = lookup_type_cache(column->vartype, TYPECACHE_LT_OPR)->lt_opr;
	Node *collated = applyRelabelType((Node *) column, column->vartype, column->vartypmod,
									  collation, COERCE_IMPLICIT_CAST, -1, false);

	return expression_pathkey(root, (Expr *) collated, less_than, rel->relids);
}

static bool
is_constant(List *key)
{
	return key != NIL && EC_MUST_BE_REDUNDANT(linitial_node(PathKey, key)->pk_eclass);
}

/* Text keys ascend by their bytes: as COLLATE "C" has it, and perhaps the database's default. */
static List *
column_pathkey(PlannerInfo *root, RelOptInfo *rel, Var *column)
{
	List *key = pathkey_in(root, rel, column, column->varcollid);

	if (!OidIsValid(column->varcollid) ||
		(key != NIL && collation_is_bytewise(column->varcollid)) ||
		(is_constant(key) && get_collation_isdeterministic(column->varcollid)))
		return key;
	return pathkey_in(root, rel, column, C_COLLATION_OID);
}

/* As much of one order of the result as the query could use. */
static List *
order_pathkeys(PlannerInfo *root, RelOptInfo *rel, TupleDesc columns, List *order)
{
	List *pathkeys = NIL;
	ListCell *cell;

	foreach (cell, order)
	{
		Var *column = column_variable(rel->relid, columns, lfirst_int(cell));
		List *key = column_pathkey(root, rel, column);

		if (is_constant(key))
			continue;
		/* A merge of several scans needs each of its keys in their output. */
		if (key == NIL || !list_member(rel->reltarget->exprs, column))
			break;
		pathkeys = list_concat_unique_ptr(pathkeys, key);
	}
	return pathkeys;
}

/* A list of pathkeys for each order of the result. Without an order, there is one empty list. */
static List *
result_orders(PlannerInfo *root, RelOptInfo *rel, const Choices *choices)
{
	List *orders = NIL;
	ListCell *cell;

	foreach (cell, call_orders(choices->plan.call))
		orders = lappend(orders, order_pathkeys(root, rel, choices->columns, lfirst(cell)));
	return orders != NIL ? orders : list_make1(NIL);
}

/* A path for all rows. It costs as the function scan does, less the rows that the engine drops. */
static CustomPath *
whole_path(PlannerInfo *root, RelOptInfo *rel, Choices *choices)
{
	CustomPath *path = makeNode(CustomPath);
	double sent =
		rel->tuples * clauselist_selectivity(root, choices->engine_conditions, 0, JOIN_INNER, NULL);
	QualCost rest;

	path->path = *(Path *) linitial(rel->pathlist);
	path->path.type = T_CustomPath;
	path->path.pathtype = T_CustomScan;
	path->path.parallel_safe = false;
	cost_qual_eval(&rest, list_difference_ptr(rel->baserestrictinfo, choices->engine_conditions),
				   root);
	path->path.total_cost = path->path.startup_cost +
							sent * (ROW_COST * cpu_tuple_cost + rest.per_tuple) +
							path->path.rows * rel->reltarget->cost.per_tuple;
	path->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	if (!choices->is_stream)
		path->flags |= CUSTOMPATH_SUPPORT_BACKWARD_SCAN | CUSTOMPATH_SUPPORT_MARK_RESTORE;
	path->custom_private = list_make1(choices);
	path->methods = &path_methods;
	return path;
}

/* A copy of the whole path that has these pathkeys, and returns this share of the rows. */
static Path *
vary_path(const CustomPath *whole, List *pathkeys, double share)
{
	Path *path = memcpy(palloc(sizeof *whole), whole, sizeof *whole);

	path->pathkeys = pathkeys;
	path->rows = clamp_row_est(path->rows * share);
	path->total_cost = path->startup_cost + (path->total_cost - path->startup_cost) * share;
	return path;
}

/* As for reading pages: a worker for each two units of min_parallel_table_scan_size. */
static Path *
partial_path(const CustomPath *whole, List *pathkeys)
{
	const RelOptInfo *rel = whole->path.parent;
	double bytes = rel->rows * (double) (rel->reltarget->width + SizeofHeapTupleHeader);
	double worth = bytes / Max(2.0 * BLCKSZ * min_parallel_table_scan_size, 1);
	int workers = (int) Min(Max(worth, 1), max_parallel_workers_per_gather);
	/* The planner's rule for the leader's share. */
	double processes = workers + (parallel_leader_participation ? Max(1 - 0.3 * workers, 0) : 0);
	Path *path = vary_path(whole, pathkeys, 1 / processes);

	path->parallel_aware = true;
	path->parallel_safe = true;
	path->parallel_workers = workers;
	((CustomPath *) path)->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	return path;
}

/*
 * Whether the query only joins results that each ascend by a unique key, as those with a row for
 * each node do. Merging them is quicker than the parallel hash joins that the costs may suggest.
 */
static bool
only_joins_ordered_results(PlannerInfo *root)
{
	for (int relid = -1; (relid = bms_next_member(root->all_baserels, relid)) >= 0;)
	{
		const FuncExpr *call = call_in_from(planner_rt_fetch(relid, root));
		const SqlFunction *function = call != NULL ? function_by_oid(call->funcid) : NULL;

		if (function == NULL || function->order == NULL || function->unique == NULL ||
			strcmp(function->order, function->unique) != 0)
			return false;
	}
	return bms_membership(root->all_baserels) == BMS_MULTIPLE;
}

/*
 * An aggregate without a parallel form may depend on its input's order. array_agg and string_agg do
 * so although newer servers can run them in parallel.
 */
static bool
has_order_dependent_aggregate(PlannerInfo *root)
{
	Node *expressions = (Node *) list_make2(root->processed_tlist, root->parse->havingQual);
	ListCell *cell;

	foreach (cell, pull_var_clause(expressions, PVC_INCLUDE_AGGREGATES | PVC_RECURSE_WINDOWFUNCS |
													PVC_RECURSE_PLACEHOLDERS))
	{
		Oid aggregate =
			IsA(lfirst(cell), Aggref) ? lfirst_node(Aggref, cell)->aggfnoid : InvalidOid;

		if (aggregate == F_ARRAY_AGG_ANYNONARRAY || aggregate == F_ARRAY_AGG_ANYARRAY ||
			aggregate == F_STRING_AGG_TEXT_TEXT || aggregate == F_STRING_AGG_BYTEA_BYTEA)
			return true;
	}
	return root->hasNonPartialAggs;
}

/* A call's rows come in a stated order, even without ORDER BY. Workers would shuffle them. */
static bool
query_shows_row_order(PlannerInfo *root)
{
	const Query *query = root->parse;

	if (bms_membership(root->all_baserels) == BMS_MULTIPLE)
		return false;
	if (query->hasAggs || query->groupClause != NIL)
		return has_order_dependent_aggregate(root);
	return query->hasWindowFuncs || query->hasDistinctOn ||
		   (query->sortClause == NIL && query->distinctClause == NIL);
}

static bool
may_share_rows(PlannerInfo *root, RelOptInfo *rel, const ScanPlan *plan)
{
	return plan->is_fixed && plan->call->funcretset && rel->reloptkind == RELOPT_BASEREL &&
		   bms_is_empty(rel->lateral_relids) &&
		   is_parallel_safe(root, (Node *) rel->baserestrictinfo) &&
		   is_parallel_safe(root, (Node *) rel->reltarget->exprs) && !query_shows_row_order(root) &&
		   !only_joins_ordered_results(root);
}

/* Returns NULL if the engine cannot apply the query's LIMIT. */
static Path *
limited_path(PlannerInfo *root, const CustomPath *whole, List *orders, Choices *choices)
{
	RelOptInfo *rel = whole->path.parent;
	bool is_ordered = false;
	ListCell *cell;

	foreach (cell, orders)
		is_ordered |= pathkeys_contained_in(root->sort_pathkeys, lfirst(cell));
	if (!choices->plan.call->funcretset ||
		list_length(choices->engine_conditions) < list_length(rel->baserestrictinfo))
		return NULL;
	if (choices->is_stream && root->parse->sortClause != NIL)
		return pushdown_leading_rows(&choices->plan.pushdown, root, rel) ? vary_path(whole, NIL, 1)
																		 : NULL;
	if (!pushdown_limit(&choices->plan.pushdown, root, rel, is_ordered))
		return NULL;
	return vary_path(whole, root->sort_pathkeys,
					 root->limit_tuples > 0 ? Min(root->limit_tuples / rel->rows, 1) : 1);
}

/* A stream's columns are those of its definition list. */
static TupleDesc
defined_columns(const RangeTblEntry *entry)
{
	const RangeTblFunction *call = linitial(entry->functions);

	return BuildDescFromLists(call->funccolnames, call->funccoltypes, call->funccoltypmods,
							  call->funccolcollations);
}

static bool
uses_whole_row(const RelOptInfo *rel)
{
	return list_member_int(
		used_columns(
			linitial(rel->pathlist),
			extract_actual_clauses(list_concat_copy(rel->baserestrictinfo, rel->joininfo), false)),
		InvalidAttrNumber);
}

static void
replace_paths(PlannerInfo *root, RelOptInfo *rel, ScanPlan plan, bool may_be_parallel)
{
	Choices *choices = palloc(sizeof(Choices));
	ListCell *cell;

	*choices = (Choices){plan, function_columns((Node *) plan.call)};
	choices->is_stream = function_by_oid(plan.call->funcid)->stream != NULL;
	if (choices->is_stream)
		choices->columns = defined_columns(planner_rt_fetch(rel->relid, root));
	else if (plan.call->funcretset)
		choices->engine_conditions = pushdown_conditions(&choices->plan.pushdown, root, rel);

	CustomPath *whole = whole_path(root, rel, choices);
	List *orders = result_orders(root, rel, choices);
	Path *limited = limited_path(root, whole, orders, choices);

	rel->pathlist = limited != NULL ? list_make1(limited) : NIL;
	if (limited != NULL)
		return;
	rel->consider_parallel =
		may_be_parallel && !choices->is_stream && may_share_rows(root, rel, &plan);
	foreach (cell, orders)
	{
		add_path(rel, vary_path(whole, lfirst(cell), 1));
		if (rel->consider_parallel)
			add_partial_path(rel, partial_path(whole, lfirst(cell)));
	}
}

/*
 * Memoize reuses a LATERAL call's rows for equal arguments. That is wrong for a sampler, and for
 * any call if a volatile function such as set_config runs in between. The planner refuses to
 * memoize a relation whose output is marked volatile.
 */
static void
forbid_memoizing_if_volatile(const PlannerInfo *root, RelOptInfo *rel)
{
	for (; root != NULL && !bms_is_empty(rel->lateral_relids); root = root->parent_root)
		if (contain_volatile_functions((Node *) root->parse))
			rel->reltarget->has_volatile_expr = VOLATILITY_VOLATILE;
}

/* ORDINALITY and ROWS FROM stay with the function scan, and so does a stream's whole row. */
static void
replace_function_scan(PlannerInfo *root, RelOptInfo *rel, Index relid, RangeTblEntry *entry)
{
	FuncExpr *call = call_in_from(entry);

	if (call != NULL && !IS_DUMMY_REL(rel) && function_by_oid(call->funcid)->stream != NULL &&
		uses_whole_row(rel))
		note_planned_call(root, call, false);
	else if (call != NULL && !IS_DUMMY_REL(rel))
	{
		ScanPlan plan = {.call = call,
						 .unused_with_queries = unused_with_queries(root),
						 .is_fixed = is_fixed_for_statement(root, (Node *) call->args)};
		const StreamMethods *stream = function_by_oid(call->funcid)->stream;
		bool can_run_early =
			plan.is_fixed && (stream == NULL || stream->allows_parallel_mode(call));

		replace_paths(root, rel, plan, note_planned_call(root, call, can_run_early));
	}
	if (has_call(entry))
		forbid_memoizing_if_volatile(root, rel);
	if (previous_hook != NULL)
		previous_hook(root, rel, relid, entry);
}

void
scan_install_hook(void)
{
	RegisterCustomScanMethods(&gpugraph_scan_methods);
	previous_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = replace_function_scan;
}
