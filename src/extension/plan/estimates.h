/* Estimating how many rows a call returns, from its arguments as the planner has them. */
#ifndef GPUGRAPH_ESTIMATES_H
#define GPUGRAPH_ESTIMATES_H

#include "nodes/pathnodes.h"

typedef struct PlannedCall
{
	PlannerInfo *root;
	List *arguments;
	char **names;
} PlannedCall;

/* These each look at one argument. The rows of a relation, or the elements of an array: */
extern double estimate_size(const PlannedCall *call, const char *name);
/* The nodes or keys of a relation. */
extern double estimate_nodes(const PlannedCall *call, const char *name);
/* A bigint, which is infinite for NULL and -1. */
extern double estimate_limit(const PlannedCall *call, const char *name);
/* Likewise, a float8. */
extern double estimate_number_limit(const PlannedCall *call, const char *name);
/* A boolean, which is taken as false unless it is known. */
extern bool estimate_flag(const PlannedCall *call, const char *name);

/* For functions of `graph` and `direction`: the nodes within `hops` steps of that many starts. */
extern double estimate_reach(const PlannedCall *call, double starts, double hops);
/* Likewise, the edges that `fanouts` draws from that many starts. */
extern double estimate_draws(const PlannedCall *call, double starts);
/* The edges of `graph` that lead from one set of nodes to another, of these sizes. */
extern double estimate_induced(const PlannedCall *call, double sources, double targets);

#endif
