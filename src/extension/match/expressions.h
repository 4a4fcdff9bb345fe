/* Analyzing a pattern's expressions, with PostgreSQL's own analyzer. */
#ifndef GPUGRAPH_EXPRESSIONS_H
#define GPUGRAPH_EXPRESSIONS_H

#include "match/pattern.h"

/* Resolves the labels, and replaces each expression of the pattern by its analyzed form. */
extern void analyze_pattern(Pattern *pattern, const Parameters *parameters);

/* The varnos in an analyzed expression. */
extern Bitmapset *variables_in(Node *expression);

/* A copy of the expression, in which each repeated element is that of the repetition before. */
extern Node *as_previous(const Pattern *pattern, Node *expression);

/* Whether the rows are grouped by this item, if any item has an aggregate over the matches. */
extern bool is_grouping_item(Node *item);

#endif
