/* Starting, running and ending an executor. See running.h. */
#include "postgres.h"

#include "compat.h"
#include "executor/executor.h"
#include "source/running.h"
#include "utils/snapmgr.h"

void
run_plan(PlannedStmt *plan, const char *sql, ParamListInfo values, DestReceiver *receiver)
{
	run_plan_in(NULL, plan, sql, values, receiver);
}

void
run_plan_in(QueryEnvironment *environment, PlannedStmt *plan, const char *sql, ParamListInfo values,
			DestReceiver *receiver)
{
	QueryDesc *query =
		CreateQueryDesc(plan, sql, GetActiveSnapshot(), InvalidSnapshot,
						receiver != NULL ? receiver : None_Receiver, values, environment, 0);

	ExecutorStart(query, 0);
	if (receiver != NULL)
		run_to_completion(query);
	ExecutorFinish(query);
	ExecutorEnd(query);
	FreeQueryDesc(query);
}

/*
 * ExecCheckPermissions alone would be quicker still, but its hooks may assume that an executor is
 * starting. So this starts a plan that has the same relations and scans none of them.
 */
void
check_relations_of(const PlannedStmt *plan, const char *sql)
{
	PlannedStmt *empty = makeNode(PlannedStmt);

	empty->commandType = CMD_SELECT;
	empty->queryId = plan->queryId;
	empty->canSetTag = true;
	empty->planTree = (Plan *) makeNode(Result);
	share_range_table(empty, plan);
	run_plan(empty, sql, NULL, NULL);
}
