/* Rewriting a query into the terms of its change. See terms.h. */
#include "postgres.h"

#include "joins/shape.h"
#include "joins/terms.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"

/* This allows four levels of inner queries. */
#define MOST_INNER_TERMS 8

/*
 * The terms of an inner query only have to hold every changed row between them. Their signs are
 * ignored and they may overlap, which makes them fewer and simpler.
 */
typedef enum Purpose
{
	TO_SUM,
	TO_FIND_AFFECTED
} Purpose;

static List *find_terms(const Query *query, Purpose purpose);

/* NULL if the changing table is not in the tree. */
static RangeTblEntry *
changing_entry_in(const void *tree)
{
	ListCell *cell;

	foreach (cell, table_entries_in((Node *) tree))
		if (version_of(lfirst(cell)) == CHANGING_TABLE)
			return lfirst(cell);
	return NULL;
}

static Term *
make_term(const Query *query, TableVersion version, int sign)
{
	Term *term = palloc(sizeof(Term));

	*term = (Term){copyObjectImpl(query), sign};
	set_version(changing_entry_in(term->query), version);
	return term;
}

/* The range table indexes of an item of FROM and of all items within it. */
static Bitmapset *
indexes_under(const Node *item)
{
	check_stack_depth();
	if (IsA(item, RangeTblRef))
		return bms_make_singleton(((const RangeTblRef *) item)->rtindex);

	const JoinExpr *join = castNode(JoinExpr, (Node *) item);

	return bms_add_member(bms_join(indexes_under(join->larg), indexes_under(join->rarg)),
						  join->rtindex);
}

static bool
item_is_changing(const Query *query, const Node *item)
{
	Bitmapset *indexes = indexes_under(item);

	for (int index = 0; (index = bms_next_member(indexes, index)) > 0;)
		if (changing_entry_in(rt_fetch(index, query->rtable)) != NULL)
			return true;
	return changing_entry_in(item) != NULL;
}

/*
 * Descends through FROM toward the changing table, but never into an outer join's optional side.
 * So no join above the item that this returns can make its columns NULL, and a condition on them
 * may go in the query's WHERE.
 */
static const Node *
deepest_preserved_item(const Query *query, const Node *item)
{
	const JoinExpr *join = (const JoinExpr *) item;
	List *children = IsA(item, FromExpr)			? ((const FromExpr *) item)->fromlist
					 : IsA(item, RangeTblRef)		? NIL
					 : join->jointype == JOIN_LEFT	? list_make1(join->larg)
					 : join->jointype == JOIN_RIGHT ? list_make1(join->rarg)
													: list_make2(join->larg, join->rarg);
	ListCell *cell;

	foreach (cell, children)
		if (item_is_changing(query, lfirst(cell)))
			return deepest_preserved_item(query, lfirst(cell));
	return item;
}

static List *
terms_through_subquery(const Query *query, int index, Purpose purpose)
{
	List *terms = find_terms(rt_fetch(index, query->rtable)->subquery, purpose);
	ListCell *cell;

	foreach (cell, terms)
	{
		Term *term = lfirst(cell);
		Query *around = copyObjectImpl(query);

		rt_fetch(index, around->rtable)->subquery = term->query;
		term->query = around;
	}
	return terms;
}

/* A query with the same columns and no rows. */
static Query *
empty_query_like(const Query *query)
{
	Query *empty = makeNode(Query);
	ListCell *cell;

	empty->commandType = CMD_SELECT;
	empty->jointree = makeFromExpr(NIL, makeBoolConst(false, false));
	foreach (cell, query->targetList)
	{
		TargetEntry *output = lfirst(cell);
		Node *value = (Node *) output->expr;

		if (!output->resjunk)
			empty->targetList =
				lappend(empty->targetList,
						makeTargetEntry((Expr *) makeNullConst(exprType(value), exprTypmod(value),
															   exprCollation(value)),
										output->resno, output->resname, false));
	}
	return empty;
}

