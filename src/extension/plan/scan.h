/*
 * The fast way out: in FROM, a custom scan stands in for the function scan and its tuplestore.
 * scan_plan.c plans it, and scan_execute.c runs it.
 */
#ifndef GPUGRAPH_SCAN_H
#define GPUGRAPH_SCAN_H

#include "nodes/extensible.h"
#include "plan/pushdown.h"

/* What the planner decided. A CustomScan holds it in its lists. */
typedef struct ScanPlan
{
	FuncExpr *call;
	List *columns; /* the numbers, from 1, of those that the scan makes */
	Pushdown pushdown;
	bool is_fixed; /* its arguments are the same throughout the statement, so it can run early */
} ScanPlan;

extern const CustomScanMethods gpugraph_scan_methods;

extern void scan_install_hook(void);
extern ScanPlan scan_plan_of(const CustomScan *scan);

/* While a statement is being started: whether that is to open a cursor on it. */
extern bool is_opening_cursor(const PlannedStmt *statement);

/* The scans of a started plan that can run early. */
extern List *fixed_scans_in(PlanState *plan);
/* Of a cursor's: whether each holds its relations, as the cursor's snapshot has them. */
extern bool scans_can_wait_for_fetch(const List *scans);
/* Makes their calls, unless they have been made, and keeps the results until the statement ends. */
extern void scan_run_early(List *scans);

#endif
