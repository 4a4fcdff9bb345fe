/* Resolving the names of variables, properties and paths. See names.h. */
#include "postgres.h"

#include "match/labels.h"
#include "match/names.h"
#include "match/tokens.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_expr.h"
#include "rewrite/rewriteManip.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

Node *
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

Node *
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
 * The expression's own part comes first, and then the earliest, since a later one may have no
 * match. Within a selector's path, that path's elements come before all. Then come labels, and the
 * expression's owner.
 */
List *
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

int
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

Node *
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
Node *
transform_expression(const Analysis *analysis, Node *raw)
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