/* The other branches are emptied and not removed, since they take part in choosing the types. */
static List *
terms_through_union(const Query *query, Purpose purpose)
{
	Query *copy = copyObjectImpl(query);
	int changing_branch = 0;
	ListCell *cell;

	foreach (cell, copy->rtable)
	{
		RangeTblEntry *entry = lfirst(cell);

		if (changing_entry_in(entry) != NULL)
			changing_branch = foreach_current_index(cell) + 1;
		else if (entry->rtekind == RTE_SUBQUERY)
			entry->subquery = empty_query_like(entry->subquery);
	}
	Assert(changing_branch != 0);
	return terms_through_subquery(copy, changing_branch, purpose);
}

typedef struct Nesting
{
	Bitmapset *inner_indexes;
	Index depth;
} Nesting;

/* The query has become a subquery of its former self, and has kept only the inner entries. */
static bool
point_variables_outward(Node *node, void *context)
{
	Nesting nesting = *(Nesting *) context;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
	{
		nesting.depth++;
		return query_tree_walker((Query *) node, point_variables_outward, &nesting, 0);
	}
	if (!IsA(node, Var))
		return expression_tree_walker(node, point_variables_outward, context);

	Var *variable = (Var *) node;

	if (variable->varlevelsup > nesting.depth ||
		(variable->varlevelsup == nesting.depth &&
		 !bms_is_member(variable->varno, nesting.inner_indexes)))
		variable->varlevelsup++;
	return false;
}

/* For `a LEFT JOIN b ON condition`, this is EXISTS (SELECT FROM b WHERE condition). */
static SubLink *
matches_of_join(const Query *query, const JoinExpr *join)
{
	Node *optional_side = join->jointype == JOIN_LEFT ? join->rarg : join->larg;
	Nesting nesting = {indexes_under(optional_side), 0};
	Query *matches = copyObjectImpl(query);
	SubLink *link = makeNode(SubLink);
	ListCell *cell;

	matches->jointree = copyObjectImpl(makeFromExpr(list_make1(optional_side), join->quals));
	matches->targetList = matches->sortClause = NIL;
	matches->hasTargetSRFs = false;
	foreach (cell, matches->rtable)
		if (!bms_is_member(foreach_current_index(cell) + 1, nesting.inner_indexes))
			*(RangeTblEntry *) lfirst(cell) = (RangeTblEntry){
				.type = T_RangeTblEntry, .rtekind = RTE_RESULT, .eref = makeAlias("unused", NIL)};
	query_tree_walker(matches, point_variables_outward, &nesting, 0);
	link->subLinkType = EXISTS_SUBLINK;
	link->subselect = (Node *) matches;
	link->location = -1;
	return link;
}

static Node *
boolean_test(Node *value, BoolTestType type)
{
	BooleanTest *test = makeNode(BooleanTest);

	test->arg = (Expr *) value;
	test->booltesttype = type;
	test->location = -1;
	return (Node *) test;
}

typedef struct LinkSearch
{
	bool only_truth_matters; /* the node is a condition, for which NULL is the same as false */
	SubLink **found;
} LinkSearch;

/*
 * Finds the subquery that has the changing table, and makes of it a test that is true if the
 * subquery has any row that could bear on its result.
 */
static bool
find_matches_of_link(Node *node, void *context)
{
	LinkSearch search = *(LinkSearch *) context;

	if (node == NULL || IsA(node, Query))
		return false;
	if (!IsA(node, SubLink) || changing_entry_in(((SubLink *) node)->subselect) == NULL)
	{
		search.only_truth_matters &= IsA(node, List) || is_andclause(node) || is_orclause(node);
		return expression_tree_walker(node, find_matches_of_link, &search);
	}

	SubLink *link = *search.found = copyObjectImpl(node);

	if (link->subLinkType == ALL_SUBLINK)
	{
		link->subLinkType = ANY_SUBLINK;
		link->testexpr = boolean_test(link->testexpr, IS_NOT_TRUE);
	}
	else if (link->subLinkType != ANY_SUBLINK)
	{
		link->subLinkType = EXISTS_SUBLINK;
		link->testexpr = NULL;
		link->operName = NIL;
	}
	else if (!search.only_truth_matters)
		link->testexpr = boolean_test(link->testexpr, IS_NOT_FALSE);
	return true;
}

