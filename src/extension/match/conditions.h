/* Deciding where each of a pattern's conditions is tested. */
#ifndef GPUGRAPH_MATCH_CONDITIONS_H
#define GPUGRAPH_MATCH_CONDITIONS_H

#include "match/plan.h"

/* Fills in the plan's conditions for the engine, its filter, and the guards of its costs. */
extern void place_conditions(MatchPlan *plan, bool uses_ranges);

#endif
