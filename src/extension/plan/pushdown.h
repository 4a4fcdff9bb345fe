/*
 * The conditions, order and limit of a query that the engine applies to a call's result, so that
 * rows which the query would throw away are never sent. pushdown_plan.c chooses them, and
 * pushdown_execute.c adds them to the call.
 */
#ifndef GPUGRAPH_PUSHDOWN_H
#define GPUGRAPH_PUSHDOWN_H

#include "call/call.h"
#include "nodes/execnodes.h"
#include "nodes/pathnodes.h"

/* A plan can hold only nodes, so a condition and a sort key are each a list of these integers. */
enum
{
	CONDITION_COLUMN,	/* from 1 */
	CONDITION_ACCEPTS,	/* see comparisons.h */
	CONDITION_OPERATOR, /* with the column on its left; InvalidOid for a test for NULL */
	CONDITION_IS_ANY	/* its value is an array */
};

enum
{
	SORT_KEY_COLUMN,
	SORT_KEY_DESCENDING,
	SORT_KEY_NULLS_FIRST
};

typedef struct Pushdown
{
	List *conditions;
	List *values;	 /* an expression for each condition */
	List *sort_keys; /* only with a limit */
	List *limit;	 /* the expressions of LIMIT and any OFFSET, whose sum is the rows needed */
} Pushdown;

/* Whether an expression has one value throughout a statement, known before any row is read. */
extern bool is_fixed_for_statement(PlannerInfo *root, Node *expression);

/* Takes those of the scan's conditions that the engine can test. Returns their RestrictInfos. */
extern List *pushdown_conditions(Pushdown *pushdown, PlannerInfo *root, RelOptInfo *rel);

/*
 * Takes the query's LIMIT if the scan's rows are the query's, and its ORDER BY unless they come in
 * that order already. The engine must have all of the scan's conditions.
 */
extern bool pushdown_limit(Pushdown *pushdown, PlannerInfo *root, RelOptInfo *rel, bool is_ordered);

/*
 * As pushdown_limit, for a scan whose rows PostgreSQL will still sort. It takes only the first key
 * of the ORDER BY, which may have any type.
 */
extern bool pushdown_leading_rows(Pushdown *pushdown, PlannerInfo *root, RelOptInfo *rel);

typedef struct PushdownState
{
	Pushdown plan;
	List *values; /* ExprStates, as are the next */
	List *limit;
	ExprContext *context;
} PushdownState;

extern PushdownState pushdown_begin(Pushdown plan, PlanState *scan);

/* How many rows the query may read. It is PG_INT64_MAX without a limit. */
extern int64 pushdown_rows_needed(const PushdownState *pushdown);

/* Evaluates the expressions and adds the arguments. Returns the numbers of the columns used. */
extern List *pushdown_pass(const PushdownState *pushdown, Call *call);

#endif
