/* Computing what runs along one match's group or path: arrays, aggregates, nodes and cost. */
#ifndef GPUGRAPH_DERIVED_H
#define GPUGRAPH_DERIVED_H

#include "match/fields.h"
#include "nodes/execnodes.h"

typedef struct DerivedState DerivedState;

/* For the Derived of this number in the plan's pattern. */
extern DerivedState *begin_derived(const MatchPlan *plan, int number);

/*
 * The context's scan tuple is the row that plan.h describes. This uses its columns for the fields
 * of groups as scratch. The value is in the current memory context.
 */
extern NullableDatum compute_derived(DerivedState *state, const FieldReader *reader,
									 ExprContext *context);

#endif
