/* The engine gets each condition that it can test, and those that the pattern implies. */
#include "postgres.h"

#include "comparisons.h"
#include "match/bare_nodes.h"
#include "match/clauses.h"
#include "match/conditions.h"
#include "match/guards.h"
#include "match/labels.h"
#include "match/tokens.h"
#include "match/variables.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

static void
add_condition(MatchPlan *plan, Clause clause, int owner, const char *text, bool precedes_selector)
{
	EngineCondition *condition = palloc(sizeof(EngineCondition));

	*condition = (EngineCondition){memcpy(palloc(sizeof clause), &clause, sizeof clause), owner,
								   text, precedes_selector};
	plan->conditions = lappend(plan->conditions, condition);
}

/* What the pattern says without WHERE: a label has the node, and a name stands for one node. */
static void
add_implied_conditions(MatchPlan *plan, int node)
{
	const Pattern *pattern = plan->pattern;
	const Element *element = &pattern->elements[node];
	Clause clause = {
		.kind = CLAUSE_PRESENT, .left = {node, false, KEY_SLOT}, .value = NO_VALUE, .words = 1};

	if (element->labels == NIL && element->group == NO_GROUP)
		clause.key_columns = columns_that_must_have(pattern, node);
	if (element->labels != NIL || clause.key_columns != NIL)
		add_condition(plan, clause, NO_ELEMENT, NULL, true);

	/* The node equals the first of its name. A selector sees only the first in its own path. */
	int first = 0, first_in_path = path_of(pattern, node)->first;

	if (element->name == NULL)
		return;
	while (!is_one_variable(&pattern->elements[first], element))
		first++;
	while (!is_one_variable(&pattern->elements[first_in_path], element))
		first_in_path++;
	clause.kind = CLAUSE_COMPARE;
	clause.outcomes = COMPARES_EQUAL;
	clause.right = (Operand){first_in_path < node ? first_in_path : first, false, KEY_SLOT};
	if (first < node)
		add_condition(plan, clause, NO_ELEMENT, NULL, first_in_path < node);
}

static int
group_of(const Pattern *pattern, const Condition *condition)
{
	return condition->owner != NO_ELEMENT ? pattern->elements[condition->owner].group : NO_GROUP;
}

static bool
is_under_selector(const Pattern *pattern, const Condition *condition)
{
	return condition->owner != NO_ELEMENT &&
		   path_of(pattern, condition->owner)->selector != SELECT_ALL;
}

/* Whether the expression mentions no element of the path but its ends. */
static bool
is_about_ends(const PatternPath *path, Node *expression)
{
	const Bitmapset *variables = variables_in(expression);

	for (int varno = -1; (varno = bms_next_member(variables, varno)) >= 0 && varno < DERIVED_VARNO;)
	{
		int element = element_of(&(Var){.varno = varno});

		if (element > path->first && element < path->last)
			return false;
	}
	return !contain_volatile_functions(expression);
}

static bool
stays_within(const PatternPath *path, Node *expression)
{
	const Bitmapset *variables = variables_in(expression);

	for (int varno = -1; (varno = bms_next_member(variables, varno)) >= 0;)
	{
		int element = element_of(&(Var){.varno = varno});

		if (varno >= DERIVED_VARNO || element < path->first || element > path->last)
			return false;
	}
	return true;
}

/*
 * A selector comes after the conditions that are written in its path, and before all others. But a
 * condition on the ends keeps or drops whole pairs, so it may be tested on either side.
 */
static bool
precedes_selector(const Pattern *pattern, const Condition *condition, Node *expression)
{
	if (!is_under_selector(pattern, condition))
		return false;

	const PatternPath *path = path_of(pattern, condition->owner);
	bool is_in_group = group_of(pattern, condition) != NO_GROUP;

	if (stays_within(path, expression))
		return is_in_group || variables_in(expression) != NULL;
	if (is_in_group || !is_about_ends(path, expression))
		reject_feature(pattern->query, condition->location,
					   "a condition between the ends of a selector's path that uses another path",
					   "Pass the value as a parameter, with LATERAL.");
	return false;
}

/* With only one path, the engine tests all of its conditions while it selects. */
static bool
may_go_to_engine(const Pattern *pattern, const Condition *condition, Node *expression)
{
	const PatternPath *path = path_at(pattern, 0);

	return condition->owner != NO_ELEMENT || path->selector == SELECT_ALL ||
		   list_length(pattern->paths) > 1 || is_about_ends(path, expression);
}

