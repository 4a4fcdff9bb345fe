/* Dividing an analyzed pattern's work between PostgreSQL and the engine. */
#ifndef GPUGRAPH_MATCH_PLANNER_H
#define GPUGRAPH_MATCH_PLANNER_H

#include "match/plan.h"

/* Without `uses_ranges`, a condition on one element is a property, whatever values it has. */
extern MatchPlan *plan_match(const Pattern *pattern, bool uses_ranges);

#endif
