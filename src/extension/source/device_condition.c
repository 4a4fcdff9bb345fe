/* Recognizing the conditions that the device can test exactly. See device_condition.h. */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_operator.h"
#include "columns/attributes.h"
#include "compat.h"
#include "key_types.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteManip.h"
#include "source/device_condition.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"

#define NOT_A_COMPARISON "it does more than compare an expression of the row with a value"

Orders
orders_of_operator(Oid opno)
{
	static const char *const names[] = {[ORDER_LESS] = "<",
										[ORDER_EQUAL] = "=",
										[ORDER_GREATER] = ">",
										[ORDER_LESS | ORDER_EQUAL] = "<=",
										[ORDER_LESS | ORDER_GREATER] = "<>",
										[ORDER_GREATER | ORDER_EQUAL] = ">="};
	const char *name = opno < FirstGenbkiObjectId ? get_opname(opno) : NULL;

	for (int orders = ORDER_LESS; name != NULL && orders < ORDER_ANY; orders++)
		if (strcmp(name, names[orders]) == 0)
			return orders;
	return 0;
}

static bool
collect_outer_values(Node *node, void *found)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXTERN)
		*(Bitmapset **) found = bms_add_member(*(Bitmapset **) found, ((Param *) node)->paramid);
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, collect_outer_values, found, 0);
	return expression_tree_walker(node, collect_outer_values, found);
}

Bitmapset *
outer_values_in(Node *tree)
{
	Bitmapset *found = NULL;

	collect_outer_values(tree, &found);
	return found;
}

/* The parameter under any binary-compatible casts and COLLATE clauses, or NULL if there is none. */
static Node *
as_outer_value(Node *node)
{
	if (IsA(node, RelabelType))
		return as_outer_value((Node *) ((RelabelType *) node)->arg);
	if (IsA(node, CollateExpr))
		return as_outer_value((Node *) ((CollateExpr *) node)->arg);
	return IsA(node, Param) ? node : NULL;
}

static Node *
cast_by(Oid function, Node *row)
{
	Oid type = get_func_rettype(function);
	Oid collation = type == TEXTOID ? exprCollation(row) : InvalidOid;

	return (Node *) makeFuncExpr(function, type, list_make1(row), collation, collation,
								 COERCE_IMPLICIT_CAST);
}

static Node *
relabel(Node *row, Oid type)
{
	return (Node *) makeRelabelType((Expr *) row, type, -1, InvalidOid, COERCE_IMPLICIT_CAST);
}

static bool
is_string_type(Oid type)
{
	return type == TEXTOID || type == NAMEOID || type == BPCHAROID;
}

/*
 * Under a deterministic collation, two strings are equal exactly if their bytes are. Only under "C"
 * do they also sort as their bytes do, and the attribute is then a bytea, whose code keeps order.
 */
static Node *
string_attribute(Node *row, Oid type, Orders orders, Oid collation, const char **obstacle)
{
	bool needs_order = orders != ORDER_EQUAL && orders != (ORDER_LESS | ORDER_GREATER);

	if (!OidIsValid(collation) || !get_collation_isdeterministic(collation))
		*obstacle = "it compares strings under a nondeterministic collation";
	else if (needs_order && !collation_is_bytewise(collation))
		*obstacle = "it orders strings under a collation other than \"C\"";
	else
	{
		if (type != TEXTOID)
			row = cast_by(type == NAMEOID ? F_TEXT_NAME : F_TEXT_BPCHAR, row);
		return needs_order ? relabel(row, BYTEAOID) : row;
	}
	return NULL;
}

/*
 * An operator between two types of time first converts a date to a timestamp, or either of them to
 * a timestamptz. If it converts the row's side, the attribute is the converted time. Converting the
 * value to local time instead would be wrong: around a change of the clocks, local times do not
 * ascend with the instants that they stand for.
 */
static Node *
time_attribute(Node *row, Oid type, Oid value_type)
{
	if (type == DATEOID && value_type == TIMESTAMPOID)
		return cast_by(F_TIMESTAMP_DATE, row);
	if (type != TIMESTAMPTZOID && value_type == TIMESTAMPTZOID)
		return cast_by(type == DATEOID ? F_TIMESTAMPTZ_DATE : F_TIMESTAMPTZ_TIMESTAMP, row);
	return row;
}

