/*
 * PostgreSQL deparses an expression only over one relation, or within a plan. So each column
 * becomes a column of one made-up relation, under its own name.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/plannodes.h"
#include "parser/parsetree.h"
#include "source/condition_text.h"
#include "source/outer_values.h"
#include "utils/ruleutils.h"

typedef struct Naming
{
	List *range_tables;
	const Query *values;
	List *names; /* of the made-up relation's columns */
} Naming;

static Node *
stand_in(Naming *naming, const Node *node, char *name)
{
	ListCell *cell;
	int number = 0;

	naming->names = list_append_unique(naming->names, makeString(name));
	foreach (cell, naming->names)
		if (strcmp(strVal(lfirst(cell)), name) == 0)
			number = foreach_current_index(cell);
	return (Node *) makeVar(1, (AttrNumber) (number + 1), exprType(node), exprTypmod(node),
							exprCollation(node), 0);
}

static Node *
with_stand_ins(Node *node, void *context)
{
	Naming *naming = context;

	if (node == NULL)
		return NULL;
	if (IsA(node, Var))
	{
		const Var *column = (Var *) node;
		List *range_table = list_nth(naming->range_tables, (int) column->varlevelsup);

		return stand_in(
			naming, node,
			get_rte_attribute_name(rt_fetch(column->varno, range_table), column->varattno));
	}
	if (IsA(node, SubLink))
		return stand_in(naming, node, "subquery");
	/* The fields of an anonymous record have their names only where the record is made. */
	if (IsA(node, FieldSelect) && exprType((Node *) ((FieldSelect *) node)->arg) == RECORDOID)
		return stand_in(naming, node, "field");
	if (IsA(node, Param))
		return with_stand_ins(outer_value_expression(naming->values, ((Param *) node)->paramid),
							  naming);
	return expression_tree_mutator(node, with_stand_ins, naming);
}

char *
condition_text(Node *expression, List *range_tables, const Query *values)
{
	Naming naming = {range_tables, values};
	Node *renamed = with_stand_ins(expression, &naming);
	RangeTblEntry *relation = makeNode(RangeTblEntry);
	PlannedStmt *plan = makeNode(PlannedStmt);

	relation->rtekind = RTE_VALUES;
	relation->eref = makeAlias("row", naming.names);
	plan->rtable = list_make1(relation);
	return deparse_expression(renamed, deparse_context_for_plan_tree(plan, list_make1("row")),
							  false, false);
}
