/* The relations behind a pattern's labels: their keys, and their properties. */
#ifndef GPUGRAPH_LABELS_H
#define GPUGRAPH_LABELS_H

#include "match/pattern.h"
#include "parser/parse_node.h"

/* Locks the relations, checks the variables' names, and gives each node its key type. */
extern void resolve_labels(ParseState *state, Pattern *pattern);

/* A new Var for a node's key. */
extern Var *key_variable(const Pattern *pattern, int element, int location);

/* An expression for the element's property, or NULL if none of its labels has such a column. */
extern Node *find_property(ParseState *state, Pattern *pattern, int element, const char *name,
						   int location);

/* The node whose key an expression is, apart from casts that keep its value, or NULL. */
extern Var *as_key(Node *expression);

/* The column's keys as their key type, with its relation as range table entry 1. */
extern Node *key_expression(const KeyColumn *column);

/* Where a node without a label has its keys: a list of KeyColumn that may have others too. */
extern List *columns_with_keys_of(const Pattern *pattern, int node);

/*
 * NIL unless the node could be matched without any edge or label, since quantifiers allow no
 * repetition. Then it must be a key of one of these columns. One node answers for all those that
 * would be the same node.
 */
extern List *columns_that_must_have(const Pattern *pattern, int node);

#endif
