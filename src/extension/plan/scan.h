/*
 * The fast way out: in FROM, a custom scan stands in for the function scan and its tuplestore.
 * scan_plan.c plans the scan, and scan_execute.c runs it. scan_start.c makes a statement's calls
 * before its first row, where later would be too late.
 */
#ifndef GPUGRAPH_SCAN_H
#define GPUGRAPH_SCAN_H

#include "nodes/extensible.h"
#include "plan/pushdown.h"

/* What the planner decided. A CustomScan holds it in its lists. */
typedef struct ScanPlan
{
	FuncExpr *call;
	List *columns;			   /* the numbers, from 1, of those that the scan makes */
	bool has_whole_row;		   /* after those columns; see whole_rows.h */
	List *unused_with_queries; /* see with_queries.h */
	Pushdown pushdown;
	bool is_fixed; /* its arguments are the same throughout the statement, so it can run early */
} ScanPlan;

extern const CustomScanMethods gpugraph_scan_methods;

extern void scan_install_hook(void);
extern void scan_start_install_hooks(void);

extern ScanPlan scan_plan_of(const CustomScan *scan);

/* The scans of a started plan that can run early. */
extern List *fixed_scans_in(PlanState *plan);
/* Whether each of a cursor's scans holds its relations as the cursor's snapshot has them. */
extern bool scans_can_wait_for_fetch(const List *scans);
/* Makes the calls that have yet to be made, and keeps the results until the statement ends. */
extern void scan_run_early(List *scans);

#endif
