/* Aggregates that the engine can finish itself, and the values that it sends for them. */
#ifndef GPUGRAPH_MATCH_TOTALS_H
#define GPUGRAPH_MATCH_TOTALS_H

#include "match/fields.h"

/*
 * Gives the plan a grouping if each of its groups is a key or a property, each aggregate is of one
 * of those, and no filter has to see the matches. Its items and fields must be complete.
 */
extern void plan_totals(MatchPlan *plan);

/* The number of the aggregate that this item, from 0, is as it stands. Otherwise -1. */
extern int aggregate_of_item(const MatchPlan *plan, int item);

/* Reads one aggregate of a group. A value that is not passed by value is in the current memory. */
extern NullableDatum read_total(FieldReader *reader, const EngineAggregate *aggregate);

#endif
