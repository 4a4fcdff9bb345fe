/* Following a query's outputs down through its subqueries and joins. See view_columns.h. */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "source/view_columns.h"

typedef struct Walk
{
	Oid relid;
	Bitmapset **columns;
	List **followed; /* the TargetEntry of each output that is used */
	List *queries;	 /* around the node, innermost first */
} Walk;

static bool visit(Node *node, void *context);

static Walk
within(Walk walk, Query *query)
{
	walk.queries = lcons(query, list_copy(walk.queries));
	return walk;
}

static void
follow_output(Query *query, AttrNumber number, Walk around)
{
	Walk walk = within(around, query);
	TargetEntry *output = get_tle_by_resno(query->targetList, number);
	ListCell *cell;

	check_stack_depth();
	if (query->setOperations != NULL)
	{
		foreach (cell, query->rtable)
			if (lfirst_node(RangeTblEntry, cell)->rtekind == RTE_SUBQUERY)
				follow_output(lfirst_node(RangeTblEntry, cell)->subquery, number, walk);
	}
	else if (output != NULL && !list_member_ptr(*walk.followed, output))
	{
		*walk.followed = lappend(*walk.followed, output);
		visit((Node *) output->expr, &walk);
	}
}

static void
follow_all_outputs(Node *query, Walk around)
{
	for (int number = 1; number <= list_length(castNode(Query, query)->targetList); number++)
		follow_output((Query *) query, (AttrNumber) number, around);
}

static void
follow_variable(const Var *variable, Walk walk)
{
	walk.queries = list_copy_tail(walk.queries, (int) variable->varlevelsup);

	RangeTblEntry *entry = rt_fetch(variable->varno, linitial_node(Query, walk.queries)->rtable);

	if (entry->rtekind == RTE_RELATION && entry->relid == walk.relid)
		*walk.columns = bms_add_member(*walk.columns, variable->varattno);
	else if (entry->rtekind == RTE_SUBQUERY)
		follow_output(entry->subquery, variable->varattno, walk);
	else if (entry->rtekind == RTE_JOIN)
		visit(list_nth(entry->joinaliasvars, variable->varattno - 1), &walk);
}

static bool
visit(Node *node, void *context)
{
	const Walk *walk = context;

	if (node == NULL)
		return false;
	if (IsA(node, Var) && ((Var *) node)->varattno > 0)
		follow_variable((Var *) node, *walk);
	else if (IsA(node, SubLink) && ((SubLink *) node)->subLinkType != EXISTS_SUBLINK)
		follow_all_outputs(((SubLink *) node)->subselect, *walk);
	else if (IsA(node, CommonTableExpr))
		follow_all_outputs(((CommonTableExpr *) node)->ctequery, *walk);
	if (!IsA(node, Query))
		return expression_tree_walker(node, visit, context);

	Query without_outputs = *(Query *) node;
	Walk inner = within(*walk, (Query *) node);
	ListCell *cell;

	/* An output that returns a set decides how many rows there are. */
	foreach (cell, ((Query *) node)->targetList)
		if (expression_returns_set(lfirst(cell)))
			follow_output((Query *) node, lfirst_node(TargetEntry, cell)->resno, *walk);
	without_outputs.targetList = NIL;
	return query_tree_walker(&without_outputs, visit, &inner, QTW_IGNORE_JOINALIASES);
}

Bitmapset *
columns_behind_outputs(Query *query, const Bitmapset *outputs, Oid relid)
{
	Bitmapset *columns = NULL;
	List *followed = NIL;
	Walk walk = {relid, &columns, &followed};

	visit((Node *) query, &walk);
	for (int number = 0; (number = bms_next_member(outputs, number)) > 0;)
		follow_output(query, (AttrNumber) number, walk);
	return columns;
}

static bool
erase_unless_followed(Node *node, void *followed)
{
	ListCell *cell;

	if (node == NULL)
		return false;
	if (!IsA(node, Query))
		return expression_tree_walker(node, erase_unless_followed, followed);

	Query *query = (Query *) node;

	/* The outputs of a set operation only stand for those of its branches. */
	foreach (cell, query->setOperations == NULL ? query->targetList : NIL)
	{
		TargetEntry *output = lfirst(cell);
		Node *value = (Node *) output->expr;

		if (!list_member_ptr(followed, output))
			output->expr =
				(Expr *) makeNullConst(exprType(value), exprTypmod(value), exprCollation(value));
	}
	return query_tree_walker(query, erase_unless_followed, followed, QTW_IGNORE_JOINALIASES);
}

void
erase_unused_outputs(Query *query)
{
	Bitmapset *columns = NULL;
	List *followed = NIL;
	Walk walk = {InvalidOid, &columns, &followed};

	visit((Node *) query, &walk);
	follow_all_outputs((Node *) query, walk);
	erase_unless_followed((Node *) query, followed);
}
