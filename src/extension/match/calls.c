/* See calls.h. */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "compat.h"
#include "match/calls.h"
#include "match/tokens.h"
#include "match/variables.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_func.h"
#include "parser/parse_oper.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/syscache.h"

/* Indexed by DerivedKind. */
static const char *const derived_names[] = {"",	   "count",		  "sum",   "avg", "min",
											"max", "path_length", "nodes", "cost"};

static const char *
name_of_call(const FuncCall *call)
{
	return list_length(call->funcname) == 1 ? strVal(linitial(call->funcname)) : "?";
}

/* -1 if the call is of no Derived. */
static int
derived_kind_of(const FuncCall *call)
{
	for (int kind = DERIVED_COUNT; kind < lengthof(derived_names); kind++)
		if (strcmp(name_of_call(call), derived_names[kind]) == 0)
			return kind;
	return -1;
}

bool
replace_calls(Node *node, void *context)
{
	Analysis *analysis = context;
	FuncCall *call = (FuncCall *) node;

	if (node == NULL)
		return false;
	if (IsA(node, SubLink))
		reject_feature(analysis->pattern->query, exprLocation(node), "a subquery",
					   "Pass its result as a parameter, or put it in a view.");
	if (!IsA(node, FuncCall) ||
		(derived_kind_of(call) < 0 && strcmp(name_of_call(call), "prev") != 0))
		return raw_expression_tree_walker(node, replace_calls, context);

	FuncCall *moved = memcpy(palloc(sizeof(FuncCall)), call, sizeof(FuncCall));

	StaticAssertStmt(sizeof(ParamRef) <= sizeof(FuncCall),
					 "a parameter must fit in a call's place");
	analysis->calls = lappend(analysis->calls, moved);
	*(ParamRef *) node = (ParamRef){T_ParamRef, -list_length(analysis->calls), moved->location};
	return replace_calls((Node *) moved->args, context);
}

static Node *
analyze_argument(Analysis *analysis, const FuncCall *call, const char *inside)
{
	const char *around = analysis->inside;

	analysis->inside = inside;

	Node *argument = transform_expression(analysis, linitial(call->args));

	analysis->inside = around;
	return argument;
}

static Node *
analyze_previous(Analysis *analysis, const FuncCall *call)
{
	Node *argument = analysis->group < 0 ? NULL : analyze_argument(analysis, call, "PREV");

	argument = as_previous(analysis->pattern, argument);
	if (bms_next_member(variables_in(argument), PREVIOUS_OFFSET) < 0)
		ereport(
			ERROR, errcode(ERRCODE_SYNTAX_ERROR),
			errmsg("PREV needs a variable of the quantified edge or group that it is written in"),
			parser_errposition(analysis->state, call->location));
	return argument;
}

void
require_costs(const Pattern *pattern, const PatternPath *path, const char *user)
{
	for (int i = path->first; i < path->last; i++)
		if (pattern->elements[i].is_edge && pattern->elements[i].cost == NULL)
			ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
					errmsg("%s needs a COST on each edge", user),
					errhint("Write it last in the brackets, as in -[r:roads COST r.minutes]->."),
					errposition_in(pattern->query, pattern->elements[i].location));
}

static Node *
analyze_path_function(Analysis *analysis, const FuncCall *call, DerivedKind kind)
{
	const Pattern *pattern = analysis->pattern;
	const ColumnRef *name = linitial(call->args);
	bool is_name = IsA(name, ColumnRef) && list_length(name->fields) == 1 &&
				   IsA(linitial(name->fields), String);
	Derived derived = {kind, kind == DERIVED_COST ? FLOAT8OID : INT4OID,
					   is_name ? path_named(analysis, strVal(linitial(name->fields))) : -1};

	if (derived.owner < 0 || call->agg_distinct)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("the argument of %s must be the name of a path", derived_names[kind]),
				errhint("Name the path, as in MATCH p = (a)-[:knows]->(b)."),
				parser_errposition(analysis->state, exprLocation((Node *) name)));

	const PatternPath *path = path_at(pattern, derived.owner);
	const KeyType *keys = pattern->elements[path->first].keys;

	if (kind == DERIVED_COST)
		require_costs(pattern, path, "cost");
	for (int i = path->first; kind == DERIVED_NODES && i <= path->last; i++)
		if (!pattern->elements[i].is_edge && pattern->elements[i].keys != keys)
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("the path has keys of types %s and %s, which no array can hold",
						   format_type_be(keys->type),
						   format_type_be(pattern->elements[i].keys->type)),
					parser_errposition(analysis->state, call->location));
	if (kind == DERIVED_NODES)
		derived.type = keys->array_type;
	return add_derived(analysis, derived, pattern->elements[path->first].key_collation,
					   call->location);
}

/*
 * Whether aggregate.c computes what this aggregate does. Another min or max than the built-in ones,
 * such as citext's, says by its sort operator that it takes the first value in its type's order.
 */
static bool
is_known_aggregate(Oid function, DerivedKind kind, Oid type)
{
	if (get_func_namespace(function) == PG_CATALOG_NAMESPACE)
		return true;

	HeapTuple row = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(function));

	if (row == NULL)
		return false;

	Oid order = ((Form_pg_aggregate) GETSTRUCT(row))->aggsortop, less, greater;

	ReleaseSysCache(row);
	get_sort_group_operators(type, false, false, false, &less, NULL, &greater, NULL);
	return (kind == DERIVED_MIN || kind == DERIVED_MAX) && OidIsValid(order) &&
		   order == (kind == DERIVED_MIN ? less : greater);
}

