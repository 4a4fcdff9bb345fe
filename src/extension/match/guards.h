/*
 * Keeping an expression that may fail from the rows that SQL would not compute it for. Its guards
 * are the conditions that SQL would have found true first.
 */
#ifndef GPUGRAPH_GUARDS_H
#define GPUGRAPH_GUARDS_H

#include "nodes/pg_list.h"

/* If the expression may fail, the result is NULL wherever a guard does not hold. */
extern Node *guarded(Node *expression, List *guards);

/* The cost. If it may fail, it is computed only for the edges that pass the guards. */
extern Node *guarded_cost(Node *cost, List *guards);

#endif
