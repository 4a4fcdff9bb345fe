/* The analyzer's hooks turn a pattern's variables and parameters into Vars and Params. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "match/calls.h"
#include "match/expressions.h"
#include "match/labels.h"
#include "match/tokens.h"
#include "match/variables.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_target.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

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
	return transform_expression(analysis, raw);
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