/* The type of the aggregate that SQL would choose for this call. */
static Oid
aggregate_type(const Analysis *analysis, const FuncCall *call, DerivedKind kind, Node *argument)
{
	Oid type = exprType(argument), function, result, variadic, *declared;
	int variadic_count;
	bool returns_set;
	FuncDetailCode found =
		resolve_function(call->funcname, list_make1(argument), 1, &type, &function, &result,
						 &returns_set, &variadic_count, &variadic, &declared, NULL);

	if (found != FUNCDETAIL_AGGREGATE && found != FUNCDETAIL_NORMAL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
				errmsg("function %s(%s) does not exist", name_of_call(call), format_type_be(type)),
				parser_errposition(analysis->state, call->location));
	result = IsPolymorphicType(result) ? getBaseType(type) : result;
	if (!is_known_aggregate(function, kind, result))
		reject_feature(analysis->pattern->query, call->location, format_procedure(function),
					   "Return the values, and aggregate them in the query around the call.");
	return result;
}

void
require_order(const Analysis *analysis, Node *expression)
{
	ParseCallbackState position;

	setup_parser_errposition_callback(&position, analysis->state, exprLocation(expression));
	get_sort_group_operators(exprType(expression), true, true, false, NULL, NULL, NULL, NULL);
	cancel_parser_errposition_callback(&position);
}

Node *
as_text_if_untyped(const Analysis *analysis, Node *expression)
{
	if (exprType(expression) == UNKNOWNOID)
		expression = coerce_to_specific_type(analysis->state, expression, TEXTOID, "RETURN");
	assign_expr_collations(analysis->state, expression);
	return expression;
}

/* An edge is no value, but count(t) may count it. */
static Node *
counted_edge(Analysis *analysis, const FuncCall *call)
{
	const ColumnRef *name = linitial(call->args);
	List *elements = IsA(name, ColumnRef) && list_length(name->fields) == 1 &&
							 IsA(linitial(name->fields), String)
						 ? elements_named(analysis, strVal(linitial(name->fields)))
						 : NIL;

	if (elements == NIL || !analysis->pattern->elements[linitial_int(elements)].is_edge ||
		call->agg_distinct)
		return NULL;
	const Element *edge = &analysis->pattern->elements[linitial_int(elements)];

	if (edge->group == NO_GROUP && edge->part_kind == PART_OPTIONAL)
		return add_derived(analysis, (Derived){DERIVED_BOUND, BOOLOID, edge->path}, InvalidOid,
						   name->location);
	return value_here(analysis, makeBoolConst(true, false), linitial_int(elements), name->location);
}

/* Each value is first converted to the aggregate's type, in which it is then summed or compared. */
static Node *
analyze_aggregate(Analysis *analysis, const FuncCall *call, DerivedKind kind)
{
	int around = analysis->group;
	Node *argument = NULL;

	analysis->group = ANY_GROUP;
	if (kind == DERIVED_COUNT)
		argument = call->agg_star ? makeBoolConst(true, false) : counted_edge(analysis, call);
	if (argument == NULL)
		argument = as_text_if_untyped(analysis, analyze_argument(analysis, call, "an aggregate"));

	Derived derived = {kind, aggregate_type(analysis, call, kind, argument), analysis->group,
					   argument, call->agg_distinct};

	analysis->group = around;
	if (derived.owner == ANY_GROUP)
		derived.owner = NO_GROUP;
	if (derived.owner == NO_GROUP && analysis->part != AFTER_PARTS)
		ereport(ERROR, errcode(ERRCODE_GROUPING_ERROR),
				errmsg("an aggregate over the matches is allowed only in RETURN"),
				errhint("Put the condition in the query around the call."),
				parser_errposition(analysis->state, call->location));
	if (bms_next_member(variables_in(argument), DERIVED_VARNO - (derived.owner != NO_GROUP)) >= 0)
		ereport(ERROR, errcode(ERRCODE_GROUPING_ERROR),
				errmsg("aggregate function calls cannot be nested"),
				parser_errposition(analysis->state, call->location));
	if (kind != DERIVED_COUNT)
		derived.argument =
			coerce_to_target_type(analysis->state, argument, exprType(argument), derived.type, -1,
								  COERCION_EXPLICIT, COERCE_IMPLICIT_CAST, -1);
	assign_expr_collations(analysis->state, derived.argument);
	if (derived.is_distinct || kind == DERIVED_MIN || kind == DERIVED_MAX)
		require_order(analysis, derived.argument);
	return add_derived(analysis, derived, exprCollation(derived.argument), call->location);
}

Node *
analyze_call(Analysis *analysis, const FuncCall *call)
{
	const char *query = analysis->pattern->query;
	int kind = derived_kind_of(call);

	if (call->agg_order != NIL || call->agg_filter != NULL || call->over != NULL ||
		call->func_variadic)
		reject_feature(query, call->location,
					   psprintf("%s with ORDER BY, FILTER, OVER or VARIADIC", name_of_call(call)),
					   NULL);
	if (analysis->inside != NULL && (kind < 0 || strcmp(analysis->inside, "PREV") == 0))
		reject_feature(query, call->location,
					   psprintf("%s within %s", name_of_call(call), analysis->inside), NULL);
	if (call->agg_star ? kind != DERIVED_COUNT
					   : list_length(call->args) != 1 || IsA(linitial(call->args), NamedArgExpr))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
				errmsg("function %s takes one argument", name_of_call(call)),
				parser_errposition(analysis->state, call->location));
	if (kind < 0)
		return analyze_previous(analysis, call);
	return kind >= DERIVED_LENGTH ? analyze_path_function(analysis, call, kind)
								  : analyze_aggregate(analysis, call, kind);
}
