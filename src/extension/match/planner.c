/* Finding the fields that the items and the filter need. See plan.h. */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_proc.h"
#include "columns/attributes.h"
#include "match/clauses.h"
#include "match/conditions.h"
#include "match/guards.h"
#include "match/labels.h"
#include "match/planner.h"
#include "match/tokens.h"
#include "match/totals.h"
#include "match/variables.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "source/device_condition.h"
#include "utils/lsyscache.h"

static int
add_field(MatchPlan *plan, ResultField field)
{
	ListCell *cell;

	foreach (cell, plan->fields)
	{
		const ResultField *other = lfirst(cell);

		if (other->kind == field.kind && other->element == field.element &&
			equal(other->expression, field.expression))
			return foreach_current_index(cell);
	}
	plan->fields = lappend(plan->fields, memcpy(palloc(sizeof field), &field, sizeof field));
	return list_length(plan->fields) - 1;
}

static int
key_field(MatchPlan *plan, int node)
{
	return add_field(
		plan, (ResultField){FIELD_KEY, node, NULL, (Node *) key_variable(plan->pattern, node, -1)});
}

static int
count_field(MatchPlan *plan, int element)
{
	return add_field(plan, (ResultField){FIELD_COUNT, element});
}

/* A value comes back as its code or its text if that says all of it, whatever the settings. */
static PropertyForm
returned_form_of(Oid type)
{
	if (type == FLOAT4OID || type == FLOAT8OID)
		return FORM_BITS;
	if (type_is_enum(type) || type == UUIDOID || attribute_words(type) == 1)
		return FORM_CODE;
	return type == TEXTOID || type == VARCHAROID || type == NUMERICOID ? FORM_TEXT : FORM_IMAGE;
}

static const Property *
cost_property(MatchPlan *plan, int edge)
{
	return add_property(plan, edge, plan->pattern->elements[edge].cost, FORM_CODE,
						plan->cost_guards[edge]);
}

static int
property_field(MatchPlan *plan, int element, Node *expression)
{
	Oid type = getBaseType(exprType(expression));
	const Property *property =
		add_property(plan, element, type_is_enum(type) ? enum_as_oid(expression) : expression,
					 returned_form_of(type), NIL);
	bool is_text = property->form == FORM_TEXT || property->form == FORM_IMAGE;

	return add_field(
		plan, (ResultField){is_text ? FIELD_TEXT : FIELD_WORDS, element, property, expression});
}

static Node *
refer_to_row(Node *node, void *context)
{
	MatchPlan *plan = context;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, refer_to_row, context);

	Var *variable = copyObject((Var *) node);

	if (variable->varno != DERIVED_VARNO)
	{
		int field = variable->varattno == KEY_COLUMN
						? key_field(plan, element_of(variable))
						: property_field(plan, element_of(variable), node);

		variable->varattno = (AttrNumber) (list_length(plan->pattern->derived) + field + 1);
	}
	variable->varno = 1;
	return (Node *) variable;
}

static Node *
row_expression(MatchPlan *plan, Node *expression)
{
	return (Node *) expression_planner((Expr *) refer_to_row(expression, plan));
}

/* A field for each edge of the path, or for the first node and the node after each edge. */
static List *
path_fields(MatchPlan *plan, const Derived *derived)
{
	const Pattern *pattern = plan->pattern;
	const PatternPath *path = path_at(pattern, derived->owner);
	List *fields =
		derived->kind == DERIVED_NODES ? list_make1_int(key_field(plan, path->first)) : NIL;

	for (int i = path->first; i < path->last && derived->kind != DERIVED_BOUND; i++)
	{
		Node *cost = pattern->elements[i].cost;

		if (!pattern->elements[i].is_edge)
			continue;
		if (derived->kind == DERIVED_COST)
			fields = lappend_int(
				fields,
				add_field(plan, (ResultField){FIELD_WORDS, i, cost_property(plan, i), cost}));
		else
			fields = lappend_int(fields, derived->kind == DERIVED_NODES ? key_field(plan, i + 1)
																		: count_field(plan, i));
	}
	return fields;
}