/* Built-in operators between the types that have codes all belong to btree operator families. */
static Node *
attribute_for(Node *row, Oid opno, Oid collation, const char **obstacle)
{
	Orders orders = orders_of_operator(opno);
	Oid type, value_type;

	op_input_types(opno, &type, &value_type);
	if (orders != 0 && type == ANYENUMOID)
		return relabel(row, OIDOID);
	if (orders != 0 && is_string_type(type) && is_string_type(value_type))
		return string_attribute(row, type, orders, collation, obstacle);
	if (orders != 0 && exprType(row) == type && attribute_words(type) > 0 &&
		attribute_words(value_type) > 0)
		return time_attribute(row, type, value_type);
	*obstacle = psprintf("the device does not have the operator %s", format_operator(opno));
	return NULL;
}

List *
arguments_of_comparison(const Node *comparison)
{
	return IsA(comparison, ScalarArrayOpExpr) ? ((const ScalarArrayOpExpr *) comparison)->args
											  : ((const OpExpr *) comparison)->args;
}

static Node *
compare_with_constant(Node *attribute, Oid equality, Node *constant)
{
	return (Node *) make_opclause(equality, BOOLOID, false, (Expr *) attribute, (Expr *) constant,
								  InvalidOid, InvalidOid);
}

Node *
attribute_equals(Node *attribute, int32 constant)
{
	return compare_with_constant(attribute, Int4EqualOperator,
								 (Node *) makeConst(INT4OID, -1, InvalidOid, sizeof constant,
													Int32GetDatum(constant), false, true));
}

/* A DistinctExpr is an OpExpr under another tag. The comparison is changed in place. */
static Node *
as_comparison(Node *comparison, const char **obstacle)
{
	List *arguments = arguments_of_comparison(comparison);
	OpExpr *scalar = IsA(comparison, ScalarArrayOpExpr) ? NULL : (OpExpr *) comparison;
	ScalarArrayOpExpr *list = (ScalarArrayOpExpr *) comparison;

	if (list_length(arguments) != 2)
		return NULL;
	if (scalar != NULL && as_outer_value(linitial(arguments)) != NULL &&
		OidIsValid(get_commutator(scalar->opno)))
	{
		scalar->args = arguments = list_make2(lsecond(arguments), linitial(arguments));
		scalar->opno = get_commutator(scalar->opno);
		scalar->opfuncid = get_opcode(scalar->opno);
	}
	lsecond(arguments) = as_outer_value(lsecond(arguments));
	if (lsecond(arguments) == NULL || outer_values_in(linitial(arguments)) != NULL)
		return NULL;
	linitial(arguments) =
		attribute_for(linitial(arguments), scalar != NULL ? scalar->opno : list->opno,
					  exprInputCollation(comparison), obstacle);
	return linitial(arguments) != NULL ? comparison : NULL;
}

static Node *
convert(Node *node, const char **obstacle)
{
	ListCell *cell;

	check_stack_depth();
	if (outer_values_in(node) == NULL)
		return compare_with_constant(node, BooleanEqualOperator, makeBoolConst(true, false));
	if (IsA(node, OpExpr) || IsA(node, DistinctExpr) || IsA(node, ScalarArrayOpExpr))
		return as_comparison(node, obstacle);
	if (!IsA(node, BoolExpr))
		return as_outer_value(node);
	foreach (cell, ((BoolExpr *) node)->args)
		if ((lfirst(cell) = convert(lfirst(cell), obstacle)) == NULL)
			return NULL;
	return node;
}

Node *
as_device_condition(Node *condition, const char **obstacle)
{
	const char *reason = NOT_A_COMPARISON;
	Node *converted = NULL;

	if (checkExprHasSubLink(condition))
		reason = "it has a subquery that depends on the row or on its tables alone";
	else
		converted = convert(copyObjectImpl(condition), &reason);
	*obstacle = converted == NULL ? reason : NULL;
	return converted;
}

List *
comparisons_in(Node *condition)
{
	List *found = NIL;
	ListCell *cell;

	check_stack_depth();
	if (condition == NULL || IsA(condition, Param))
		return NIL;
	if (!IsA(condition, BoolExpr) && !IsA(condition, List))
		return list_make1(condition);
	foreach (cell, IsA(condition, List) ? (List *) condition : ((BoolExpr *) condition)->args)
		found = list_concat(found, comparisons_in(lfirst(cell)));
	return found;
}
