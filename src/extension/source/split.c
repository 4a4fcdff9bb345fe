/*
 * Lifting conjuncts out of a query. See split.h.
 *
 * A filter may move up past a projection, another filter, an inner join, the preserved side of an
 * outer join, and UNION ALL, if each step passes on the attributes that the filter needs. It may
 * not move past anything whose output depends on which rows there are together.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog.h"
#include "chunks.h"
#include "columns/attributes.h"
#include "compat.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "source/condition_text.h"
#include "source/device_condition.h"
#include "source/outer_values.h"
#include "source/split.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/syscache.h"

#define UNDER_OUTER_JOIN "it decides which rows an outer join matches"
#define UNDER_GROUPING "its rows are then grouped, made distinct or combined with others"

typedef struct Lifter
{
	const Query *values;
	const char *barrier_obstacle; /* why nothing may leave a policy or a barrier view, or NULL */
	Bitmapset *unliftable;		  /* outer values that stay in the shared query in any case */
	int most_lifted;

	List *range_tables; /* of the queries around the node, innermost first */
	List *conjuncts;
	Bitmapset *described; /* the outer values of the conjuncts that stay */
	int lifted;
} Lifter;

/* One SELECT of a UNION ALL. A query without a set operation is its own only branch. */
typedef struct Branch
{
	Query *query;
	RangeTblEntry *entry; /* in the union, or NULL */
	List *conditions;
	List *attributes; /* the expression for each of the union's attributes, or NULL for a gap */
} Branch;

static List *lift_from_query(Lifter *lifter, Query *query, const char *obstacle);

static void
describe(Lifter *lifter, Node *expression, const char *obstacle)
{
	Conjunct *conjunct = palloc(sizeof(Conjunct));

	*conjunct =
		(Conjunct){condition_text(expression, lifter->range_tables, lifter->values), obstacle};
	lifter->conjuncts = lappend(lifter->conjuncts, conjunct);
	if (obstacle != NULL)
		lifter->described = bms_join(lifter->described, outer_values_in(expression));
}

/*
 * Returns what remains of a clause, or NULL, and appends the rest to `lifted`. Here and below,
 * `obstacle` says why nothing may be lifted from this part of the query, or is NULL.
 */
static Node *
lift_from_clause(Lifter *lifter, Node *clause, const char *obstacle, List **lifted)
{
	Bitmapset *values = outer_values_in(clause);
	Node *condition = NULL;
	List *kept = NIL;
	ListCell *cell;

	if (values == NULL)
		return clause;
	if (is_andclause(clause))
	{
		foreach (cell, ((BoolExpr *) clause)->args)
			kept = lappend(kept, lift_from_clause(lifter, lfirst(cell), obstacle, lifted));
		kept = list_difference_ptr(kept, list_make1(NULL));
		return kept != NIL ? (Node *) make_ands_explicit(kept) : NULL;
	}
	if (obstacle == NULL)
		condition = as_device_condition(clause, &obstacle);
	if (obstacle == NULL && lifter->lifted == lifter->most_lifted)
		obstacle = "the copy has no room for more attributes";
	if (obstacle == NULL && bms_is_subset(values, lifter->unliftable))
		obstacle = "another use of its value needs a copy for each value";
	describe(lifter, clause, obstacle);
	if (obstacle != NULL)
		return clause;
	lifter->lifted++;
	*lifted = lappend(*lifted, condition);
	return NULL;
}

static void
name_new_outputs(RangeTblEntry *entry)
{
	while (list_length(entry->eref->colnames) <
		   count_nonjunk_tlist_entries(entry->subquery->targetList))
		entry->eref->colnames = lappend(entry->eref->colnames, makeString("attribute"));
}

static Var *
column_of(Node *comparison)
{
	return linitial_node(Var, arguments_of_comparison(comparison));
}

