/* Starting, running and ending an executor. See running.h. */
#include "postgres.h"

#include "compat.h"
#include "executor/executor.h"
#include "source/running.h"
#include "utils/snapmgr.h"

void
run_plan(PlannedStmt *plan, const char *sql, ParamListInfo values, DestReceiver *receiver)
{
	QueryDesc *query =
		CreateQueryDesc(plan, sql, GetActiveSnapshot(), InvalidSnapshot,
						receiver != NULL ? receiver : None_Receiver, values, NULL, 0);

	ExecutorStart(query, 0);
	if (receiver != NULL)
		run_to_completion(query);
	ExecutorFinish(query);
	ExecutorEnd(query);
	FreeQueryDesc(query);
}