static int
first_element_of(const Pattern *pattern, int part)
{
	int element = 0;

	while (pattern->elements[element].part != part)
		element++;
	return element;
}

/* An owner tells the engine which group or part a condition belongs to, if its variables do not. */
static int
owner_for_engine(const Pattern *pattern, Node *expression, const Condition *condition)
{
	const Bitmapset *variables = variables_in(expression);
	int owner = condition->owner;
	bool is_in_group = group_of(pattern, condition) != NO_GROUP;

	for (int varno = -1; (varno = bms_next_member(variables, varno)) >= 0 && varno < DERIVED_VARNO;)
	{
		const Element *element = &pattern->elements[element_of(&(Var){.varno = varno})];

		if (is_in_group ? element->group != NO_GROUP : element->part == condition->part)
			return NO_ELEMENT;
	}
	if (is_in_group || condition->part == 0)
		return is_in_group ? owner : NO_ELEMENT;
	return first_element_of(pattern, condition->part);
}

static bool
lies_within(const Pattern *pattern, int part, int around)
{
	while (part > around)
		part = pattern->elements[first_element_of(pattern, part)].parent_part;
	return part == around;
}

/* Whether a node of the later part is one with a node that first occurs in the earlier. */
static bool
are_joined(const Pattern *pattern, int earlier, int later)
{
	for (int node = 0; node < pattern->element_count; node++)
	{
		int first = 0;

		if (pattern->elements[node].part != later || pattern->elements[node].name == NULL)
			continue;
		while (!is_one_variable(&pattern->elements[first], &pattern->elements[node]))
			first++;
		if (pattern->elements[first].part == earlier)
			return true;
	}
	return false;
}

/*
 * The engine cannot test an element of an OPTIONAL MATCH that found nothing. That does not matter
 * if the condition's part shares a node with that OPTIONAL MATCH, since it then has no match
 * either.
 */
static void
check_optional_variables(const Pattern *pattern, const Condition *condition)
{
	const Bitmapset *variables = variables_in(condition->expression);

	for (int varno = -1; (varno = bms_next_member(variables, varno)) >= 0 && varno < DERIVED_VARNO;)
	{
		const Element *element = &pattern->elements[element_of(&(Var){.varno = varno})];

		if (element->part_kind == PART_OPTIONAL &&
			!lies_within(pattern, condition->part, element->part) &&
			!are_joined(pattern, element->part, condition->part))
			reject_feature(
				pattern->query, condition->location,
				"a condition on another OPTIONAL MATCH that has no node in common with its own",
				NULL);
	}
}

/* Only a filter on whole matches can stand in for the engine. */
static void
leave_to_filter(MatchPlan *plan, const Condition *condition, Node *expression)
{
	const Pattern *pattern = plan->pattern;
	int location = Max(exprLocation(expression), condition->location);

	if (condition->part != 0 || is_under_selector(pattern, condition) ||
		group_of(pattern, condition) != NO_GROUP)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("this condition is not supported in a quantifier, a selector's path, EXISTS or "
				   "OPTIONAL MATCH"),
			errdetail("There, elements are compared by =, <>, <, <=, > or >=, with an expression "
					  "of one element on each side. Text is compared only by = and <>."),
			errhint("Rearrange it, as in t.at < PREV(t.at) + interval '1 day'."),
			errposition_in(pattern->query, location));
	plan->filter = lappend(plan->filter, expression);
	plan->filter_texts = list_append_unique_ptr(plan->filter_texts, condition->text);
}

static List *
conjuncts_of(Node *expression)
{
	List *conjuncts = NIL;
	ListCell *cell;

	if (!is_andclause(expression))
		return list_make1(expression);
	foreach (cell, ((BoolExpr *) expression)->args)
		conjuncts = list_concat(conjuncts, conjuncts_of(lfirst(cell)));
	return conjuncts;
}

/* The repetition before has passed the same conditions, so they guard what is within PREV too. */
static List *
guards_from(const Pattern *pattern, Node *expression, const Clause *clause)
{
	List *guards = add_guard(NIL, expression, IS_TRUE, clause);
	int varno;

	if (bms_get_singleton_member(variables_in(expression), &varno) && varno <= PREVIOUS_OFFSET &&
		pattern->elements[varno - 1].group != NO_GROUP)
		guards = add_guard(guards, as_previous(pattern, expression), IS_TRUE, clause);
	return guards;
}

