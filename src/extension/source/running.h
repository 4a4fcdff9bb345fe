/*
 * Giving a plan to the executor, under the active snapshot. The executor checks the caller's
 * privileges as it starts, and such things as whether a materialized view has been populated.
 */
#ifndef GPUGRAPH_RUNNING_H
#define GPUGRAPH_RUNNING_H

#include "nodes/params.h"
#include "nodes/plannodes.h"
#include "tcop/dest.h"
#include "utils/queryenvironment.h"

/* Without a receiver, the plan is only started, for those checks. */
extern void run_plan(PlannedStmt *plan, const char *sql, ParamListInfo values,
					 DestReceiver *receiver);

/* The same for a plan that scans the environment's tuplestores. */
extern void run_plan_in(QueryEnvironment *environment, PlannedStmt *plan, const char *sql,
						ParamListInfo values, DestReceiver *receiver);

/*
 * Checks only the privileges on the plan's relations, and costs little however large the plan is.
 * Other extensions, such as pgaudit, see a statement start and end that reads those relations.
 */
extern void check_relations_of(const PlannedStmt *plan, const char *sql);

#endif
