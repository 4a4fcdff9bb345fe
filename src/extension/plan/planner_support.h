/* What the planner is told of a call: how many rows it has, and which columns are unique. */
#ifndef GPUGRAPH_PLANNER_SUPPORT_H
#define GPUGRAPH_PLANNER_SUPPORT_H

extern void planner_support_install_hook(void);

#endif
