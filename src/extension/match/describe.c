/* Estimating a pattern's rows, and describing its plan for EXPLAIN. */
#include "postgres.h"

#include <math.h>

#include "comparisons.h"
#include "match/describe.h"
#include "match/labels.h"
#include "match/prepared.h"
#include "match/variables.h"
#include "nodes/nodeFuncs.h"
#include "plan/relation_size.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#define ROWS_OF_UNKNOWN_PATTERN 1000
#define MOST_ROWS 1e12
/* Past this many repetitions, a path is taken to have reached all that it can. */
#define MOST_REPETITIONS 8

/* Estimates */

typedef struct Estimate
{
	const MatchPlan *plan;
	const PlannedCall *call;
	double nodes;						 /* in the largest label */
	double counts[MAX_PATTERN_ELEMENTS]; /* of a node: the keys that pass its own conditions */
	double shares[MAX_PATTERN_ELEMENTS]; /* the share of partial matches that pass at the element */
} Estimate;

static double
listed_keys(const Estimate *estimate, const Clause *clause)
{
	Node *value = ((CallValue *) list_nth(estimate->plan->values, clause->value))->expression;

	if (!type_is_array_domain(exprType(value)))
		return 1;
	if (IsA(value, Param))
		value = list_nth(estimate->call->arguments, ((Param *) value)->paramid);
	return estimated_array_length(estimate->call->root, value);
}

static double
share_of(const Estimate *estimate, const Clause *clause)
{
	double share = 1;
	ListCell *cell;

	if (clause->kind == CLAUSE_KEYS)
		return clause->is_negated ? 1 : Min(listed_keys(estimate, clause) / estimate->nodes, 1);
	if (clause->kind == CLAUSE_COMPARE && clause->outcomes == COMPARES_EQUAL)
		return clause->left.slot == KEY_SLOT ? 1 / estimate->nodes : DEFAULT_EQ_SEL;
	if (clause->kind == CLAUSE_COMPARE)
		return clause->outcomes == (COMPARES_LESS | COMPARES_GREATER) ? 1 : 0.5;
	if (clause->kind == CLAUSE_RANGES)
		return DEFAULT_INEQ_SEL;
	foreach (cell, clause->parts)
		share *= clause->kind == CLAUSE_AND ? share_of(estimate, lfirst(cell))
											: 1 - share_of(estimate, lfirst(cell));
	return clause->kind == CLAUSE_OR ? 1 - share : share;
}

static int
element_tested_by(const Clause *clause)
{
	if (clause->parts != NIL)
		return element_tested_by(linitial(clause->parts));
	return Max(clause->left.element, clause->right.element);
}

/* An edge's share includes its degree. */
static void
size_elements(Estimate *estimate)
{
	const Pattern *pattern = estimate->plan->pattern;
	double rows[MAX_PATTERN_ELEMENTS] = {0};
	ListCell *cell;

	for (int i = 0; i < pattern->element_count; i++)
		foreach (cell, pattern->elements[i].labels)
		{
			RelationSize size = relation_size(((ElementLabel *) lfirst(cell))->relid);

			rows[i] +=
				pattern->elements[i].direction == POINTS_EITHER_WAY ? 2 * size.rows : size.rows;
			estimate->nodes =
				Max(estimate->nodes, pattern->elements[i].is_edge ? size.nodes : size.rows);
		}
	for (int i = 0; i < pattern->element_count; i++)
		estimate->shares[i] = pattern->elements[i].labels != NIL ? rows[i] / estimate->nodes : 1;
	foreach (cell, estimate->plan->conditions)
	{
		const Clause *clause = ((EngineCondition *) lfirst(cell))->clause;

		estimate->shares[element_tested_by(clause)] *= share_of(estimate, clause);
	}
	for (int i = 0; i < pattern->element_count; i++)
		estimate->counts[i] = Max(estimate->nodes * estimate->shares[i], 1);
}

