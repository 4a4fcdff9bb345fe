/* Collecting the guards of each use of a property. See guards.h. */
#include "postgres.h"

#include "access/transam.h"
#include "match/guards.h"
#include "match/variables.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "source/device_condition.h"
#include "source/stability.h"

/* The label's query may nest one level deeper for each use of a property. */
#define MOST_USES 32

List *
add_guard(List *guards, Node *condition, BoolTestType truth, const Clause *clause)
{
	if (contain_volatile_functions(condition))
		return guards;

	BooleanTest *test = makeNode(BooleanTest);
	Guard *guard = palloc(sizeof(Guard));

	test->arg = (Expr *) condition;
	test->booltesttype = truth;
	test->location = -1;
	*guard = (Guard){(Node *) test, variables_in(condition), clause,
					 truth == IS_TRUE || truth == IS_FALSE};
	return lappend(guards, guard);
}

const Guard *
last_guard_of_values(List *guards)
{
	for (int i = list_length(guards) - 1; i >= 0; i--)
		if (((Guard *) list_nth(guards, i))->variables == NULL)
			return list_nth(guards, i);
	return NULL;
}

bool
is_computed(Node *expression)
{
	if (IsA(expression, RelabelType))
		return is_computed((Node *) ((RelabelType *) expression)->arg);
	if (IsA(expression, FuncExpr) &&
		((FuncExpr *) expression)->funcformat == COERCE_IMPLICIT_CAST &&
		((FuncExpr *) expression)->funcid < FirstGenbkiObjectId)
		return is_computed(linitial(((FuncExpr *) expression)->args));
	if (IsA(expression, NullTest))
		return is_computed((Node *) ((NullTest *) expression)->arg);
	return !IsA(expression, Var);
}

static int
common_prefix(List *a, List *b)
{
	int length = 0;

	while (length < Min(list_length(a), list_length(b)) &&
		   list_nth(a, length) == list_nth(b, length))
		length++;
	return length;
}

/*
 * A use adds nothing if its guards begin with all those of an earlier use, as the second one's do
 * in k = 1 AND x::int > 1 AND x::int < 5. Past MOST_USES, the last use keeps only the guards that
 * it shares with the new one.
 */
void
note_use(Property *property, Node *expression, List *guards)
{
	const Bitmapset *variables = variables_in(expression);
	List *own = NIL;
	bool is_covered = false;
	ListCell *cell;

	foreach (cell, is_computed(expression) ? guards : NIL)
		if (bms_is_subset(((Guard *) lfirst(cell))->variables, variables))
			own = lappend(own, lfirst(cell));
	foreach (cell, property->uses)
		is_covered |= common_prefix(lfirst(cell), own) == list_length(lfirst(cell));
	if (!is_covered && list_length(property->uses) < MOST_USES)
	{
		property->uses = lappend(property->uses, own);
		return;
	}
	if (!is_covered)
		llast(property->uses) =
			list_truncate(llast(property->uses), common_prefix(llast(property->uses), own));
	list_free(own);
}

bool
is_guarded(const Property *property)
{
	return !list_member_ptr(property->uses, NIL);
}

/*
 * The OR of the uses, each of which is a list of tests under AND. Tests that several uses begin
 * with are written once, as in a AND (b OR c). Returns NULL, for true, if a use has no tests.
 */
static Expr *
any_use(List *uses)
{
	List *alternatives = NIL;
	ListCell *cell;

	if (list_member_ptr(uses, NIL))
		return NULL;
	while (uses != NIL)
	{
		List *first = linitial(uses), *alike = NIL, *others = NIL, *tails = NIL;
		int shared = list_length(first);

		foreach (cell, uses)
			if (linitial(lfirst(cell)) == linitial(first))
				alike = lappend(alike, lfirst(cell));
			else
				others = lappend(others, lfirst(cell));
		foreach (cell, alike)
			shared = Min(shared, common_prefix(first, lfirst(cell)));
		foreach (cell, alike)
			tails = lappend(tails, list_copy_tail(lfirst(cell), shared));

		List *tests = list_truncate(list_copy(first), shared);
		Expr *rest = any_use(tails);

		alternatives =
			lappend(alternatives, make_ands_explicit(rest != NULL ? lappend(tests, rest) : tests));
		foreach (cell, tails)
			list_free(lfirst(cell));
		uses = others;
	}
	return list_length(alternatives) == 1 ? linitial(alternatives) : make_orclause(alternatives);
}

/*
 * Two kinds of expression have guards even in the first query. A volatile one may have effects, so
 * it has all its guards. One that keeps the label from staying resident may be slow, and there is
 * no copy that guards could make less useful. It has the guards without parameters, so that one
 * read still serves all the calls of a statement.
 */
Node *
where_needed(const Property *property, bool with_all_guards)
{
	List *uses = NIL;
	ListCell *use, *cell;

	if (!is_guarded(property))
		return NULL;
	with_all_guards |= contain_volatile_functions(property->expression);
	if (!with_all_guards && assess_stability(property->expression).obstacle == NULL)
		return NULL;
	foreach (use, property->uses)
	{
		List *tests = NIL;

		foreach (cell, lfirst(use))
			if (with_all_guards || outer_values_in(((Guard *) lfirst(cell))->test) == NULL)
				tests = lappend(tests, ((Guard *) lfirst(cell))->test);
		uses = lappend(uses, tests);
	}
	return (Node *) any_use(uses);
}
