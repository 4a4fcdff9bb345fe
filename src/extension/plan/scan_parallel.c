/*
 * Functions that read relations are PARALLEL UNSAFE, and the planner makes a statement that has one
 * serial throughout. But a call that runs before parallel mode starts (scan_start.c) is no hazard.
 *
 * So if the planner would allow parallel plans but for the calls in FROM, this allows them again.
 * The functions stay unsafe for each of its later checks. If one call then turns out to be unable
 * to run early, and the plan is parallel, the statement is planned again without any of this.
 *
 * The statement during which this library is loaded has missed the hook, and stays serial.
 *
 * No hook is meant for this, so this file overrules the planner's `parallelModeOK`. It relies on
 * these habits of planner.c and allpaths.c:
 *
 * - standard_planner decides by the conditions that could_be_parallel repeats;
 * - nothing reads the decision before the planner has met the first table or call;
 * - `maxParallelHazard` stays "unsafe", so is_parallel_safe still examines each expression, and no
 *   other use of such a function is sent to a worker;
 * - the query may be changed for the length of max_parallel_hazard, as nothing else is reading it.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "catalog/pg_proc.h"
#include "compat.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/pathnode.h"
#include "optimizer/plancat.h"
#include "optimizer/planner.h"
#include "plan/result_order.h"
#include "plan/scan_parallel.h"
#include "utils/lsyscache.h"

/* Calls that run early all hold their results at once, and each large result holds a channel. */
#define MAX_EARLY_CALLS 16

typedef struct Planning
{
	bool allows_parallel;
	const PlannerGlobal *global; /* the planner's state for the statement, once it has been seen */
	int calls;
	bool has_late_call;
} Planning;

static planner_hook_type previous_planner;
static typeof(relation_hook) previous_relation_info;
/* The state of the innermost statement that is being planned, or NULL. */
static Planning *current;

static bool
is_unsafe(const FuncExpr *call)
{
	return call != NULL && func_parallel(call->funcid) == PROPARALLEL_UNSAFE;
}

/* Adds the RangeTblFunction of each unsafe call in FROM, at any depth. */
static bool
collect_calls(Node *node, void *calls)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, collect_calls, calls, QTW_EXAMINE_RTES_BEFORE);
	if (!IsA(node, RangeTblEntry))
		return expression_tree_walker(node, collect_calls, calls);
	if (is_unsafe(call_in_from((RangeTblEntry *) node)))
		*(List **) calls = lappend(*(List **) calls, linitial(((RangeTblEntry *) node)->functions));
	return false;
}

/* Runs PostgreSQL's own test on the query, with each call replaced by its list of arguments. */
static bool
is_unsafe_only_by_calls(Query *query)
{
	List *calls = NIL;
	List *expressions = NIL;
	ListCell *cell;

	collect_calls((Node *) query, &calls);
	if (calls == NIL)
		return false;
	foreach (cell, calls)
	{
		RangeTblFunction *call = lfirst(cell);

		expressions = lappend(expressions, call->funcexpr);
		call->funcexpr = (Node *) llast_node(FuncExpr, expressions)->args;
	}

	char hazard = max_parallel_hazard(query);

	foreach (cell, calls)
		lfirst_node(RangeTblFunction, cell)->funcexpr =
			list_nth(expressions, foreach_current_index(cell));
	return hazard != PROPARALLEL_UNSAFE;
}

/* The conditions of standard_planner. */
static bool
could_be_parallel(Query *query, int options)
{
	return (options & CURSOR_OPT_PARALLEL_OK) != 0 && IsUnderPostmaster &&
		   query->commandType == CMD_SELECT && !query->hasModifyingCTE &&
		   max_parallel_workers_per_gather > 0 && !IsParallelWorker() &&
		   is_unsafe_only_by_calls(query);
}

static PlannedStmt *
plan_with(Planning *planning, Query *query, const char *sql, int options,
		  ParamListInfo parameters MORE_PLANNER_PARAMETERS)
{
	Planning *outer = current;
	PlannedStmt *volatile plan = NULL;

	current = planning;
	PG_TRY();
	{
		plan = (previous_planner != NULL ? previous_planner : standard_planner)(
			query, sql, options, parameters MORE_PLANNER_ARGUMENTS);
	}
	PG_FINALLY();
	{
		current = outer;
	}
	PG_END_TRY();
	return plan;
}

static PlannedStmt *
plan_statement(Query *query, const char *sql, int options,
			   ParamListInfo parameters MORE_PLANNER_PARAMETERS)
{
	if (could_be_parallel(query, options))
	{
		Planning planning = {.allows_parallel = true};
		PlannedStmt *plan = plan_with(&planning, copyObject(query), sql, options,
									  parameters MORE_PLANNER_ARGUMENTS);

		if (!plan->parallelModeNeeded ||
			(!planning.has_late_call && planning.calls <= MAX_EARLY_CALLS))
			return plan;
	}
	return plan_with(&(Planning){0}, query, sql, options, parameters MORE_PLANNER_ARGUMENTS);
}

/* The planner first consults its decision once it has met a table or a call. */
static void
allow_parallel_plans(PlannerInfo *root)
{
	if (current == NULL || !current->allows_parallel || current->global != NULL)
		return;
	current->global = root->glob;
	root->glob->parallelModeOK = true;
}

static void
note_table(RELATION_HOOK_PARAMETERS)
{
	allow_parallel_plans(root);
	if (previous_relation_info != NULL)
		previous_relation_info(RELATION_HOOK_ARGUMENTS);
}

bool
note_planned_call(PlannerInfo *root, const FuncExpr *call, bool can_run_early)
{
	allow_parallel_plans(root);
	if (current != NULL)
	{
		current->calls++;
		current->has_late_call |= !can_run_early && is_unsafe(call);
	}
	return root->glob->parallelModeOK;
}

void
scan_parallel_install_hooks(void)
{
	previous_planner = planner_hook;
	planner_hook = plan_statement;
	previous_relation_info = relation_hook;
	relation_hook = note_table;
}