static List *
lift_from_entry(Lifter *lifter, int number, const char *obstacle)
{
	RangeTblEntry *entry = rt_fetch(number, linitial(lifter->range_tables));
	const char *barrier_obstacle = obstacle != NULL ? obstacle : lifter->barrier_obstacle;
	List *lifted = NIL;
	ListCell *cell;

	if (entry->rtekind == RTE_SUBQUERY)
	{
		lifted = lift_from_query(lifter, entry->subquery,
								 entry->security_barrier ? barrier_obstacle : obstacle);
		name_new_outputs(entry);
		foreach (cell, comparisons_in((Node *) lifted))
			column_of(lfirst(cell))->varnosyn = column_of(lfirst(cell))->varno = number;
	}
	foreach (cell, entry->securityQuals)
	{
		lfirst(cell) = lift_from_clause(lifter, lfirst(cell), barrier_obstacle, &lifted);
		if (lfirst(cell) == NULL)
			entry->securityQuals = foreach_delete_current(entry->securityQuals, cell);
	}
	return lifted;
}

/* Returns device conditions whose attributes are expressions over the innermost range table. */
static List *
lift_from_join_tree(Lifter *lifter, Node *node, const char *obstacle)
{
	List *lifted = NIL;
	ListCell *cell;

	check_stack_depth();
	if (IsA(node, RangeTblRef))
		return lift_from_entry(lifter, ((RangeTblRef *) node)->rtindex, obstacle);
	if (IsA(node, FromExpr))
	{
		FromExpr *from = (FromExpr *) node;

		foreach (cell, from->fromlist)
			lifted = list_concat(lifted, lift_from_join_tree(lifter, lfirst(cell), obstacle));
		from->quals = lift_from_clause(lifter, from->quals, obstacle, &lifted);
		return lifted;
	}

	JoinExpr *join = castNode(JoinExpr, node);
	const char *outer =
		obstacle != NULL || join->jointype == JOIN_INNER ? obstacle : UNDER_OUTER_JOIN;

	lifted =
		lift_from_join_tree(lifter, join->larg, join->jointype == JOIN_LEFT ? obstacle : outer);
	lifted =
		list_concat(lifted, lift_from_join_tree(lifter, join->rarg,
												join->jointype == JOIN_RIGHT ? obstacle : outer));
	join->quals = lift_from_clause(lifter, join->quals, outer, &lifted);
	return lifted;
}

static bool
combines_rows(const Query *query)
{
	return query->hasAggs || query->groupClause != NIL || query->groupingSets != NIL ||
		   query->havingQual != NULL || query->distinctClause != NIL || query->hasWindowFuncs ||
		   query->limitCount != NULL || query->limitOffset != NULL || query->setOperations != NULL;
}

static List *
lift_from_select(Lifter *lifter, Query *query, const char *obstacle)
{
	lifter->range_tables = lcons(query->rtable, lifter->range_tables);

	List *lifted =
		lift_from_join_tree(lifter, (Node *) query->jointree,
							obstacle == NULL && combines_rows(query) ? UNDER_GROUPING : obstacle);

	lifter->range_tables = list_delete_first(lifter->range_tables);
	return lifted;
}

/* The nodes of a tree of set operations, with its leaves from left to right. */
static List *
nodes_of_set_operation(Node *node)
{
	check_stack_depth();
	if (!IsA(node, SetOperationStmt))
		return list_make1(node);
	return lappend(list_concat(nodes_of_set_operation(((SetOperationStmt *) node)->larg),
							   nodes_of_set_operation(((SetOperationStmt *) node)->rarg)),
				   node);
}

static Branch *
lift_from_branch(Lifter *lifter, Query *query, RangeTblEntry *entry, const char *obstacle)
{
	Branch *branch = palloc(sizeof(Branch));

	*branch = (Branch){query, entry, lift_from_select(lifter, query, obstacle)};
	return branch;
}

/*
 * A branch that has its own ORDER BY or WITH may be another set operation, which has no select list
 * to add an attribute to.
 */
static bool
passes_on_attributes(const Query *query, const Node *node)
{
	const SetOperationStmt *operation = (const SetOperationStmt *) node;

	if (IsA(node, SetOperationStmt))
		return operation->op == SETOP_UNION && operation->all;

	const Query *branch = rt_fetch(((const RangeTblRef *) node)->rtindex, query->rtable)->subquery;

	return branch->setOperations == NULL;
}