static bool
uses_column(Node *node, void *column)
{
	if (node != NULL && IsA(node, Var))
		return ((Var *) node)->varattno == *(int *) column;
	return expression_tree_walker(node, uses_column, column);
}

/* The field of an EXISTS, or none if only the engine's conditions use it. */
static List *
exists_fields(MatchPlan *plan, int number)
{
	int element = element_under(plan->pattern, list_nth(plan->pattern->derived, number));
	int column = number + 1;

	if (!uses_column((Node *) list_make2(plan->items, plan->filter), &column))
		return NIL;
	return list_make1_int(add_field(plan, (ResultField){FIELD_EXISTS, element}));
}

/* Some field of the group must tell how many repetitions there are. */
static List *
group_argument(MatchPlan *plan, const Derived *derived)
{
	Node *argument = row_expression(plan, derived->argument);
	ListCell *cell;

	foreach (cell, plan->fields)
		if (plan->pattern->elements[((ResultField *) lfirst(cell))->element].group ==
			derived->owner)
			return list_make1(argument);
	count_field(plan, link_at(plan->pattern, derived->owner)->first + 2);
	return list_make1(argument);
}

typedef struct Grouping
{
	const Pattern *pattern;
	List *keys;
} Grouping;

static Node *
refer_to_group(Node *node, void *context)
{
	const Grouping *grouping = context;
	ListCell *cell;

	if (node == NULL)
		return NULL;
	foreach (cell, grouping->keys)
		if (equal(lfirst(cell), node))
			return (Node *) makeVar(1, (AttrNumber) (foreach_current_index(cell) + 1),
									exprType(node), exprTypmod(node), exprCollation(node), 0);
	if (!IsA(node, Var))
		return expression_tree_mutator(node, refer_to_group, context);

	const Var *variable = (Var *) node;

	if (variable->varno != AGGREGATE_VARNO)
		ereport(ERROR, errcode(ERRCODE_GROUPING_ERROR),
				errmsg("a value beside an aggregate must also be an item of its own"),
				errposition_in(grouping->pattern->query, variable->location));
	return (Node *) makeVar(1, (AttrNumber) (list_length(grouping->keys) + variable->varattno),
							variable->vartype, -1, variable->varcollid, 0);
}

/* Returns the expressions to compute for each match. */
static List *
plan_groups(MatchPlan *plan)
{
	Grouping grouping = {plan->pattern};
	List *items = NIL;
	ListCell *cell;

	foreach (cell, plan->pattern->items)
		items = lappend(items, lfirst_node(ResTarget, cell)->val);
	if (plan->pattern->aggregates == NIL)
		return items;
	foreach (cell, items)
		if (is_grouping_item(lfirst(cell)))
			grouping.keys = lappend(grouping.keys, lfirst(cell));
	foreach (cell, items)
		plan->grouped_items =
			lappend(plan->grouped_items,
					expression_planner((Expr *) refer_to_group(lfirst(cell), &grouping)));
	foreach (cell, plan->pattern->aggregates)
		grouping.keys = lappend(grouping.keys, ((Derived *) lfirst(cell))->argument);
	return grouping.keys;
}

static void
plan_rows(MatchPlan *plan)
{
	const Pattern *pattern = plan->pattern;
	ListCell *cell;

	foreach (cell, plan_groups(plan))
		plan->items = lappend(plan->items, row_expression(plan, lfirst(cell)));
	foreach (cell, plan->filter)
		lfirst(cell) = row_expression(plan, lfirst(cell));
	foreach (cell, pattern->derived)
	{
		const Derived *derived = lfirst(cell);

		if (derived->kind == DERIVED_EXISTS)
		{
			plan->arguments =
				lappend(plan->arguments, exists_fields(plan, foreach_current_index(cell)));
			continue;
		}
		if (pattern->elements[element_under(pattern, derived)].part_kind == PART_OPTIONAL)
			count_field(plan, element_under(pattern, derived));
		plan->arguments = lappend(plan->arguments, derived->kind >= DERIVED_LENGTH
													   ? path_fields(plan, derived)
													   : group_argument(plan, derived));
	}
	if (list_length(pattern->derived) + list_length(plan->fields) > MaxTupleAttributeNumber ||
		list_length(plan->items) >= MaxTupleAttributeNumber)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the pattern uses more than %d properties and aggregates",
					   MaxTupleAttributeNumber));
}