/* The ways through a link from one node, whatever their ends are. */
static double
ways_through(const Estimate *estimate, const Link *link)
{
	double once = 1, ways = 0;

	for (int i = link->first + 1; i < link->last; i++)
		once *= estimate->shares[i];
	for (int repetitions = Min(link->least, MOST_REPETITIONS);
		 repetitions <= Min(link->most, MOST_REPETITIONS); repetitions++)
		ways += pow(once, repetitions);
	return ways;
}

/* The rows for each match of the earlier parts. It is 1 if there is no such part. */
static double
matches_of_part(const Estimate *estimate, int part)
{
	const Pattern *pattern = estimate->plan->pattern;
	PartKind kind = PART_MATCH;
	double rows = 1;
	ListCell *cell;

	foreach (cell, pattern->paths)
	{
		int first = ((PatternPath *) lfirst(cell))->first;

		if (pattern->elements[first].part != part)
			continue;
		kind = pattern->elements[first].part_kind;
		rows *= estimate->nodes * estimate->shares[first];
	}
	foreach (cell, pattern->links)
		if (pattern->elements[((Link *) lfirst(cell))->last].part == part)
			rows *= ways_through(estimate, lfirst(cell)) *
					estimate->shares[((Link *) lfirst(cell))->last];
	if (kind == PART_TESTED)
		return 1;
	return kind == PART_MATCH	   ? rows
		   : kind == PART_OPTIONAL ? Max(rows, 1)
		   : kind == PART_EXISTS   ? Min(rows, 1)
								   : Max(1 - rows, 0.1);
}

static double
most_groups(const Estimate *estimate)
{
	double groups = 1;
	ListCell *cell;

	foreach (cell, estimate->plan->pattern->items)
	{
		Node *item = lfirst_node(ResTarget, cell)->val;

		if (is_grouping_item(item))
			groups *= as_key(item) != NULL ? estimate->counts[element_of(as_key(item))]
										   : DEFAULT_NUM_DISTINCT;
	}
	return groups;
}

/* The most rows that a selector or DISTINCT can leave. */
static double
most_kept(const Estimate *estimate)
{
	const MatchPlan *plan = estimate->plan;
	const PatternPath *path = path_at(plan->pattern, 0);
	const Const *k =
		plan->k_values[0] != NO_VALUE
			? (Const *) ((CallValue *) list_nth(plan->values, plan->k_values[0]))->expression
			: NULL;
	double rows = 1;
	ListCell *cell;

	if (path->selector != SELECT_ALL && plan->pattern->aggregates == NIL &&
		list_length(plan->pattern->paths) == 1)
		return estimate->counts[path->first] * estimate->counts[path->last] *
			   (k == NULL		? 1
				: IsA(k, Const) ? (double) DatumGetInt64(k->constvalue)
								: 10);
	if (plan->pattern->aggregates != NIL)
		return most_groups(estimate);
	if (!plan->pattern->is_distinct)
		return MOST_ROWS;
	foreach (cell, plan->fields)
	{
		const ResultField *field = lfirst(cell);

		rows *=
			field->kind == FIELD_KEY && plan->pattern->elements[field->element].group == NO_GROUP
				? estimate->counts[field->element]
				: MOST_ROWS;
	}
	return rows;
}

double
estimate_matches(const PlannedCall *call)
{
	Estimate estimate = {plan_of_call(call->expression), call, 1};
	double rows = 1;

	if (estimate.plan == NULL)
		return ROWS_OF_UNKNOWN_PATTERN;
	size_elements(&estimate);
	for (int part = 0; part < MAX_PATTERN_ELEMENTS; part++)
		rows *= matches_of_part(&estimate, part);
	return Min(Min(rows, most_kept(&estimate)), MOST_ROWS) *
		   pow(DEFAULT_INEQ_SEL, list_length(estimate.plan->filter));
}

/* EXPLAIN */