static List *
lift_from_union(Lifter *lifter, Query *query, const char *obstacle)
{
	List *nodes = nodes_of_set_operation(query->setOperations);
	List *branches = NIL;
	ListCell *cell;

	foreach (cell, nodes)
		if (obstacle == NULL && !passes_on_attributes(query, lfirst(cell)))
			obstacle = UNDER_GROUPING;
	lifter->range_tables = lcons(query->rtable, lifter->range_tables);
	foreach (cell, nodes)
		if (IsA(lfirst(cell), RangeTblRef))
		{
			RangeTblEntry *entry = rt_fetch(((RangeTblRef *) lfirst(cell))->rtindex, query->rtable);

			branches =
				lappend(branches, lift_from_branch(lifter, entry->subquery, entry, obstacle));
		}
	lifter->range_tables = list_delete_first(lifter->range_tables);
	return branches;
}

static Var *
output_like(const Node *expression, int number)
{
	return makeVar(0, (AttrNumber) number, exprType(expression), -1, exprCollation(expression), 0);
}

/*
 * Replaces the attribute of a comparison by an output of the union. `outputs` has a Var for each
 * attribute so far, and `next` is the number of the next output. Branches share outputs by type.
 */
static void
assign_output(Branch *branch, List *arguments, List **outputs, int *next)
{
	Node *attribute = linitial(arguments);
	int chosen = -1;
	ListCell *cell;

	foreach (cell, *outputs)
	{
		int i = foreach_current_index(cell);

		if (i == list_length(branch->attributes))
			branch->attributes = lappend(branch->attributes, NULL);
		if (equal(list_nth(branch->attributes, i), attribute) ||
			(chosen < 0 && list_nth(branch->attributes, i) == NULL &&
			 exprType(lfirst(cell)) == exprType(attribute) &&
			 exprCollation(lfirst(cell)) == exprCollation(attribute)))
			chosen = i;
	}
	if (chosen < 0)
	{
		chosen = list_length(*outputs);
		*outputs = lappend(*outputs, output_like(attribute, *next));
		*next += attribute_words(exprType(attribute));
		branch->attributes = lappend(branch->attributes, NULL);
	}
	lfirst(list_nth_cell(branch->attributes, chosen)) = attribute;
	linitial(arguments) = copyObjectImpl(list_nth(*outputs, chosen));
}

/* Outputs come before the entries that only ORDER BY uses. */
static void
add_output(Query *query, Node *expression)
{
	ListCell *cell;

	query->targetList =
		list_insert_nth(query->targetList, count_nonjunk_tlist_entries(query->targetList),
						makeTargetEntry((Expr *) expression, 0, "attribute", false));
	foreach (cell, query->targetList)
		lfirst_node(TargetEntry, cell)->resno = (AttrNumber) (foreach_current_index(cell) + 1);
}

static void
add_attribute_outputs(const Branch *branch, List *outputs)
{
	ListCell *cell;

	foreach (cell, outputs)
	{
		const Var *output = lfirst(cell);
		int i = foreach_current_index(cell);
		Node *own = i < list_length(branch->attributes) ? list_nth(branch->attributes, i) : NULL;

		add_output(branch->query,
				   own != NULL ? own
							   : (Node *) makeNullConst(output->vartype, -1, output->varcollid));
		if (attribute_words(output->vartype) == 2)
			add_output(branch->query, makeBoolConst(false, false));
	}
	if (branch->entry != NULL)
		name_new_outputs(branch->entry);
}

/* Gives a union the outputs that its first branch has gained. */
static void
widen_union(Query *query, const Query *first_branch)
{
	List *nodes = nodes_of_set_operation(query->setOperations);
	ListCell *cell;

	for (int i = list_length(query->targetList);
		 i < count_nonjunk_tlist_entries(first_branch->targetList); i++)
	{
		Var *output = output_like(
			(Node *) list_nth_node(TargetEntry, first_branch->targetList, i)->expr, i + 1);

		output->varnosyn = output->varno = linitial_node(RangeTblRef, nodes)->rtindex;
		add_output(query, (Node *) output);
		foreach (cell, nodes)
		{
			SetOperationStmt *operation = lfirst(cell);

			if (!IsA(operation, SetOperationStmt))
				continue;
			operation->colTypes = lappend_oid(operation->colTypes, output->vartype);
			operation->colTypmods = lappend_int(operation->colTypmods, -1);
			operation->colCollations = lappend_oid(operation->colCollations, output->varcollid);
		}
	}
}

