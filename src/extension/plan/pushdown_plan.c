/*
 * Choosing what the engine can do exactly as PostgreSQL would. It compares integers, doubles, times
 * and uuids by their types' default order, and text by its bytes.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_type.h"
#include "comparisons.h"
#include "compat.h"
#include "key_types.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "plan/pushdown.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

/* Each condition takes three of a call's arguments, and a pass over the rows. */
#define MAX_CONDITIONS 32
#define NOT_NULL (COMPARES_LESS | COMPARES_EQUAL | COMPARES_GREATER)

/*
 * Without references to an outer query's columns or to the working table of a recursive one, each
 * internal parameter is the value of a subquery that runs once.
 */
static bool
has_outer_references(const PlannerInfo *root)
{
	for (const PlannerInfo *outer = root->parent_root; outer != NULL; outer = outer->parent_root)
		if (outer->plan_params != NIL || outer->hasRecursion)
			return true;
	return false;
}

bool
is_fixed_for_statement(PlannerInfo *root, Node *expression)
{
	return !contain_var_clause(expression) && !contain_volatile_functions(expression) &&
		   !contain_subplans(expression) &&
		   (!has_outer_references(root) || pull_paramids((Expr *) expression) == NULL);
}

/* The scan's column that an expression is, in any collation, if the engine can compare it. */
static Var *
comparable_column(Node *expression, const RelOptInfo *rel)
{
	if (IsA(expression, RelabelType) && exprType(expression) == TEXTOID)
		expression = (Node *) ((RelabelType *) expression)->arg;

	Var *column = (Var *) expression;

	if (!IsA(column, Var) || column->varno != rel->relid || column->varattno <= 0)
		return NULL;
	switch (column->vartype)
	{
		case INT8OID:
		case FLOAT8OID:
		case UUIDOID:
		case TEXTOID:
		case DATEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return column;
		default:
			return NULL;
	}
}

/* The outcomes that an operator of the type's default order accepts, or 0 for any other. */
static int
accepted_outcomes(Oid opno, Oid type)
{
	static const int by_strategy[] = {[BTLessStrategyNumber] = COMPARES_LESS,
									  [BTLessEqualStrategyNumber] = COMPARES_LESS | COMPARES_EQUAL,
									  [BTEqualStrategyNumber] = COMPARES_EQUAL,
									  [BTGreaterEqualStrategyNumber] =
										  COMPARES_GREATER | COMPARES_EQUAL,
									  [BTGreaterStrategyNumber] = COMPARES_GREATER};
	Oid family = lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf;

	if (get_op_opfamily_strategy(get_negator(opno), family) == BTEqualStrategyNumber)
		return COMPARES_LESS | COMPARES_GREATER;
	return by_strategy[get_op_opfamily_strategy(opno, family)];
}

static bool
widens_exactly(Oid from, Oid to)
{
	return from == to || (to == INT8OID && (from == INT4OID || from == INT2OID)) ||
		   (to == FLOAT8OID && from == FLOAT4OID);
}

static bool
compares_bytes(Oid collation, int accepts)
{
	bool is_equality = accepts == COMPARES_EQUAL || accepts == (COMPARES_LESS | COMPARES_GREATER);

	return OidIsValid(collation) && (is_equality ? get_collation_isdeterministic(collation)
												 : collation_is_bytewise(collation));
}

static void
add_condition(Pushdown *pushdown, const Var *column, int accepts, Oid opno, bool is_any,
			  Node *value)
{
	pushdown->conditions = lappend(pushdown->conditions,
								   list_make4_int(column->varattno, accepts, (int) opno, is_any));
	pushdown->values = lappend(pushdown->values, value);
}

/* `column operator value`, or with `is_any`, `column operator ANY (value)`. */
typedef struct Candidate
{
	Node *column;
	Oid opno;
	Node *value;
	Oid collation;
	bool is_any;
} Candidate;

static bool
take_comparison(Pushdown *pushdown, PlannerInfo *root, RelOptInfo *rel, Candidate candidate)
{
	const Var *column = comparable_column(candidate.column, rel);

	if (column == NULL || !is_fixed_for_statement(root, candidate.value))
		return false;

	int accepts = accepted_outcomes(candidate.opno, column->vartype);
	Oid type = exprType(candidate.value);

	if (accepts == 0 || (candidate.is_any && accepts != COMPARES_EQUAL) ||
		!widens_exactly(candidate.is_any ? get_element_type(type) : type, column->vartype) ||
		(column->vartype == TEXTOID && !compares_bytes(candidate.collation, accepts)))
		return false;
	add_condition(pushdown, column, accepts, candidate.opno, candidate.is_any, candidate.value);
	return true;
}

