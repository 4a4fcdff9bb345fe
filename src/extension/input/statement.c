/*
 * Keeping track of the executors that are running, one inside another.
 *
 * The executor's hooks do not tell everything, so this file, and no other, also looks into
 * ActivePortal. It relies on these habits of pquery.c and portalcmds.c:
 *
 * - `queryDesc` is set while a portal runs a single SELECT, and is NULL for other statements;
 * - `portalSnapshot` is the active snapshot while a portal runs a utility command;
 * - PortalStart makes the portal active while it starts the executor, and the portal's status is
 *   then still PORTAL_DEFINED;
 * - `stmts` holds the very plans that are run, and only a portal that can outlive its statement has
 *   a name.
 */
#include "postgres.h"

#include "compat.h"
#include "executor/executor.h"
#include "input/statement.h"
#include "tcop/pquery.h"
#include "utils/snapmgr.h"

typedef struct Running
{
	const EState *state;
	const struct Running *outer;
} Running;

static ExecutorRun_hook_type previous_hook;
static ExecutorFinish_hook_type previous_finish_hook;
static const Running *innermost;

static void
run_executor(EXECUTOR_RUN_PARAMETERS)
{
	Running running = {query->estate, innermost};

	innermost = &running;
	PG_TRY();
	{
		(previous_hook != NULL ? previous_hook : standard_ExecutorRun)(EXECUTOR_RUN_ARGUMENTS);
	}
	PG_FINALLY();
	{
		innermost = running.outer;
	}
	PG_END_TRY();
}

/* ExecutorFinish runs any WITH query that writes and that nothing reads. */
static void
finish_executor(QueryDesc *query)
{
	Running running = {query->estate, innermost};

	innermost = &running;
	PG_TRY();
	{
		(previous_finish_hook != NULL ? previous_finish_hook : standard_ExecutorFinish)(query);
	}
	PG_FINALLY();
	{
		innermost = running.outer;
	}
	PG_END_TRY();
}

void
statement_install_hook(void)
{
	previous_hook = ExecutorRun_hook;
	ExecutorRun_hook = run_executor;
	previous_finish_hook = ExecutorFinish_hook;
	ExecutorFinish_hook = finish_executor;
}

static bool
is_running(const EState *state)
{
	const Running *each = innermost;

	while (each != NULL && each->state != state)
		each = each->outer;
	return each != NULL;
}

MemoryContext
statement_memory(const FmgrInfo *caller, bool depends_only_on_snapshot)
{
	MemoryContext memory = NULL;

	for (const Running *each = innermost;
		 each != NULL && each->state->es_snapshot == GetActiveSnapshot(); each = each->outer)
		if (depends_only_on_snapshot || each->state->es_query_cxt == caller->fn_mcxt)
			memory = each->state->es_query_cxt;

	/* The hook misses the statement during which this library was loaded. */
	const QueryDesc *top = ActivePortal != NULL ? ActivePortal->queryDesc : NULL;

	if (depends_only_on_snapshot && top != NULL && top->estate != NULL &&
		top->estate->es_snapshot == GetActiveSnapshot() && !is_running(top->estate))
		memory = top->estate->es_query_cxt;

	/* A command such as ALTER TABLE or COPY evaluates expressions without an executor. */
	if (memory == NULL && top == NULL && ActivePortal != NULL &&
		ActivePortal->portalSnapshot == GetActiveSnapshot() &&
		ActivePortal->commandTag != CMDTAG_DO && ActivePortal->commandTag != CMDTAG_CALL &&
		depends_only_on_snapshot)
		memory = ActivePortal->portalContext;
	return memory;
}

bool
statement_reads_any(const List *relids)
{
	ListCell *cell;

	for (const Running *each = innermost;
		 each != NULL && each->state->es_snapshot == GetActiveSnapshot(); each = each->outer)
		foreach (cell, each->state->es_range_table)
			if (list_member_oid(relids, lfirst_node(RangeTblEntry, cell)->relid))
				return true;
	return false;
}

bool
is_opening_cursor(const PlannedStmt *statement)
{
	return ActivePortal != NULL && ActivePortal->status == PORTAL_DEFINED &&
		   ActivePortal->name[0] != '\0' && list_member_ptr(ActivePortal->stmts, statement);
}
