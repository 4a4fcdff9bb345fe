/*
 * A call normally runs when its first row is wanted. It runs before that in three cases.
 *
 * Parallel mode lasts for all of a statement's run, and allows neither the new snapshot nor the
 * subtransaction that reading a relation may need, nor whatever a view's own functions do.
 *
 * A cursor that a SECURITY DEFINER function opens is fetched by the function's caller. Taking on
 * the definer's role again then would run the functions of its views under the caller's settings.
 *
 * A cursor that cannot hold its relations at once waits for them as it opens, as a plain one does.
 */
#include "postgres.h"

#include "compat.h"
#include "executor/executor.h"
#include "executor/instrument.h"
#include "input/statement.h"
#include "miscadmin.h"
#include "plan/scan.h"

static ExecutorStart_hook_type previous_start;
static ExecutorRun_hook_type previous_run;

/* The cursor whose calls are to run now. */
static const QueryDesc *opening;

/* Counted in the statement's time, as pg_stat_statements and auto_explain report it. */
static void
run_calls(QueryDesc *query)
{
	MemoryContext caller = MemoryContextSwitchTo(query->estate->es_query_cxt);
	List *scans = fixed_scans_in(query->planstate);

	if (statement_timer(query) != NULL)
		start_timer(statement_timer(query));
	scan_run_early(scans);
	if (statement_timer(query) != NULL)
		stop_timer(statement_timer(query));
	MemoryContextSwitchTo(caller);
}

static void
run_executor(EXECUTOR_RUN_PARAMETERS)
{
	/* A run for only some rows is never parallel. */
	if (query == opening || (query->plannedstmt->parallelModeNeeded && count == 0))
		run_calls(query);
	(previous_run != NULL ? previous_run : standard_ExecutorRun)(EXECUTOR_RUN_ARGUMENTS);
}

static void
start_executor(QueryDesc *query, int flags)
{
	(previous_start != NULL ? previous_start : standard_ExecutorStart)(query, flags);
	if (!is_opening_cursor(query->plannedstmt))
		return;

	List *scans = fixed_scans_in(query->planstate);

	if (scans == NIL || (!InLocalUserIdChange() && scans_can_wait_for_fetch(scans)))
		return;

	/* Through the executor's hooks, so that the calls count as those of one statement. */
	opening = query;
	PG_TRY();
	{
		run_without_moving(query);
	}
	PG_FINALLY();
	{
		opening = NULL;
	}
	PG_END_TRY();
}

void
scan_start_install_hooks(void)
{
	previous_start = ExecutorStart_hook;
	ExecutorStart_hook = start_executor;
	previous_run = ExecutorRun_hook;
	ExecutorRun_hook = run_executor;
}
