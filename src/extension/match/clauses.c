/*
 * As in source/condition_program.c, each part of a condition is compiled for the rows in which it
 * has one wanted truth value, and so NOT disappears. What lies below AND, OR and NOT becomes:
 *
 * | Mentions     | And is                         | Clause                                    |
 * | no element   |                                | a value                                   |
 * | one element  | its key against values         | a list of keys                            |
 * | one element  | an expression against values   | ranges of that expression, as a property  |
 * | one element  | anything else                  | the range "true" of itself, as a property |
 * | two elements | an expression of each compared | a comparison of two keys or properties    |
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "columns/attributes.h"
#include "columns/fields.h"
#include "comparisons.h"
#include "compat.h"
#include "match/clauses.h"
#include "match/guards.h"
#include "match/labels.h"
#include "match/variables.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "source/device_condition.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

/*
 * Far more than a label can hold, since a condition gives its properties up again if it turns out
 * to be no clause. Stopping here keeps the search for an equal property short.
 */
#define MOST_DRAFTED_WORDS (4 * MAX_COLUMNS)

typedef struct Lowering
{
	MatchPlan *plan;
	bool uses_ranges;
} Lowering;

int
add_value(MatchPlan *plan, Node *expression, List *guards)
{
	CallValue *value = palloc(sizeof(CallValue));

	*value = (CallValue){expression, last_guard_of_values(guards)};
	plan->values = lappend(plan->values, value);
	return list_length(plan->values) - 1;
}

static Node *
as_current(Node *node, void *context)
{
	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, as_current, context);

	Var *variable = copyObject((Var *) node);

	variable->varnosyn = variable->varno = element_of(variable) + 1;
	return (Node *) variable;
}

static Property *
property_for(MatchPlan *plan, int element, Node *expression, PropertyForm form)
{
	Property *property = palloc(sizeof(Property));
	Oid type = form == FORM_BITS   ? FLOAT8OID
			   : form == FORM_CODE ? getBaseType(exprType(expression))
								   : TEXTOID;
	ListCell *cell;

	*property = (Property){as_current(expression, NULL), form, type, 0,
						   form == FORM_CODE ? attribute_words(type) : 1};
	foreach (cell, plan->properties[element])
	{
		Property *other = lfirst(cell);

		if (other->form == form && equal(other->expression, property->expression))
			return other;
		property->slot += other->words;
	}
	if (property->slot > MOST_DRAFTED_WORDS)
		reject_too_many_words(plan->pattern, "one element",
							  plan->pattern->elements[element].location);
	plan->properties[element] = lappend(plan->properties[element], property);
	return property;
}

const Property *
add_property(MatchPlan *plan, int element, Node *expression, PropertyForm form, List *guards)
{
	Property *property = property_for(plan, element, expression, form);

	note_use(property, expression, guards);
	return property;
}

Node *
enum_as_oid(Node *expression)
{
	return (Node *) makeRelabelType((Expr *) expression, OIDOID, -1, InvalidOid,
									COERCE_IMPLICIT_CAST);
}

static Clause *
new_clause(ClauseKind kind)
{
	Clause *clause = palloc(sizeof(Clause));

	*clause = (Clause){.kind = kind, .value = NO_VALUE, .words = 1};
	return clause;
}

/* The expression must mention one element. */
static Operand
operand_in(Node *expression, int slot)
{
	const Var variable = {.varno = bms_singleton_member(variables_in(expression))};

	return (Operand){element_of(&variable), is_previous(&variable), slot};
}

static bool
is_value(Node *expression)
{
	return variables_in(expression) == NULL && !contain_volatile_functions(expression);
}

static bool
is_of_one_element(Node *expression)
{
	const Bitmapset *variables = variables_in(expression);

	return bms_num_members(variables) == 1 && bms_singleton_member(variables) < DERIVED_VARNO;
}

