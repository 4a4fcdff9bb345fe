/* Writing a view's or a policy's condition as SQL, for EXPLAIN. */
#ifndef GPUGRAPH_CONDITION_TEXT_H
#define GPUGRAPH_CONDITION_TEXT_H

#include "nodes/parsenodes.h"

/*
 * `range_tables` are those of the queries around the expression, innermost first. An outer value is
 * written as its expression in `values`, and any subquery as the word "subquery".
 */
extern char *condition_text(Node *expression, List *range_tables, const Query *values);

#endif
