/* See variables.h. */
#include "postgres.h"

#include "match/variables.h"
#include "nodes/nodeFuncs.h"

static bool
collect_variables(Node *node, void *found)
{
	if (node != NULL && IsA(node, Var))
		*(Bitmapset **) found = bms_add_member(*(Bitmapset **) found, (int) ((Var *) node)->varno);
	return expression_tree_walker(node, collect_variables, found);
}

Bitmapset *
variables_in(Node *expression)
{
	Bitmapset *found = NULL;

	collect_variables(expression, &found);
	return found;
}

bool
is_grouping_item(Node *item)
{
	return variables_in(item) != NULL && !bms_is_member(AGGREGATE_VARNO, variables_in(item));
}

static bool
move_to_previous(Node *node, void *pattern)
{
	if (node != NULL && IsA(node, Var) && ((Var *) node)->varno < DERIVED_VARNO &&
		((Pattern *) pattern)->elements[element_of((Var *) node)].group != NO_GROUP)
		((Var *) node)->varnosyn = ((Var *) node)->varno =
			element_of((Var *) node) + 1 + PREVIOUS_OFFSET;
	return expression_tree_walker(node, move_to_previous, pattern);
}

Node *
as_previous(const Pattern *pattern, Node *expression)
{
	expression = copyObjectImpl(expression);
	move_to_previous(expression, (void *) pattern);
	return expression;
}
