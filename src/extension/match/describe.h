/* What the planner and EXPLAIN are told about a pattern. */
#ifndef GPUGRAPH_DESCRIBE_H
#define GPUGRAPH_DESCRIBE_H

#include "compat.h"
#include "match/plan.h"
#include "plan/estimates.h"

extern double estimate_matches(const PlannedCall *call);

/* The paths, and where each condition is tested. */
extern void explain_plan(const MatchPlan *plan, ExplainState *state);

/* Such as "listed every match, starting from a". */
extern char *describe_method(const Pattern *pattern, MatchMethod method, int first_element);

#endif