static void
append_element(StringInfo text, const Element *element)
{
	ListCell *cell;

	appendStringInfoString(text, !element->is_edge					 ? "("
								 : element->direction == POINTS_LEFT ? "<-["
																	 : "-[");
	if (element->name != NULL)
		appendStringInfoString(text, quote_identifier(element->name));
	foreach (cell, element->labels)
		appendStringInfo(text, "%c%s", foreach_current_index(cell) == 0 ? ':' : '|',
						 quote_identifier(((ElementLabel *) lfirst(cell))->name->relname));
	appendStringInfoString(text, !element->is_edge					  ? ")"
								 : element->direction == POINTS_RIGHT ? "]->"
																	  : "]-");
}

static bool
is_bare(const Element *node)
{
	return node->name == NULL && node->labels == NIL;
}

static void
append_link(StringInfo text, const Pattern *pattern, const Link *link)
{
	const Element *elements = pattern->elements;
	bool is_one_edge =
		!link->repeats || (link->last - link->first == 4 && is_bare(&elements[link->first + 1]) &&
						   is_bare(&elements[link->last - 1]));

	appendStringInfoString(text, is_one_edge ? "" : "(");
	for (int i = link->first + 1; i < link->last; i++)
		if (!is_one_edge || elements[i].is_edge)
			append_element(text, &elements[i]);
	appendStringInfoString(text, is_one_edge ? "" : ")");
	if (link->repeats)
		appendStringInfo(text, "{%d,%s}", link->least,
						 link->most == UNBOUNDED ? "" : psprintf("%d", link->most));
	append_element(text, &elements[link->last]);
}

static char *
path_text(const Pattern *pattern, const PatternPath *path)
{
	static const char *const parts[] = {"", "EXISTS ", "NOT EXISTS ", "OPTIONAL ",
										"WHETHER EXISTS "};
	static const char *const selectors[] = {"", "ALL SHORTEST ", "SHORTEST ", "CHEAPEST "};
	static const char *const modes[] = {"", "TRAIL ", "ACYCLIC ", "SIMPLE "};
	StringInfoData text;
	ListCell *cell;

	initStringInfo(&text);
	appendStringInfo(&text, "%s%s%s", parts[pattern->elements[path->first].part_kind],
					 selectors[path->selector], modes[path->mode]);
	append_element(&text, &pattern->elements[path->first]);
	foreach (cell, pattern->links)
		if (((Link *) lfirst(cell))->first >= path->first &&
			((Link *) lfirst(cell))->last <= path->last)
			append_link(&text, pattern, lfirst(cell));
	return text.data;
}

static void
explain_texts(const char *label, List *texts, ExplainState *state)
{
	if (texts != NIL)
		ExplainPropertyList(label, texts, state);
}

void
explain_plan(const MatchPlan *plan, ExplainState *state)
{
	List *paths = NIL, *conditions = NIL;
	ListCell *cell;

	foreach (cell, plan->pattern->paths)
		paths = lappend(paths, path_text(plan->pattern, lfirst(cell)));
	foreach (cell, plan->conditions)
		if (((EngineCondition *) lfirst(cell))->text != NULL)
			conditions = list_append_unique_ptr(conditions,
												(void *) ((EngineCondition *) lfirst(cell))->text);
	explain_texts("Paths", paths, state);
	explain_texts("Engine Conditions", conditions, state);
	explain_texts("Conditions On Each Match", plan->filter_texts, state);
	if (plan->properties_have_parameters)
		ExplainPropertyText("Copies", "one for each value of some parameter", state);
}

char *
describe_method(const Pattern *pattern, MatchMethod method, int first_element)
{
	static const char *const methods[] = {"listing", "search", "folding", "join",
										  "join with aggregates"};
	StringInfoData text;

	initStringInfo(&text);
	appendStringInfo(&text, "%s from ", methods[method]);
	append_element(&text, &pattern->elements[first_element]);
	return text.data;
}
