/*
 * Keeping an expression that may fail from the rows that SQL would not compute it for. Its guards
 * are the conditions that SQL would have tested first, as x <> 0 is in x <> 0 AND 1 / x > 2.
 *
 * A property is computed for every row of a label, so only the guards about that row, or about no
 * row, can apply. A guard in the label's query ties the copy to the guard's parameters and
 * constants. So a label is first read without guards, and with them only if that fails.
 */
#ifndef GPUGRAPH_GUARDS_H
#define GPUGRAPH_GUARDS_H

#include "match/plan.h"

/* Appends the guard that the condition has this truth. `clause` is the condition's own. */
extern List *add_guard(List *guards, Node *condition, BoolTestType truth, const Clause *clause);

/* The last guard that mentions no element, or NULL. */
extern const Guard *last_guard_of_values(List *guards);

/* Whether the expression is more than a column under the casts that the analyzer adds. */
extern bool is_computed(Node *expression);

/* Notes that the property, which is this expression, is needed where these guards hold. */
extern void note_use(Property *property, Node *expression, List *guards);

/* Whether every use of the property has a guard. */
extern bool is_guarded(const Property *property);

/*
 * A condition that is true for the rows in which the property is needed, or NULL for all rows. It
 * has all the guards, or else only those that even the first read must have.
 */
extern Node *where_needed(const Property *property, bool with_all_guards);

#endif