/* Where the branches' conditions differ, one more attribute says which branch a row is from. */
static List *
conditions_by_branch(List *branches, List **outputs, int next)
{
	List *alternatives = NIL;
	ListCell *cell;

	foreach (cell, branches)
	{
		Branch *branch = lfirst(cell);
		Node *number = (Node *) makeConst(INT4OID, -1, InvalidOid, sizeof(int32),
										  Int32GetDatum(foreach_current_index(cell)), false, true);
		Node *is_this_branch =
			attribute_equals((Node *) output_like(number, next), foreach_current_index(cell));

		while (list_length(branch->attributes) < list_length(*outputs))
			branch->attributes = lappend(branch->attributes, NULL);
		branch->attributes = lappend(branch->attributes, number);
		alternatives =
			lappend(alternatives, make_andclause(lappend(branch->conditions, is_this_branch)));
	}
	*outputs = lappend(*outputs, makeVar(0, (AttrNumber) next, INT4OID, -1, InvalidOid, 0));
	return list_make1(make_orclause(alternatives));
}

/* Adds outputs to the query, and returns device conditions whose attributes are those outputs. */
static List *
lift_from_query(Lifter *lifter, Query *query, const char *obstacle)
{
	List *branches = query->setOperations != NULL
						 ? lift_from_union(lifter, query, obstacle)
						 : list_make1(lift_from_branch(lifter, query, NULL, obstacle));
	const Branch *first = linitial(branches);
	int next = count_nonjunk_tlist_entries(query->targetList) + 1;
	List *outputs = NIL;
	bool are_alike = true;
	ListCell *cell, *comparison;

	foreach (cell, branches)
	{
		Branch *branch = lfirst(cell);

		foreach (comparison, comparisons_in((Node *) branch->conditions))
			assign_output(branch, arguments_of_comparison(lfirst(comparison)), &outputs, &next);
		are_alike &= equal(branch->conditions, first->conditions);
	}

	List *conditions =
		are_alike ? first->conditions : conditions_by_branch(branches, &outputs, next);

	foreach (cell, branches)
		add_attribute_outputs(lfirst(cell), outputs);
	if (query->setOperations != NULL)
		widen_union(query, first->query);
	return conditions;
}

bool
may_read_all_rows(const List *tables, Oid role)
{
	ListCell *cell;

	foreach (cell, tables)
	{
		Oid table = lfirst_oid(cell);

		if (!owns_relation(table, role) &&
			(pg_class_aclcheck(table, role, ACL_SELECT) != ACLCHECK_OK ||
			 check_usage(get_rel_namespace(table), role) != ACLCHECK_OK ||
			 check_enable_rls(table, role, true) == RLS_ENABLED))
			return false;
	}
	return true;
}

static Oid
owner_of(Oid relid)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));

	if (row == NULL)
		elog(ERROR, "cache lookup failed for relation %u", relid);

	Oid owner = ((Form_pg_class) GETSTRUCT(row))->relowner;

	ReleaseSysCache(row);
	return owner;
}

/*
 * Once a policy is lifted, the views above it compute their expressions on hidden rows too. Errors
 * are dropped, but whoever writes such a view could still learn any value from how long it takes.
 * So could whoever writes a pattern's expressions.
 */
static const char *
barrier_obstacle_in(const PlannedStmt *plan, const List *tables, const char *sql)
{
	ListCell *cell;

	if (strncmp(sql, HAS_CALLERS_EXPRESSION, strlen(HAS_CALLERS_EXPRESSION)) == 0 &&
		!may_read_all_rows(tables, GetUserId()))
		return "the pattern's expressions must not see the rows that it hides";
	foreach (cell, plan->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (entry->relkind == RELKIND_VIEW && OidIsValid(entry->relid) &&
			!may_read_all_rows(tables, owner_of(entry->relid)))
			return psprintf("it hides rows from the owner of view \"%s\"",
							get_rel_name(entry->relid));
	}
	return NULL;
}

