/* Whether a query gives the same rows whenever its tables have the same rows. */
#ifndef GPUGRAPH_STABILITY_H
#define GPUGRAPH_STABILITY_H

#include "nodes/nodes.h"

typedef struct Stability
{
	const char *obstacle; /* why it might not, or NULL */
	bool uses_time_zone;  /* it does, but only under the same time zone and abbreviations */
	bool has_policies;	  /* row security is part of it, so another role may see other rows */
} Stability;

/* For a rewritten query or an expression. Parameters count as constants. */
extern Stability assess_stability(Node *tree);

/* Likewise, without looking at the node's children. */
extern bool node_is_stable(Node *node);

/* What `uses_time_zone` depends on, as text. */
extern char *time_zone_settings(void);

#endif
