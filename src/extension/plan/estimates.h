/* Estimating how many rows a call returns, from its arguments as the planner has them. */
#ifndef GPUGRAPH_ESTIMATES_H
#define GPUGRAPH_ESTIMATES_H

#include "nodes/pathnodes.h"

typedef struct PlannedCall
{
	PlannerInfo *root;
	List *arguments;
	char **names;
	const FuncExpr *expression;
} PlannedCall;

/* Each of these looks at the argument of that name. */

/* The rows of a relation, or the elements of an array. */
extern double estimate_size(const PlannedCall *call, const char *name);
/* The nodes or keys of a relation. */
extern double estimate_nodes(const PlannedCall *call, const char *name);
/* A limit of type bigint. It is infinite for NULL and -1. */
extern double estimate_limit(const PlannedCall *call, const char *name);
/* The same for a limit of type float8. */
extern double estimate_number_limit(const PlannedCall *call, const char *name);
/* Whether it is known to be NULL. */
extern bool estimate_is_null(const PlannedCall *call, const char *name);
/* A boolean, which is taken as false unless it is known. */
extern bool estimate_flag(const PlannedCall *call, const char *name);

/* These look at the arguments `graph` and `direction`. */

/* The nodes within `hops` steps of that many starts. */
extern double estimate_reach(const PlannedCall *call, double starts, double hops);
/* The edges that the argument `fanouts` draws from that many starts. */
extern double estimate_draws(const PlannedCall *call, double starts);
/* The edges of `graph` that lead from one set of nodes to another, of these sizes. */
extern double estimate_induced(const PlannedCall *call, double sources, double targets);

#endif
