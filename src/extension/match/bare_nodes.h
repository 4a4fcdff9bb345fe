/* The columns that have the keys of a node without a label. */
#ifndef GPUGRAPH_BARE_NODES_H
#define GPUGRAPH_BARE_NODES_H

#include "match/pattern.h"

/*
 * The columns of an edge's labels whose keys the node on this side may be: -1 is left, 1 right. In
 * pgRouting's table, the edge that goes back begins at the row's target.
 */
extern List *columns_at_side(const Element *edge, int side);

/* Raises the error for a node that has neither a label nor an edge. */
extern void reject_lone_node(const Pattern *pattern, int node) pg_attribute_cold;

/* Where a node without a label has its keys: a list of KeyColumn that may have others too. */
extern List *columns_with_keys_of(const Pattern *pattern, int node);

/*
 * NIL unless the node could be matched without any edge or label, since quantifiers allow no
 * repetition. Then it must be a key of one of these columns. One node answers for all those that
 * would be the same node.
 */
extern List *columns_that_must_have(const Pattern *pattern, int node);

#endif
