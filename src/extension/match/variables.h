/* The variables in a pattern's analyzed expressions. pattern.h says how they are numbered. */
#ifndef GPUGRAPH_VARIABLES_H
#define GPUGRAPH_VARIABLES_H

#include "match/pattern.h"

/* The varnos in an analyzed expression. */
extern Bitmapset *variables_in(Node *expression);

/* A copy of the expression, in which each repeated element is that of the repetition before. */
extern Node *as_previous(const Pattern *pattern, Node *expression);

/* Whether the rows are grouped by this item, if any item has an aggregate over the matches. */
extern bool is_grouping_item(Node *item);

#endif
