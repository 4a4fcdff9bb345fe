/* The functions' support function, and statistics for their results. */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "access/table.h"
#include "call/function.h"
#include "catalog/pg_statistic.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
#include "plan/estimates.h"
#include "plan/planner_support.h"
#include "plan/result_order.h"
#include "plan/with_queries.h"
#include "utils/rel.h"
#include "utils/selfuncs.h"

static get_relation_stats_hook_type previous_hook;

PG_FUNCTION_INFO_V1(gpugraph_planner_support);

static bool
estimate_rows(SupportRequestRows *request)
{
	const SqlFunction *function = function_by_oid(request->funcid);

	if (function == NULL || request->root == NULL || !is_funcclause(request->node))
		return false;

	PlannedCall call = {request->root, ((FuncExpr *) request->node)->args,
						argument_names(request->funcid), (FuncExpr *) request->node};

	if (function->estimate != NULL)
		request->rows = function->estimate(&call);
	else if (function->rows.argument == NULL)
		return false;
	else if (function->rows.counts_nodes)
		request->rows = function->rows.factor * estimate_nodes(&call, function->rows.argument);
	else
		request->rows = function->rows.factor * estimate_size(&call, function->rows.argument);
	request->rows = clamp_row_est(request->rows);
	return true;
}

/* The custom scan checks all of its relations as it runs. Other calls get only this check. */
static void
check_constant_relations(const SupportRequestSimplify *request)
{
	List *names = unused_with_queries(request->root);
	ListCell *cell;

	foreach (cell, request->fcall->args)
	{
		const Const *argument = lfirst(cell);

		if (IsA(argument, Const) && argument->consttype == REGCLASSOID && !argument->constisnull)
			check_not_with_query(DatumGetObjectId(argument->constvalue), names);
	}
}

/* The planner's first request also loads this library, in time for the custom scan's hook. */
Datum
gpugraph_planner_support(PG_FUNCTION_ARGS)
{
	Node *request = (Node *) PG_GETARG_POINTER(0);

	if (IsA(request, SupportRequestSimplify))
		check_constant_relations((SupportRequestSimplify *) request);
	if (IsA(request, SupportRequestRows) && estimate_rows((SupportRequestRows *) request))
		PG_RETURN_POINTER(request);
	PG_RETURN_POINTER(NULL);
}

/* A row of pg_statistic that has only the number of distinct values. */
static HeapTuple
distinct_statistics(double distinct)
{
	Relation catalog = table_open(StatisticRelationId, AccessShareLock);
	Datum values[Natts_pg_statistic] = {0};
	bool nulls[Natts_pg_statistic] = {0};

	values[Anum_pg_statistic_stadistinct - 1] = Float4GetDatum((float) distinct);
	for (int i = Anum_pg_statistic_stanumbers1 - 1; i < Natts_pg_statistic; i++)
		nulls[i] = true;

	HeapTuple row = heap_form_tuple(RelationGetDescr(catalog), values, nulls);

	table_close(catalog, AccessShareLock);
	return row;
}

/* The size of the smallest unique set of columns that includes this column, or 0. */
static int
unique_set_size(FuncExpr *call, AttrNumber column)
{
	int size = 0;
	ListCell *cell;

	foreach (cell, call_unique_sets(call))
		if (list_member_int(lfirst(cell), column) &&
			(size == 0 || list_length(lfirst(cell)) < size))
			size = list_length(lfirst(cell));
	return size;
}

/*
 * The planner multiplies the columns' numbers of distinct values. So each of k columns that are
 * unique together gets the k-th root of the rows, and a join on all of them comes out right.
 */
static bool
describe_column(PlannerInfo *root, RangeTblEntry *entry, AttrNumber column, VariableStatData *data)
{
	FuncExpr *call = call_in_from(entry);
	int size = call != NULL ? unique_set_size(call, column) : 0;

	if (size == 0)
		return previous_hook != NULL && previous_hook(root, entry, column, data);
	if (size == 1)
		data->isunique = true;
	else if (data->rel != NULL)
	{
		data->statsTuple = distinct_statistics(pow(Max(data->rel->tuples, 1), 1.0 / size));
		data->freefunc = heap_freetuple;
	}
	return true;
}

void
planner_support_install_hook(void)
{
	previous_hook = get_relation_stats_hook;
	get_relation_stats_hook = describe_column;
}