/* Rows without words could not be counted. */
static void
give_rows_a_word(MatchPlan *plan)
{
	ListCell *cell;

	foreach (cell, plan->fields)
		if (((ResultField *) lfirst(cell))->kind != FIELD_COUNT ||
			plan->pattern->elements[((ResultField *) lfirst(cell))->element].group != NO_GROUP)
			return;
	if (plan->rows != ROWS_COUNTED)
		key_field(plan, 0);
}

/* src/patterns.h says when the engine sends each combination of fields only once. */
static bool
search_is_distinct(const MatchPlan *plan)
{
	const Pattern *pattern = plan->pattern;
	const PatternPath *path = path_at(pattern, 0);
	Bitmapset *returned = NULL;
	bool has_mode = false;
	ListCell *cell;

	foreach (cell, pattern->items)
	{
		const Var *key = as_key(lfirst_node(ResTarget, cell)->val);

		if (key == NULL ||
			(key->vartype == TEXTOID && !IsA(lfirst_node(ResTarget, cell)->val, Var)))
			return false;
		returned = bms_add_member(returned, element_of(key));
	}
	foreach (cell, pattern->paths)
		has_mode |= ((PatternPath *) lfirst(cell))->mode != MODE_WALK;
	return bms_num_members(returned) == list_length(plan->fields) && path->selector == SELECT_ALL &&
		   (!has_mode ||
			bms_equal(returned, bms_add_member(bms_make_singleton(path->first), path->last)));
}

static void
note_dependencies(MatchPlan *plan)
{
	List *all = list_make3(plan->filter, plan->items, plan->grouped_items);
	ListCell *cell;

	for (int i = 0; i < plan->pattern->element_count; i++)
		foreach (cell, plan->properties[i])
		{
			const Property *property = lfirst(cell);

			plan->properties_have_parameters |=
				outer_values_in((Node *) list_make2(property->expression,
													where_needed(property, false))) != NULL;
		}
	foreach (cell, plan->values)
		all = lappend(all, ((CallValue *) lfirst(cell))->expression);
	foreach (cell, plan->pattern->derived)
		all = lappend(all, ((Derived *) lfirst(cell))->argument);
	plan->is_mutable = contain_mutable_functions((Node *) all);
	plan->is_volatile = contain_volatile_functions((Node *) all);
	plan->is_parallel_unsafe =
		max_parallel_hazard(&(Query){.type = T_Query, .targetList = all}) == PROPARALLEL_UNSAFE;
}

MatchPlan *
plan_match(const Pattern *pattern, bool uses_ranges)
{
	MatchPlan *plan = palloc0(sizeof(MatchPlan));
	ListCell *cell;

	plan->pattern = pattern;
	for (int i = 0; i < list_length(pattern->paths); i++)
		plan->k_values[i] = path_at(pattern, i)->k != NULL
								? add_value(plan, path_at(pattern, i)->k, NIL)
								: NO_VALUE;
	place_conditions(plan, uses_ranges);
	for (int i = 0; i < pattern->element_count; i++)
		plan->cost_slots[i] =
			pattern->elements[i].is_edge && path_of(pattern, i)->selector == SELECT_CHEAPEST
				? cost_property(plan, i)->slot
				: NO_SLOT;
	plan_rows(plan);
	foreach (cell, plan->values)
	{
		CallValue *value = lfirst(cell);

		if (value->guard == NULL)
			value->expression = (Node *) expression_planner((Expr *) value->expression);
	}
	note_dependencies(plan);
	/* A volatile expression must be evaluated for each match. */
	plan->rows = plan->is_volatile			  ? ROWS_ALL
				 : pattern->aggregates != NIL ? ROWS_COUNTED
				 : pattern->is_distinct		  ? ROWS_DISTINCT
											  : ROWS_ALL;
	give_rows_a_word(plan);
	plan_totals(plan);
	plan->search_is_distinct = plan->rows == ROWS_DISTINCT && search_is_distinct(plan);
	return plan;
}
