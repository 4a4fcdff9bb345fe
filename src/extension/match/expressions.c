/*
 * The analyzer's hooks turn a pattern's variables and parameters into Vars and Params.
 *
 * It has no hook for calls of functions, and PREV, path_length and the aggregates are not what the
 * catalog says they are. So each such call is first replaced by a parameter with a negative number,
 * and the hook for parameters analyzes the call.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "compat.h"
#include "match/expressions.h"
#include "match/labels.h"
#include "match/tokens.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parse_func.h"
#include "parser/parse_oper.h"
#include "parser/parse_target.h"
#include "rewrite/rewriteManip.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/syscache.h"

/* While an aggregate's argument is analyzed, until it has named a variable of some group. */
#define ANY_GROUP (-2)

typedef struct Analysis
{
	Pattern *pattern;
	const Parameters *parameters;
	ParseState *state;
	List *calls; /* the FuncCalls that were replaced */

	int owner; /* these two are as in a Condition */
	int part;
	int group;			/* whose variables are single values here; any other group's are arrays */
	const char *inside; /* the name of the call whose argument this is, or NULL */
} Analysis;

/* Indexed by DerivedKind. */
static const char *const derived_names[] = {"",	   "count",		  "sum",   "avg", "min",
											"max", "path_length", "nodes", "cost"};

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

static bool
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
add_derived(Analysis *analysis, Derived derived, Oid collation, int location)
{
	Pattern *pattern = analysis->pattern;

	bool is_over_matches = derived.owner == NO_GROUP;
	List **list = is_over_matches ? &pattern->aggregates : &pattern->derived;

	*list = lappend(*list, memcpy(palloc(sizeof derived), &derived, sizeof derived));

	Var *variable =
		makeVar(is_over_matches ? AGGREGATE_VARNO : DERIVED_VARNO, (AttrNumber) list_length(*list),
				derived.type, -1, type_is_collatable(derived.type) ? collation : InvalidOid, 0);

	variable->location = location;
	return (Node *) variable;
}

static Oid
array_type_of(const Analysis *analysis, Oid type, int location)
{
	if (!OidIsValid(get_array_type(type)))
		reject_feature(analysis->pattern->query, location,
					   psprintf("an array of type %s", format_type_be(type)), NULL);
	return get_array_type(type);
}

/* A variable's value where the expression stands. */
static Node *
value_here(Analysis *analysis, Node *value, int element, int location)
{
	int group = analysis->pattern->elements[element].group;

	if (analysis->group == ANY_GROUP && group != NO_GROUP)
		analysis->group = group;
	if (group == NO_GROUP || group == analysis->group)
		return value;
	if (analysis->inside != NULL)
		reject_feature(analysis->pattern->query, location,
					   psprintf("%s of another group's variable", analysis->inside), NULL);
	return add_derived(
		analysis,
		(Derived){DERIVED_ARRAY, array_type_of(analysis, exprType(value), location), group, value},
		exprCollation(value), location);
}

/*
 * The visible elements of this name, the best first. The expression's own part comes first, and
 * then the earliest, since a later one may have no match. Within a selector's path, that path's
 * elements come before all. Then come labels, and the expression's owner.
 */
static List *
elements_named(const Analysis *analysis, const char *name)
{
	const Pattern *pattern = analysis->pattern;
	int ranks[MAX_PATTERN_ELEMENTS];
	List *found = NIL;

	for (int i = 0; i < pattern->element_count; i++)
	{
		const Element *element = &pattern->elements[i];
		int place = 0;

		if (!is_named(element, name) || !is_visible(element, analysis->part))
			continue;
		ranks[i] = 4 * (element->part == analysis->part ? 0 : 1 + element->part) +
				   2 * (element->labels == NIL) + (i != analysis->owner);
		if (analysis->owner != NO_ELEMENT &&
			element->path == pattern->elements[analysis->owner].path &&
			path_of(pattern, i)->selector != SELECT_ALL)
			ranks[i] -= 4;
		while (place < list_length(found) && ranks[list_nth_int(found, place)] <= ranks[i])
			place++;
		found = list_insert_nth_int(found, place, i);
	}
	return found;
}

static int
path_named(const Analysis *analysis, const char *name)
{
	const Pattern *pattern = analysis->pattern;

	for (int i = 0; i < list_length(pattern->paths); i++)
		if (path_at(pattern, i)->name != NULL && strcmp(path_at(pattern, i)->name, name) == 0 &&
			is_visible(&pattern->elements[path_at(pattern, i)->first], analysis->part))
			return i;
	return -1;
}

