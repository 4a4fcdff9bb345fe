/* Whether a query gives the same rows whenever its tables have the same rows. */
#ifndef GPUGRAPH_STABILITY_H
#define GPUGRAPH_STABILITY_H

#include "nodes/nodes.h"

typedef struct Stability
{
	const char *obstacle; /* why the rows might differ, or NULL */
	bool uses_time_zone;  /* the rows also depend on the time zone and its abbreviations */
	bool has_policies;	  /* the query has row security, so another role may see other rows */
} Stability;

/* For a rewritten query or an expression. Parameters count as constants. */
extern Stability assess_stability(Node *tree);

/* Whether the node itself is stable, whatever its children are. */
extern bool node_is_stable(Node *node);

/*
 * Whether this kind of node, stable or not, is one that gpugraph was written for. Code that walks a
 * query must assume the worst of any other. The planner's own nodes, such as SubPlan, are not
 * known.
 */
extern bool node_is_known(const Node *node);

/* What `uses_time_zone` depends on, as text. */
extern char *time_zone_settings(void);

#endif