static bool
is_comparison(const Node *node)
{
	return (IsA(node, OpExpr) || IsA(node, DistinctExpr) || IsA(node, ScalarArrayOpExpr)) &&
		   list_length(arguments_of_comparison(node)) == 2;
}

static Oid
operator_of(const Node *comparison)
{
	return IsA(comparison, ScalarArrayOpExpr) ? ((const ScalarArrayOpExpr *) comparison)->opno
											  : ((const OpExpr *) comparison)->opno;
}

static bool
is_equality(Orders orders)
{
	return orders == ORDER_EQUAL || orders == (ORDER_LESS | ORDER_GREATER);
}

/* One element */

static bool
compares_keys_exactly(Node *comparison, const Var *key, Orders orders)
{
	Oid left, right, collation = exprInputCollation(comparison);

	op_input_types(operator_of(comparison), &left, &right);
	if (orders == 0 || key->vartype == INT8OID)
		return orders != 0 && is_integer_type(left) && is_integer_type(right);
	return left == key->vartype && right == key->vartype &&
		   (left == UUIDOID || (OidIsValid(collation) &&
								(is_equality(orders) ? get_collation_isdeterministic(collation)
													 : collation_is_bytewise(collation))));
}

static Clause *
key_clause(MatchPlan *plan, Node *comparison, List *guards, bool wanted)
{
	List *arguments = arguments_of_comparison(comparison);
	bool is_list = IsA(comparison, ScalarArrayOpExpr);
	int side = !is_list && is_value(linitial(arguments));
	const Var *key = as_key(list_nth(arguments, side));
	Orders orders = orders_of_operator(operator_of(comparison));

	if (key == NULL || IsA(comparison, DistinctExpr) || !is_value(list_nth(arguments, 1 - side)) ||
		!is_equality(orders) || !compares_keys_exactly(comparison, key, orders) ||
		(is_list && ((ScalarArrayOpExpr *) comparison)->useOr != (orders == ORDER_EQUAL)))
		return NULL;

	Clause *clause = new_clause(CLAUSE_KEYS);

	clause->left = operand_in((Node *) key, KEY_SLOT);
	clause->value = add_value(plan, list_nth(arguments, 1 - side), guards);
	clause->is_negated = wanted != (orders == ORDER_EQUAL);
	return clause;
}

static Node *
value_as_parameter(int position, Node *value)
{
	Param *parameter = makeNode(Param);

	parameter->paramkind = PARAM_EXTERN;
	parameter->paramid = position + 1;
	parameter->paramtype = exprType(value);
	parameter->paramtypmod = exprTypmod(value);
	parameter->paramcollid = exprCollation(value);
	parameter->location = -1;
	return (Node *) parameter;
}

/* Returns NULL if the device cannot test the comparison of its row's side with its value. */
static Node *
against_value(MatchPlan *plan, Node *comparison, List *guards)
{
	List *arguments = arguments_of_comparison(comparison = copyObjectImpl(comparison));
	int side = is_value(linitial(arguments));
	Node *value = list_nth(arguments, 1 - side);
	const char *obstacle;

	if (!is_value(value) || outer_values_in(list_nth(arguments, side)) != NULL)
		return NULL;
	lfirst(list_nth_cell(arguments, 1 - side)) =
		value_as_parameter(list_length(plan->values), value);
	comparison = as_device_condition(comparison, &obstacle);
	if (comparison != NULL)
		add_value(plan, value, guards);
	return comparison;
}

static Node *
against_true(Node *condition)
{
	return (Node *) make_opclause(BooleanEqualOperator, BOOLOID, false, (Expr *) condition,
								  (Expr *) makeBoolConst(true, false), InvalidOid, InvalidOid);
}

