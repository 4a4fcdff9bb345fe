/*
 * Analyzing PREV, the functions of a path, and aggregates.
 *
 * The analyzer has no hook for calls of functions, and these are not what the catalog says they
 * are. So each such call is first replaced by a parameter with a negative number, and the hook for
 * parameters analyzes the call.
 */
#ifndef GPUGRAPH_MATCH_CALLS_H
#define GPUGRAPH_MATCH_CALLS_H

#include "match/names.h"

/* Moves the calls from a raw expression to the list in `context`, which is an Analysis. */
extern bool replace_calls(Node *node, void *context);

extern Node *analyze_call(Analysis *analysis, const FuncCall *call);

/* Raises an error unless each edge of the path has a COST. `user` is what needs them. */
extern void require_costs(const Pattern *pattern, const PatternPath *path, const char *user);

/* Raises an error unless the expression's type can be sorted. */
extern void require_order(const Analysis *analysis, Node *expression);

/* Also assigns the collations. */
extern Node *as_text_if_untyped(const Analysis *analysis, Node *expression);

#endif