static Node *
resolve_property(Analysis *analysis, List *elements, const char *name, int location)
{
	const Element *first = &analysis->pattern->elements[linitial_int(elements)];
	ListCell *cell;

	foreach (cell, elements)
	{
		Node *value =
			find_property(analysis->state, analysis->pattern, lfirst_int(cell), name, location);

		if (value != NULL)
			return value_here(analysis, value, lfirst_int(cell), location);
	}
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
			errmsg("property %s.%s does not exist", first->name, name),
			first->labels != NIL ? 0
								 : errhint("A node without a label is only its key. Name the "
										   "relation that has its properties, as in (%s:accounts).",
										   quote_identifier(first->name)),
			parser_errposition(analysis->state, location));
}

static Node *
resolve_name(ParseState *state, ColumnRef *reference)
{
	Analysis *analysis = state->p_ref_hook_state;
	const Pattern *pattern = analysis->pattern;
	int location = reference->location;

	if (!IsA(llast(reference->fields), String))
		reject_feature(pattern->query, location, "*", "List the properties.");
	if (list_length(reference->fields) > 2)
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("improper qualified name (too many dotted names)"),
				parser_errposition(state, location));

	const char *name = strVal(linitial(reference->fields));
	List *elements = elements_named(analysis, name);

	if (path_named(analysis, name) >= 0)
		reject_feature(pattern->query, location, "a path as a value",
					   "Use nodes, path_length or cost of it.");
	if (elements == NIL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("variable \"%s\" does not exist", name),
				errhint("A property is written after its variable, as in t.amount."),
				parser_errposition(state, location));
	if (list_length(reference->fields) == 2)
		return resolve_property(analysis, elements, strVal(lsecond(reference->fields)), location);
	if (pattern->elements[linitial_int(elements)].is_edge)
		reject_feature(
			pattern->query, location, "an edge as a value",
			psprintf("Use one of its properties, such as %s.src.", quote_identifier(name)));
	return value_here(analysis, (Node *) key_variable(pattern, linitial_int(elements), location),
					  linitial_int(elements), location);
}

/* Under EXPR_KIND_OTHER, the analyzer leaves it to its caller to refuse these. */
static Node *
transform(const Analysis *analysis, Node *raw)
{
	const char *query = analysis->pattern->query, *hint = "Put it in the query around the call.";
	ParseState *state = analysis->state;
	Node *expression = transformExpr(state, raw, EXPR_KIND_OTHER);

	if (state->p_hasAggs)
		reject_feature(query, locate_agg_of_level(expression, 0),
					   "an aggregate other than count, sum, avg, min and max", hint);
	if (state->p_hasWindowFuncs)
		reject_feature(query, locate_windowfunc(expression), "a window function", hint);
	if (state->p_last_srf != NULL)
		reject_feature(query, exprLocation(state->p_last_srf), "a function that returns a set",
					   hint);
	return expression;
}