static List *
tables_named_in(const Query *query)
{
	List *tables = NIL;
	ListCell *cell;

	foreach (cell, relations_in_query((Query *) query))
		if (get_rel_relkind(lfirst_oid(cell)) != RELKIND_VIEW)
			tables = lappend_oid(tables, lfirst_oid(cell));
	return tables;
}

/* Numbers the condition's attributes from the first attribute column, and lists their types. */
static void
finish_condition(Split *split, List *conditions, int own_columns)
{
	List *outputs = split->query->targetList;
	ListCell *cell;

	foreach (cell, comparisons_in((Node *) conditions))
		column_of(lfirst(cell))->varattno -= own_columns;
	split->condition = (Node *) make_andclause(conditions);
	for (int i = own_columns; i < list_length(outputs);)
	{
		Oid type = exprType((Node *) list_nth_node(TargetEntry, outputs, i)->expr);

		split->attribute_types = lappend_oid(split->attribute_types, type);
		i += attribute_words(type);
	}
}

Split
split_query(const Query *query, const Query *values, const PlannedStmt *plan, const char *sql)
{
	Split split = {.tables = tables_named_in(query)};
	Lifter rules = {values, barrier_obstacle_in(plan, split.tables, sql),
					.most_lifted = PG_INT32_MAX};
	Lifter lifter;
	List *conditions;

	/*
	 * Only a finished split shows whether its attributes fit an upload, and which outer values the
	 * shared query still uses. If either is amiss, the split is made again under stricter rules.
	 */
	for (;;)
	{
		lifter = rules;
		split.query = copyObjectImpl(query);
		conditions = lift_from_query(&lifter, split.query, NULL);

		Bitmapset *remaining = outer_values_in((Node *) split.query);

		if (list_length(split.query->targetList) > MAX_COLUMNS)
			rules.most_lifted = lifter.lifted - 1;
		else if (!bms_is_subset(remaining, rules.unliftable))
			rules.unliftable = bms_join(rules.unliftable, remaining);
		else
			break;
	}
	for (int number = -1; (number = bms_next_member(rules.unliftable, number)) >= 0;)
		if (!bms_is_member(number, lifter.described))
			describe(&lifter, outer_value_expression(values, number),
					 "it is used elsewhere than in a condition that could be moved");
	if (conditions == NIL)
		return (Split){.conjuncts = lifter.conjuncts};
	split.conjuncts = lifter.conjuncts;
	finish_condition(&split, conditions, list_length(query->targetList));
	split.values = renumber_outer_values(split.query, values, &split.kept_values);
	return split;
}

static bool
has_conjunct(const List *conjuncts, const Conjunct *sought)
{
	ListCell *cell;

	foreach (cell, conjuncts)
	{
		const Conjunct *each = lfirst(cell);

		if (strcmp(each->text, sought->text) == 0 &&
			(each->obstacle == NULL) == (sought->obstacle == NULL))
			return true;
	}
	return false;
}

/* Each conjunct is listed once, though a union's branches or a self-join's sides may repeat it. */
List *
copy_conjuncts(const List *conjuncts, const char *obstacle)
{
	List *copies = NIL;
	ListCell *cell;

	foreach (cell, conjuncts)
	{
		const Conjunct *conjunct = lfirst(cell);
		const char *reason = conjunct->obstacle != NULL ? conjunct->obstacle : obstacle;
		Conjunct *copy = palloc(sizeof(Conjunct));

		*copy = (Conjunct){pstrdup(conjunct->text), reason != NULL ? pstrdup(reason) : NULL};
		if (!has_conjunct(copies, copy))
			copies = lappend(copies, copy);
	}
	return copies;
}

Split *
keep_split(const Split *split)
{
	Split *kept = palloc(sizeof(Split));

	*kept = (Split){.conjuncts = copy_conjuncts(split->conjuncts, NULL),
					.condition = copyObject(split->condition),
					.attribute_types = list_copy(split->attribute_types),
					.kept_values = list_copy(split->kept_values),
					.tables = list_copy(split->tables)};
	return kept;
}
