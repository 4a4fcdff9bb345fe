/* Letting a statement with calls in FROM have a parallel plan. */
#ifndef GPUGRAPH_SCAN_PARALLEL_H
#define GPUGRAPH_SCAN_PARALLEL_H

#include "nodes/pathnodes.h"

extern void scan_parallel_install_hooks(void);

/*
 * The planner must report each call in FROM here, before it makes paths for it. Returns whether the
 * statement may have a parallel plan, as far as is known yet.
 */
extern bool note_planned_call(PlannerInfo *root, const FuncExpr *call, bool can_run_early);

#endif
