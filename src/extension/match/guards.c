/* Finding the expressions that may fail, and the guards that each needs. See guards.h. */
#include "postgres.h"

#include "access/transam.h"
#include "compat.h"
#include "match/comparison.h"
#include "match/expressions.h"
#include "match/guards.h"
#include "match/labels.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

static bool
is_named_one_of(const char *name, const char *const *names)
{
	while (*names != NULL && strcmp(name, *names) != 0)
		names++;
	return *names != NULL;
}

/* Whether the expression is of a kind that people guard, as in x <> 0 AND 1 / x > 2. */
static bool
may_fail(Node *node, void *context)
{
	static const char *const operators[] = {"/", "%", "^", "|/", NULL};
	static const char *const functions[] = {"ln",
											"log",
											"log10",
											"sqrt",
											"power",
											"pow",
											"exp",
											"factorial",
											"mod",
											"div",
											"asin",
											"acos",
											"acosh",
											"atanh",
											"make_date",
											"to_date",
											"to_timestamp",
											"to_number",
											"json_array_length",
											"jsonb_array_length",
											NULL};

	if (node == NULL)
		return false;
	if (IsA(node, OpExpr) && is_named_one_of(get_opname(((OpExpr *) node)->opno), operators) &&
		(variables_in(llast(((OpExpr *) node)->args)) != NULL ||
		 outer_values_in(llast(((OpExpr *) node)->args)) != NULL))
		return true;
	if (IsA(node, FuncExpr))
	{
		const FuncExpr *call = (FuncExpr *) node;

		if (call->funcid >= FirstNormalObjectId ||
			is_named_one_of(get_func_name(call->funcid), functions) ||
			(call->funcformat == COERCE_EXPLICIT_CAST && !get_func_leakproof(call->funcid)))
			return true;
	}
	return IsA(node, CoerceViaIO) || IsA(node, CoerceToDomain) ||
		   expression_tree_walker(node, may_fail, context);
}

/* Whether testing the guard always computes the expression. */
static bool
computes(Node *guard, Node *expression)
{
	if (IsA(guard, BooleanTest))
		return computes((Node *) ((BooleanTest *) guard)->arg, expression);
	if (is_notclause(guard))
		return computes((Node *) get_notclausearg(guard), expression);
	return is_comparison(guard) && list_member(arguments_of_comparison(guard), expression);
}

/* Whether the guard has its parameters only where they bound a window or choose keys. */
static bool
is_window_or_start(Node *guard)
{
	ListCell *cell;

	if (outer_values_in(guard) == NULL || variables_in(guard) == NULL)
		return true;
	if (IsA(guard, BooleanTest))
		return is_window_or_start((Node *) ((BooleanTest *) guard)->arg);
	if (is_comparison(guard))
	{
		List *sides = arguments_of_comparison(guard);
		Orders orders = orders_of_operator(operator_of(guard));

		return (orders != 0 && !is_equality(orders)) || as_key(linitial(sides)) != NULL ||
			   as_key(lsecond(sides)) != NULL;
	}
	if (!IsA(guard, BoolExpr))
		return false;
	foreach (cell, ((BoolExpr *) guard)->args)
		if (!is_window_or_start(lfirst(cell)))
			return false;
	return true;
}

static bool
share_a_column(Node *a, Node *b)
{
	return list_intersection(pull_var_clause(a, 0), pull_var_clause(b, 0)) != NIL;
}

/*
 * A guard with a parameter makes a copy of the label for each value. A window or a start changes
 * with every call, so it is a guard only if it is about a column that the expression uses.
 */
static bool
is_worth_guarding_by(Node *guard, Node *expression)
{
	return outer_values_in(guard) == NULL || variables_in(guard) == NULL ||
		   !is_window_or_start(guard) || share_a_column(guard, expression);
}

/*
 * A property is computed for every row, and a value for every call. So an expression that may fail
 * is computed only where those guards hold that are about the same row, or about no row.
 *
 * Once a guard has computed the expression itself, no later guard can be needed. So x::int > 1 AND
 * x::int < 5 has one property.
 */
static Node *
guarded_or(Node *expression, List *guards, Const *otherwise)
{
	List *own = NIL;
	ListCell *cell;

	if (guards == NIL || !may_fail(expression, NULL))
		return expression;

	const Bitmapset *variables = variables_in(expression);

	foreach (cell, guards)
	{
		Node *guard = lfirst(cell);

		if (!bms_is_subset(variables_in(guard), variables))
			continue;
		if (computes(guard, expression))
			break;
		if (is_worth_guarding_by(guard, expression) && !contain_volatile_functions(guard))
			own = lappend(own, guard);
	}
	if (own == NIL)
		return expression;

	CaseExpr *choice = makeNode(CaseExpr);
	CaseWhen *when = makeNode(CaseWhen);

	when->expr = make_ands_explicit(own);
	when->result = (Expr *) expression;
	choice->casetype = exprType(expression);
	choice->casecollid = exprCollation(expression);
	choice->args = list_make1(when);
	choice->defresult = (Expr *) otherwise;
	choice->location = when->location = -1;
	return (Node *) choice;
}

Node *
guarded(Node *expression, List *guards)
{
	return guarded_or(expression, guards,
					  makeNullConst(exprType(expression), -1, exprCollation(expression)));
}

/* An edge that fails its guards costs 0, since a NULL makes each call check all the costs. */
Node *
guarded_cost(Node *cost, List *guards)
{
	if (variables_in(cost) == NULL)
		return cost;
	return guarded_or(
		cost, guards,
		makeConst(FLOAT8OID, -1, InvalidOid, sizeof(float8), Float8GetDatum(0), false, true));
}