/* NULL if the expression does not have the changing table. */
static SubLink *
matches_in(void *expression, bool is_condition)
{
	SubLink *found = NULL;

	find_matches_of_link(expression, &(LinkSearch){is_condition, &found});
	return found;
}

static Term *
restricted_term(const Query *query, TableVersion version, int sign, List *conditions)
{
	Term *term = make_term(query, version, sign);
	FromExpr *from = term->query->jointree;

	from->quals = make_and_qual(from->quals, copyObjectImpl(make_ands_explicit(conditions)));
	term->query->hasSubLinks = true;
	return term;
}

/*
 * `matches` tests whether a row of the query matches any row of the inner query. There is a pair of
 * terms for each of the inner query's terms, since one test with OR could use no index.
 */
static List *
terms_for_affected_rows(const Query *query, const SubLink *matches, Purpose purpose)
{
	List *inner_terms = find_terms((Query *) matches->subselect, TO_FIND_AFFECTED);
	List *not_counted_yet = NIL;
	List *terms = NIL;
	ListCell *cell;

	if (list_length(inner_terms) > MOST_INNER_TERMS)
		return NIL;
	foreach (cell, inner_terms)
	{
		SubLink *is_affected = memcpy(palloc(sizeof(SubLink)), matches, sizeof(SubLink));
		List *conditions = lcons(is_affected, list_copy(not_counted_yet));

		is_affected->subselect = (Node *) ((Term *) lfirst(cell))->query;
		terms = lappend(terms, restricted_term(query, NEW_TABLE, 1, conditions));
		terms = lappend(terms, restricted_term(query, OLD_TABLE, -1, conditions));
		if (purpose == TO_SUM)
			not_counted_yet =
				lappend(not_counted_yet, boolean_test((Node *) is_affected, IS_NOT_TRUE));
	}
	return terms;
}

static List *
terms_through_entry(const Query *query, int index, Purpose purpose)
{
	RangeTblEntry *entry = rt_fetch(index, query->rtable);
	SubLink *in_policy = matches_in(entry->securityQuals, true);

	if (in_policy != NULL)
		return terms_for_affected_rows(query, in_policy, purpose);
	if (entry->rtekind == RTE_SUBQUERY)
		return terms_through_subquery(query, index, purpose);
	if (purpose == TO_FIND_AFFECTED)
		return list_make1(make_term(query, ADDED_AND_REMOVED_ROWS, 0));
	return list_make2(make_term(query, ADDED_ROWS, 1), make_term(query, REMOVED_ROWS, -1));
}

static List *
find_terms(const Query *query, Purpose purpose)
{
	check_stack_depth();
	if (query->setOperations != NULL)
		return terms_through_union(query, purpose);

	const Node *item = deepest_preserved_item(query, (Node *) query->jointree);
	const JoinExpr *join = (const JoinExpr *) item;
	SubLink *matches;

	if (IsA(item, RangeTblRef))
		return terms_through_entry(query, ((const RangeTblRef *) item)->rtindex, purpose);
	if (IsA(item, JoinExpr))
		matches = join->jointype == JOIN_INNER ? matches_in(join->quals, true)
											   : matches_of_join(query, join);
	else if ((matches = matches_in(query->jointree->quals, true)) == NULL)
		matches = matches_in(query->targetList, false);
	if (matches == NULL)
		elog(ERROR, "a changed table is in an unexpected part of its query");
	return terms_for_affected_rows(query, matches, purpose);
}

List *
terms_of(const Query *query)
{
	return find_terms(query, TO_SUM);
}
