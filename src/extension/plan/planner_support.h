/* What the planner is told of a call: its rows, its unique columns, and not to evaluate it. */
#ifndef GPUGRAPH_PLANNER_SUPPORT_H
#define GPUGRAPH_PLANNER_SUPPORT_H

extern void planner_support_install_hook(void);

#endif