static Node *
analyze_argument(Analysis *analysis, const FuncCall *call, const char *inside)
{
	const char *around = analysis->inside;

	analysis->inside = inside;

	Node *argument = transform(analysis, linitial(call->args));

	analysis->inside = around;
	return argument;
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

static void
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

static void
require_order(const Analysis *analysis, Node *expression)
{
	ParseCallbackState position;

	setup_parser_errposition_callback(&position, analysis->state, exprLocation(expression));
	get_sort_group_operators(exprType(expression), true, true, false, NULL, NULL, NULL, NULL);
	cancel_parser_errposition_callback(&position);
}

static Node *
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

static Node *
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

/* NULL if no EXISTS was written here. */
static Node *
resolve_exists(Analysis *analysis, int location)
{
	ListCell *cell;

	foreach (cell, analysis->pattern->tested_parts)
	{
		const TestedPart *part = lfirst(cell);

		if (part->location == location)
			return add_derived(analysis, (Derived){DERIVED_EXISTS, BOOLOID, part->first_path},
							   InvalidOid, location);
	}
	return NULL;
}

static Node *
resolve_parameter(ParseState *state, ParamRef *reference)
{
	Analysis *analysis = state->p_ref_hook_state;
	const Parameters *parameters = analysis->parameters;
	int i = reference->number - 1;

	if (reference->number < 0 && -reference->number <= list_length(analysis->calls))
		return analyze_call(analysis, list_nth(analysis->calls, -reference->number - 1));
	if (reference->number == 0)
		return resolve_exists(analysis, reference->location);
	if (i < 0 || i >= parameters->count)
		return NULL;
	if (parameters->types[i] == UNKNOWNOID)
	{
		Const *literal = makeConst(
			UNKNOWNOID, -1, InvalidOid, -2,
			parameters->nulls[i] ? 0
								 : CStringGetDatum(pstrdup(DatumGetCString(parameters->values[i]))),
			parameters->nulls[i], false);

		literal->location = reference->location;
		return (Node *) literal;
	}
	if (get_typtype(parameters->types[i]) == TYPTYPE_PSEUDO)
		reject_feature(analysis->pattern->query, reference->location,
					   psprintf("a parameter of type %s", format_type_be(parameters->types[i])),
					   NULL);

	Param *parameter = makeNode(Param);

	parameter->paramkind = PARAM_EXTERN;
	parameter->paramid = reference->number;
	parameter->paramtype = parameters->types[i];
	parameter->paramtypmod = -1;
	parameter->paramcollid = get_typcollation(parameter->paramtype);
	parameter->location = reference->location;
	return (Node *) parameter;
}

static Node *
analyze(Analysis *analysis, Node *raw, int owner)
{
	analysis->owner = owner;
	analysis->group = owner == NO_ELEMENT ? NO_GROUP : analysis->pattern->elements[owner].group;
	replace_calls(raw, analysis);
	return transform(analysis, raw);
}

static Node *
analyze_as(Analysis *analysis, Node *raw, int owner, Oid type, const char *construct)
{
	Node *expression = analyze(analysis, raw, owner);

	expression = type == BOOLOID
					 ? coerce_to_boolean(analysis->state, expression, construct)
					 : coerce_to_specific_type(analysis->state, expression, type, construct);
	assign_expr_collations(analysis->state, expression);
	return expression;
}

static void
analyze_cost(Analysis *analysis, int number)
{
	Element *edge = &analysis->pattern->elements[number];

	analysis->part = edge->part;
	edge->cost = analyze_as(analysis, edge->cost, number, FLOAT8OID, "COST");
	if (!bms_is_subset(variables_in(edge->cost), bms_make_singleton(number + 1)))
		reject_feature(analysis->pattern->query, exprLocation(edge->cost),
					   "a COST that depends on more than its own edge",
					   "Join the values to the edges in a view.");
}

static void
analyze_item(Analysis *analysis, ResTarget *item)
{
	if (item->name == NULL)
		item->name = FigureColname(item->val);
	analysis->part = AFTER_PARTS;
	item->val = as_text_if_untyped(analysis, analyze(analysis, item->val, NO_ELEMENT));
}

void
analyze_pattern(Pattern *pattern, const Parameters *parameters)
{
	Analysis analysis = {pattern, parameters, make_parsestate(NULL)};
	ListCell *cell;

	analysis.state->p_sourcetext = pattern->query;
	analysis.state->p_pre_columnref_hook = resolve_name;
	analysis.state->p_paramref_hook = resolve_parameter;
	analysis.state->p_ref_hook_state = &analysis;
	resolve_labels(analysis.state, pattern);
	foreach (cell, pattern->conditions)
	{
		Condition *condition = lfirst(cell);

		analysis.part = condition->part;
		condition->expression =
			analyze_as(&analysis, condition->expression, condition->owner, BOOLOID, "WHERE");
	}
	for (int i = 0; i < pattern->element_count; i++)
		if (pattern->elements[i].cost != NULL)
			analyze_cost(&analysis, i);
	foreach (cell, pattern->paths)
	{
		PatternPath *path = lfirst(cell);

		if (path->selector == SELECT_CHEAPEST)
			require_costs(pattern, path, "CHEAPEST");
		if (path->k != NULL)
			path->k = analyze_as(&analysis, path->k, NO_ELEMENT, INT8OID, "the selector");
	}
	foreach (cell, pattern->items)
		analyze_item(&analysis, lfirst(cell));
	foreach (cell, pattern->items)
		if (pattern->aggregates != NIL ? is_grouping_item(lfirst_node(ResTarget, cell)->val)
									   : pattern->is_distinct)
			require_order(&analysis, lfirst_node(ResTarget, cell)->val);
	free_parsestate(analysis.state);
}
