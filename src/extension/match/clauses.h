/* Turning conditions into the clauses that the engine tests, and the properties that those need. */
#ifndef GPUGRAPH_CLAUSES_H
#define GPUGRAPH_CLAUSES_H

#include "match/plan.h"

/*
 * The clause that passes where the condition is true, or NULL if the engine cannot test it. SQL
 * would evaluate the condition only if all of `guards` held.
 */
extern Clause *clause_for(MatchPlan *plan, Node *condition, List *guards, bool uses_ranges);

/* Finds the property if it is there already. */
extern const Property *add_property(MatchPlan *plan, int element, Node *expression,
									PropertyForm form, List *guards);
extern int add_value(MatchPlan *plan, Node *expression, List *guards);

/* For a property of an enum type: its OIDs, which have codes. */
extern Node *enum_as_oid(Node *expression);

#endif
