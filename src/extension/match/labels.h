/* The relations behind a pattern's labels: their keys, and their properties. */
#ifndef GPUGRAPH_LABELS_H
#define GPUGRAPH_LABELS_H

#include "match/pattern.h"
#include "parser/parse_node.h"

/* Locks the relations, checks the variables' names, and gives the nodes' keys their types. */
extern void resolve_labels(ParseState *state, Pattern *pattern);

/* A new Var for a node's key. */
extern Var *key_variable(const Pattern *pattern, int element, int location);

/* An expression for the element's property, or NULL if none of its labels has such a column. */
extern Node *find_property(ParseState *state, Pattern *pattern, int element, const char *name,
						   int location);

/* Raises 54000. `owner` is the relation or the element that has too many properties. */
extern void reject_too_many_words(const Pattern *pattern, const char *owner,
								  int location) pg_attribute_cold;

/* The node whose key an expression is, apart from casts that keep its value, or NULL. */
extern Var *as_key(Node *expression);

/* The column's keys as their key type, with its relation as range table entry 1. */
extern Node *key_expression(const KeyColumn *column);

#endif