static Clause *
element_clause(const Lowering *lowering, Node *condition, List *guards, bool wanted)
{
	MatchPlan *plan = lowering->plan;
	Clause *clause = is_comparison(condition) ? key_clause(plan, condition, guards, wanted) : NULL;
	Node *comparison = NULL;

	if (clause != NULL)
		return clause;
	if (lowering->uses_ranges && is_comparison(condition))
		comparison = against_value(plan, condition, guards);
	if (comparison == NULL)
		comparison = against_true(condition);

	List *arguments = arguments_of_comparison(comparison);

	clause = new_clause(CLAUSE_RANGES);
	clause->left = operand_in(condition, NO_SLOT);

	const Property *property =
		add_property(plan, clause->left.element, linitial(arguments), FORM_CODE, guards);

	linitial(arguments) =
		makeVar(0, (AttrNumber) (property->slot + 1), property->type, -1, InvalidOid, 0);
	clause->ranges = wanted ? comparison : (Node *) make_notclause((Expr *) comparison);
	return clause;
}

/* Two elements */

static int
rank_of_time(Oid type)
{
	return type == DATEOID ? 1 : type == TIMESTAMPOID ? 2 : type == TIMESTAMPTZOID ? 3 : 0;
}

static bool
is_string(Oid type)
{
	return type == TEXTOID || type == BPCHAROID || type == NAMEOID;
}

/* The type in whose codes the comparison is exact, or InvalidOid. */
static Oid
common_code_type(Node *comparison, Orders orders)
{
	Oid left, right, collation = exprInputCollation(comparison);

	op_input_types(operator_of(comparison), &left, &right);
	if (is_integer_type(left) && is_integer_type(right))
		return left == right ? left : INT8OID;
	if ((left == FLOAT4OID || left == FLOAT8OID) && left != right)
		return FLOAT8OID;
	if (rank_of_time(left) > 0 && rank_of_time(right) > 0)
		return rank_of_time(left) > rank_of_time(right) ? left : right;
	if (is_string(left) && is_string(right))
		return is_equality(orders) && OidIsValid(collation) &&
					   get_collation_isdeterministic(collation)
				   ? TEXTOID
				   : InvalidOid;
	return left == right && left != BYTEAOID && (left == ANYENUMOID || attribute_words(left) > 0)
			   ? left
			   : InvalidOid;
}

static Operand
property_operand(MatchPlan *plan, Node *side, Oid type, List *guards)
{
	Operand operand = operand_in(side, NO_SLOT);

	side = type == ANYENUMOID ? enum_as_oid(side)
							  : coerce_to_target_type(NULL, side, exprType(side), type, -1,
													  COERCION_EXPLICIT, COERCE_IMPLICIT_CAST, -1);
	operand.slot = add_property(plan, operand.element, side, FORM_CODE, guards)->slot;
	return operand;
}

static Node *
labels_of_enum(Oid type)
{
	return (Node *) makeFuncExpr(F_ENUM_RANGE_ANYENUM, get_array_type(type),
								 list_make1(makeNullConst(type, -1, InvalidOid)), InvalidOid,
								 InvalidOid, COERCE_EXPLICIT_CALL);
}

static Clause *
comparison_clause(MatchPlan *plan, Node *comparison, List *guards, bool wanted)
{
	if (!is_comparison(comparison) || IsA(comparison, ScalarArrayOpExpr))
		return NULL;

	Node *left = linitial(arguments_of_comparison(comparison));
	Node *right = lsecond(arguments_of_comparison(comparison));
	Orders orders = orders_of_operator(operator_of(comparison));
	Clause *clause = new_clause(CLAUSE_COMPARE);

	if (orders == 0 || !is_of_one_element(left) || !is_of_one_element(right))
		return NULL;
	/* The operator of IS DISTINCT FROM is =. */
	if (IsA(comparison, DistinctExpr))
	{
		clause->if_one_null = wanted;
		clause->if_both_null = wanted = !wanted;
	}
	StaticAssertStmt((int) ORDER_LESS == COMPARES_LESS && (int) ORDER_GREATER == COMPARES_GREATER,
					 "orders serve as outcomes");
	clause->outcomes = (int) (wanted ? orders : orders ^ ORDER_ANY);
	if (as_key(left) != NULL && as_key(right) != NULL &&
		compares_keys_exactly(comparison, as_key(left), orders))
	{
		clause->left = operand_in(left, KEY_SLOT);
		clause->right = operand_in(right, KEY_SLOT);
		return clause;
	}

	Oid type = common_code_type(comparison, orders);

	if (!OidIsValid(type))
		return NULL;
	clause->left = property_operand(plan, left, type, guards);
	clause->right = property_operand(plan, right, type, guards);
	clause->words = Max(attribute_words(type), 1);
	clause->is_numeric = type == NUMERICOID;
	if (type == ANYENUMOID && !is_equality(orders))
		clause->value = add_value(plan, labels_of_enum(getBaseType(exprType(left))), NIL);
	return clause;
}