/* Where a condition is tested, or a cost is computed. */
typedef struct Scope
{
	int part;
	int group;
	bool is_under_selector;
} Scope;

/* A condition that the engine tests, as a guard for the expressions after it. */
typedef struct Passed
{
	List *guards;
	Scope scope;
	/*
	 * A later part or a repetition may test parameters, or an element outside itself. A match can
	 * fail that test and still be returned, so the test is a guard only within its scope.
	 */
	bool is_local;
	/* The selector chooses among paths that fail this test too, and needs their true properties. */
	bool follows_selector;
} Passed;

static bool
is_same_scope(Scope a, Scope b)
{
	return a.part == b.part && a.group == b.group && a.is_under_selector == b.is_under_selector;
}

/* Whether the expression mentions an element between the ends of a selector's path. */
static bool
looks_into_selector(const Pattern *pattern, Node *expression)
{
	ListCell *cell;

	foreach (cell, pattern->paths)
		if (((PatternPath *) lfirst(cell))->selector != SELECT_ALL &&
			!is_about_ends(lfirst(cell), expression))
			return true;
	return false;
}

/* `passed` is a list of Passed. */
static List *
guards_in(const Pattern *pattern, Scope scope, List *passed)
{
	List *guards = NIL;
	ListCell *cell;

	foreach (cell, passed)
	{
		const Passed *each = lfirst(cell);
		bool is_around = lies_within(pattern, scope.part, each->scope.part) &&
						 (each->scope.group == NO_GROUP || each->scope.group == scope.group);

		if ((is_around || !each->is_local) && !(scope.is_under_selector && each->follows_selector))
			guards = list_concat(guards, each->guards);
	}
	return guards;
}

/* Only CHEAPEST reads the costs of the paths that it does not choose. */
static void
guard_costs(MatchPlan *plan, List *passed)
{
	const Pattern *pattern = plan->pattern;

	for (int i = 0; i < pattern->element_count; i++)
	{
		const Element *edge = &pattern->elements[i];
		Scope scope = {edge->part, edge->group, path_of(pattern, i)->selector == SELECT_CHEAPEST};

		if (edge->cost != NULL)
			plan->cost_guards[i] = guards_in(pattern, scope, passed);
	}
}

void
place_conditions(MatchPlan *plan, bool uses_ranges)
{
	const Pattern *pattern = plan->pattern;
	List *passed = NIL;
	List *guards = NIL; /* those that hold in `scope` */
	Scope scope = {0, NO_GROUP, false};
	ListCell *cell, *part;

	for (int i = 0; i < pattern->element_count; i++)
		if (!pattern->elements[i].is_edge)
			add_implied_conditions(plan, i);
	foreach (cell, pattern->conditions)
	{
		const Condition *condition = lfirst(cell);

		check_optional_variables(pattern, condition);
		foreach (part, conjuncts_of(condition->expression))
		{
			Node *expression = lfirst(part);
			Scope next = {condition->part, group_of(pattern, condition),
						  precedes_selector(pattern, condition, expression)};

			if (!is_same_scope(scope, next))
			{
				list_free(guards);
				guards = guards_in(pattern, next, passed);
			}
			scope = next;

			Clause *clause = may_go_to_engine(pattern, condition, expression)
								 ? clause_for(plan, expression, guards, uses_ranges)
								 : NULL;

			CHECK_FOR_INTERRUPTS();
			if (clause == NULL)
			{
				leave_to_filter(plan, condition, expression);
				continue;
			}

			int owner = owner_for_engine(pattern, expression, condition);
			Passed *latest = palloc(sizeof(Passed));

			add_condition(plan, *clause, owner, condition->text, scope.is_under_selector);
			*latest = (Passed){.guards = guards_from(pattern, expression, clause),
							   .scope = scope,
							   .is_local = owner != NO_ELEMENT,
							   .follows_selector = !scope.is_under_selector &&
												   looks_into_selector(pattern, expression)};
			passed = lappend(passed, latest);
			guards = list_concat(guards, latest->guards);
		}
	}
	guard_costs(plan, passed);
}
