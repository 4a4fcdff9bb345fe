/* Flattening a plan into its tables' scans. See table_scans.h. */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_proc.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "source/hashed_lists.h"
#include "source/outer_values.h"
#include "source/stability.h"
#include "source/table_scans.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

static bool
is_unsafe_function(Oid function, void *context)
{
	return func_volatile(function) == PROVOLATILE_VOLATILE ||
		   func_parallel(function) != PROPARALLEL_SAFE;
}

/* Whether an expression needs more than one table's row, or cannot be run in a worker. */
static bool
needs_executor(Node *node, void *context)
{
	if (node == NULL)
		return false;
	return !node_is_known(node) || IsA(node, CoerceToDomain) ||
		   (IsA(node, Param) && ((Param *) node)->paramkind != PARAM_EXTERN) ||
		   (IsA(node, Var) && ((Var *) node)->varattno <= 0) ||
		   check_functions_in_node(node, is_unsafe_function, NULL) ||
		   expression_tree_walker(node, needs_executor, context);
}

/* Replaces each variable by the expression at its position in a plan node's target list. */
static Node *
substitute(Node *node, void *targets)
{
	if (node != NULL && IsA(node, Var))
		return copyObjectImpl(
			list_nth_node(TargetEntry, targets, ((Var *) node)->varattno - 1)->expr);
	return expression_tree_mutator(node, substitute, targets);
}

static bool
renumber_variables(Node *node, void *context)
{
	if (node != NULL && IsA(node, Var))
		((Var *) node)->varno = 1;
	return expression_tree_walker(node, renumber_variables, context);
}

static bool
is_heap(Oid relid)
{
	Relation table = table_open(relid, NoLock);
	bool heap = table->rd_tableam == GetHeapamTableAmRoutine();

	table_close(table, NoLock);
	return heap;
}

/*
 * Appends a TableScan for each table under the plan node, or returns false if the node is of any
 * kind but the four that are named here. The variables in `above` are positions in this node's
 * output. `gates` are the conditions without variables that the nodes above test before they ask
 * for any row.
 */
static bool
collect_scans(const PlannedStmt *statement, Plan *plan, List *gates, TableScan above, List **scans)
{
	ListCell *cell;

	check_stack_depth();
	if (plan == NULL || plan->initPlan != NIL)
		return false;
	if (IsA(plan, Append) && plan->qual == NIL)
	{
		foreach (cell, ((Append *) plan)->appendplans)
			if (!collect_scans(statement, lfirst(cell), gates, above, scans))
				return false;
		return true;
	}
	if (!IsA(plan, Result) && !IsA(plan, SubqueryScan) && !IsA(plan, SeqScan))
		return false;

	if (IsA(plan, Result))
		gates = list_concat_copy(gates, (List *) ((Result *) plan)->resconstantqual);

	TableScan scan = {.conditions = copyObjectImpl(
						  list_concat_copy(IsA(plan, SeqScan) ? gates : NIL, plan->qual)),
					  .outputs = (List *) substitute((Node *) above.outputs, plan->targetlist)};

	scan.conditions = list_concat(scan.conditions,
								  (List *) substitute((Node *) above.conditions, plan->targetlist));
	if (needs_executor((Node *) list_make2(scan.conditions, scan.outputs), NULL))
		return false;
	if (!IsA(plan, SeqScan))
		return collect_scans(statement,
							 IsA(plan, Result) ? outerPlan(plan) : ((SubqueryScan *) plan)->subplan,
							 gates, scan, scans);

	renumber_variables((Node *) list_make2(scan.conditions, scan.outputs), NULL);
	scan.relid = rt_fetch(((Scan *) plan)->scanrelid, statement->rtable)->relid;
	*scans = lappend(*scans, memcpy(palloc(sizeof scan), &scan, sizeof scan));
	return is_heap(scan.relid);
}

List *
table_scans_of(const PlannedStmt *plan)
{
	TableScan whole = {0};
	List *scans = NIL;
	ListCell *cell;

	foreach (cell, plan->planTree->targetlist)
		if (!lfirst_node(TargetEntry, cell)->resjunk)
			whole.outputs = lappend(whole.outputs, makeVarFromTargetEntry(1, lfirst(cell)));
	return collect_scans(plan, plan->planTree, NIL, whole, &scans) ? scans : NIL;
}

static List *
bind_and_fold(List *expressions, ParamListInfo values)
{
	return (List *) eval_const_expressions(NULL, bind_outer_values((Node *) expressions, values));
}

TableScan
bind_table_scan(const TableScan *scan, ParamListInfo values)
{
	if (values == NULL)
		return *scan;
	return (TableScan){scan->relid, bind_and_fold(scan->conditions, values),
					   bind_and_fold(scan->outputs, values)};
}

TableScan
with_hashed_lists(TableScan scan)
{
	return (TableScan){scan.relid, (List *) hash_lists((Node *) scan.conditions, NULL),
					   (List *) hash_lists((Node *) scan.outputs, NULL)};
}

char *
table_scan_to_string(const TableScan *scan)
{
	return nodeToString(list_make3(list_make1_oid(scan->relid), scan->conditions, scan->outputs));
}

TableScan
table_scan_from_string(const char *text)
{
	List *parts = stringToNode(text);

	return (TableScan){linitial_oid(linitial(parts)), lsecond(parts), lthird(parts)};
}

RowFilter
make_row_filter(const TableScan *scan, TupleTableSlot *row)
{
	RowFilter filter = {.context = CreateStandaloneExprContext()};
	List *targets = NIL;
	ListCell *cell;

	foreach (cell, scan->outputs)
		targets =
			lappend(targets, makeTargetEntry(lfirst(cell), (AttrNumber) (list_length(targets) + 1),
											 NULL, false));
	filter.context->ecxt_scantuple = row;
	filter.conditions = ExecInitQual(scan->conditions, NULL);
	filter.outputs = ExecBuildProjectionInfo(
		targets, filter.context, MakeSingleTupleTableSlot(ExecTypeFromTL(targets), &TTSOpsVirtual),
		NULL, NULL);
	return filter;
}