/* NULL for a Derived that is no EXISTS. */
static Clause *
exists_clause(const Pattern *pattern, const Var *variable, bool wanted)
{
	const Derived *derived = list_nth(pattern->derived, variable->varattno - 1);

	if (derived->kind != DERIVED_EXISTS)
		return NULL;

	Clause *clause = new_clause(CLAUSE_EXISTS);

	clause->left.element = element_under(pattern, derived);
	clause->is_negated = !wanted;
	return clause;
}

/* AND, OR and NOT */

static Clause *
lower(const Lowering *lowering, Node *condition, List *guards, bool wanted)
{
	const BoolExpr *logic = (BoolExpr *) condition;
	Clause *clause;
	ListCell *cell;

	check_stack_depth();
	if (is_value(condition))
	{
		clause = new_clause(CLAUSE_VALUE);
		clause->value = add_value(lowering->plan, condition, guards);
		clause->is_negated = !wanted;
		return clause;
	}
	if (IsA(condition, Var) && ((Var *) condition)->varno == DERIVED_VARNO)
		return exists_clause(lowering->plan->pattern, (Var *) condition, wanted);
	if (!IsA(condition, BoolExpr))
		return is_of_one_element(condition)
				   ? element_clause(lowering, condition, guards, wanted)
				   : comparison_clause(lowering->plan, condition, guards, wanted);
	if (logic->boolop == NOT_EXPR)
		return lower(lowering, linitial(logic->args), guards, !wanted);

	clause = new_clause((logic->boolop == AND_EXPR) == wanted ? CLAUSE_AND : CLAUSE_OR);
	guards = list_copy(guards);
	foreach (cell, logic->args)
	{
		BoolTestType passing = wanted ? IS_TRUE : IS_FALSE,
					 failing = wanted ? IS_NOT_TRUE : IS_NOT_FALSE;

		CHECK_FOR_INTERRUPTS();
		clause->parts = lappend(clause->parts, lower(lowering, lfirst(cell), guards, wanted));
		if (llast(clause->parts) == NULL)
			return NULL;
		guards = add_guard(guards, lfirst(cell), clause->kind == CLAUSE_AND ? passing : failing,
						   llast(clause->parts));
	}
	return clause;
}

Clause *
clause_for(MatchPlan *plan, Node *condition, List *guards, bool uses_ranges)
{
	int property_counts[MAX_PATTERN_ELEMENTS];
	int value_count = list_length(plan->values);

	for (int i = 0; i < MAX_PATTERN_ELEMENTS; i++)
		property_counts[i] = list_length(plan->properties[i]);

	Clause *clause = lower(&(Lowering){plan, uses_ranges}, condition, guards, true);

	if (clause != NULL)
		return clause;
	for (int i = 0; i < MAX_PATTERN_ELEMENTS; i++)
		plan->properties[i] = list_truncate(plan->properties[i], property_counts[i]);
	plan->values = list_truncate(plan->values, value_count);
	return NULL;
}
