/* Evaluating outer values under a shifted clock. See clock.h. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "source/clock.h"
#include "source/outer_values.h"
#include "utils/fmgroids.h"
#include "utils/timestamp.h"

static bool
reads_clock(const Node *node)
{
	Oid function = IsA(node, FuncExpr) ? ((const FuncExpr *) node)->funcid : InvalidOid;

	return function == F_NOW || function == F_TRANSACTION_TIMESTAMP ||
		   function == F_STATEMENT_TIMESTAMP ||
		   (IsA(node, SQLValueFunction) &&
			(exprType(node) == TIMESTAMPTZOID || exprType(node) == TIMESTAMPOID));
}

static Node *
shift_clock(Node *node, void *shift)
{
	if (node == NULL)
		return NULL;
	if (IsA(node, Query))
		return (Node *) query_tree_mutator((Query *) node, shift_clock, shift, 0);
	if (!reads_clock(node))
		return expression_tree_mutator(node, shift_clock, shift);

	Const *interval = makeConst(INTERVALOID, -1, InvalidOid, sizeof(Interval),
								PointerGetDatum(shift), false, false);

	return (Node *) makeFuncExpr(
		exprType(node) == TIMESTAMPOID ? F_TIMESTAMP_PL_INTERVAL : F_TIMESTAMPTZ_PL_INTERVAL,
		exprType(node), list_make2(node, interval), InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
}

static bool
shift_changes_values(const Source *source, int microseconds)
{
	Interval shift = {.time = microseconds};
	StringInfoData now, then;

	initStringInfo(&now);
	initStringInfo(&then);
	return evaluate_outer_values(source->values, source->sql, &now) != NULL &&
		   evaluate_outer_values((Query *) shift_clock((Node *) source->values, &shift),
								 source->sql, &then) != NULL &&
		   (now.len != then.len || memcmp(now.data, then.data, now.len) != 0);
}

bool
values_follow_clock(const Source *source)
{
	return source->values != NULL && shift_changes_values(source, -1) &&
		   shift_changes_values(source, 1);
}