static bool
take_null_test(Pushdown *pushdown, RelOptInfo *rel, const NullTest *test)
{
	const Var *column = comparable_column((Node *) test->arg, rel);

	if (column != NULL)
		add_condition(pushdown, column, test->nulltesttype == IS_NULL ? COMPARES_NULL : NOT_NULL,
					  InvalidOid, false, (Node *) makeNullConst(INT8OID, -1, InvalidOid));
	return column != NULL;
}

static bool
take_condition(Pushdown *pushdown, PlannerInfo *root, RelOptInfo *rel, Expr *clause)
{
	if (IsA(clause, NullTest))
		return take_null_test(pushdown, rel, (NullTest *) clause);
	if (IsA(clause, ScalarArrayOpExpr))
	{
		const ScalarArrayOpExpr *any = (ScalarArrayOpExpr *) clause;

		return any->useOr &&
			   take_comparison(pushdown, root, rel,
							   (Candidate){linitial(any->args), any->opno, lsecond(any->args),
										   any->inputcollid, true});
	}
	if (!is_opclause(clause) || get_rightop(clause) == NULL)
		return false;

	const OpExpr *test = (OpExpr *) clause;
	Node *left = get_leftop(clause);
	Node *right = get_rightop(clause);

	return take_comparison(pushdown, root, rel,
						   (Candidate){left, test->opno, right, test->inputcollid}) ||
		   take_comparison(pushdown, root, rel,
						   (Candidate){right, get_commutator(test->opno), left, test->inputcollid});
}

List *
pushdown_conditions(Pushdown *pushdown, PlannerInfo *root, RelOptInfo *rel)
{
	List *taken = NIL;
	ListCell *cell;

	foreach (cell, rel->baserestrictinfo)
		if (list_length(taken) < MAX_CONDITIONS &&
			take_condition(pushdown, root, rel, lfirst_node(RestrictInfo, cell)->clause))
			taken = lappend(taken, lfirst(cell));
	return taken;
}

/* Returns NIL if the engine cannot sort by the clause. */
static List *
sort_key_of(PlannerInfo *root, RelOptInfo *rel, SortGroupClause *clause)
{
	Node *expression = get_sortgroupclause_expr(clause, root->processed_tlist);
	const Var *column = comparable_column(expression, rel);

	if (column == NULL)
		return NIL;

	int accepts = accepted_outcomes(clause->sortop, column->vartype);

	if (accepts == 0 ||
		(column->vartype == TEXTOID && !compares_bytes(exprCollation(expression), accepts)))
		return NIL;
	return list_make3_int(column->varattno, accepts == COMPARES_GREATER, clause->nulls_first);
}

/* Whether each row of the scan is one row of the query, before its ORDER BY and LIMIT. */
static bool
is_whole_query(const PlannerInfo *root, const RelOptInfo *rel)
{
	const Query *query = root->parse;

	return bms_equal(rel->relids, root->all_baserels) && !query->hasAggs &&
		   query->groupClause == NIL && query->groupingSets == NIL && !root->hasHavingQual &&
		   !query->hasWindowFuncs && query->distinctClause == NIL && !query->hasTargetSRFs;
}

bool
pushdown_limit(Pushdown *pushdown, PlannerInfo *root, RelOptInfo *rel, bool is_ordered)
{
	const Query *query = root->parse;
	List *sort_keys = NIL;
	ListCell *cell;

	if (query->limitCount == NULL || query->limitOption == LIMIT_OPTION_WITH_TIES ||
		(IsA(query->limitCount, Const) && ((Const *) query->limitCount)->constisnull) ||
		!is_whole_query(root, rel) || list_length(query->sortClause) > MAX_COLUMNS)
		return false;

	List *limit = query->limitOffset != NULL ? list_make2(query->limitCount, query->limitOffset)
											 : list_make1(query->limitCount);

	if (!is_fixed_for_statement(root, (Node *) limit))
		return false;
	foreach (cell, is_ordered ? NIL : query->sortClause)
	{
		sort_keys = lappend(sort_keys, sort_key_of(root, rel, lfirst(cell)));
		if (llast(sort_keys) == NIL)
			return false;
	}
	pushdown->sort_keys = sort_keys;
	pushdown->limit = limit;
	return true;
}

bool
pushdown_leading_rows(Pushdown *pushdown, PlannerInfo *root, RelOptInfo *rel)
{
	SortGroupClause *clause = linitial(root->parse->sortClause);
	const Var *column = (Var *) get_sortgroupclause_expr(clause, root->processed_tlist);

	if (!IsA(column, Var) || column->varno != rel->relid || column->varattno <= 0)
		return false;

	int accepts = accepted_outcomes(clause->sortop, column->vartype);

	if (accepts == 0 || !pushdown_limit(pushdown, root, rel, true))
		return false;
	pushdown->sort_keys = list_make1(
		list_make3_int(column->varattno, accepts == COMPARES_GREATER, clause->nulls_first));
	return true;
}
