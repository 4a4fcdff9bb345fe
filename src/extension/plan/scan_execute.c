/*
 * Running the custom scan.
 *
 * In a parallel scan only the leader makes the call. Each process then takes pieces of that one
 * result in turn, in ascending order, and fetches them from the engine itself.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "call/arrays.h"
#include "call/stream.h"
#include "catalog.h"
#include "catalog/objectaccess.h"
#include "executor/executor.h"
#include "input/statement.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "plan/relation_tree.h"
#include "plan/scan.h"
#include "plan/scan_explain.h"
#include "plan/whole_rows.h"
#include "plan/with_queries.h"
#include "port/atomics.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

/* Enough pieces to keep all workers busy until the end. No piece is longer than a chunk. */
#define PIECES_OF_RESULT 64

/* The start of a parallel scan's shared memory. A SharedResult follows it. */
typedef struct SharedScan
{
	pg_atomic_uint64 next_row; /* the first row that no process has taken */
} SharedScan;

typedef struct GpugraphScan
{
	CustomScanState node;
	ScanPlan plan;
	const SqlFunction *function;
	FmgrInfo info;
	FunctionCallInfo fcinfo;
	List *arguments;
	Bitmapset *parameters; /* those that the arguments depend on */
	PushdownState pushdown;
	List *open_relations; /* see hold_relations */
	bool cannot_wait_for_fetch;

	WholeRow *whole_row; /* NULL unless the plan has one */

	CallResult *result; /* NULL until the first row is wanted */
	RowStream *stream;	/* beside the result, if the function makes its rows itself */
	/* What the arguments and the engine's conditions were evaluated under, if that matters. */
	Circumstances *settings;
	bool is_definers; /* the result was made for a cursor, by the definer who opened it */
	bool is_reading; /* the first row has been asked for, since the scan was started or restarted */
	bool keeps_result; /* it is likely to be read again, so it stays as it is after the last row */
	bool is_finished;  /* it has been read to its end and freed */
	int64 rows;
	int64 position; /* of the row last returned; -1 before the first, `rows` after the last */
	int64 marked_position;

	SharedScan *shared; /* NULL unless processes share the rows */
	int64 piece_end;

	ScanTimes times;
} GpugraphScan;

static const CustomExecMethods execute_methods;

/*
 * A cursor's call runs at its first FETCH. Until then this keeps its relations from being truncated
 * or altered, as a plain scan does. If one is locked now or has just been rewritten, the call may
 * need a new snapshot, and one that it took at the FETCH would show commits after the DECLARE.
 */
static void
hold_relations(GpugraphScan *scan)
{
	ListCell *cell;

	/* A stream's relations are not among its arguments. */
	scan->cannot_wait_for_fetch = scan->function->stream != NULL;
	foreach (cell, scan->plan.call->args)
	{
		const Const *argument = lfirst(cell);

		if (!IsA(argument, Const) || argument->consttype != REGCLASSOID || argument->constisnull)
			continue;

		List *tree = try_open_tree(DatumGetObjectId(argument->constvalue));

		scan->cannot_wait_for_fetch |= tree == NIL;
		scan->open_relations = list_concat(scan->open_relations, tree);
	}
	foreach (cell, scan->open_relations)
		scan->cannot_wait_for_fetch |=
			was_rewritten_since(lfirst(cell), class_row_in_snapshot(lfirst(cell)));
}

static void
let_go_of_relations(GpugraphScan *scan)
{
	close_tree(scan->open_relations);
	scan->open_relations = NIL;
}

static void
begin_scan(CustomScanState *node, EState *state, int flags)
{
	GpugraphScan *scan = (GpugraphScan *) node;
	FuncExpr *call = scan->plan.call;
	AclResult allowed = check_execute(call->funcid, GetUserId());

	if (allowed != ACLCHECK_OK)
		aclcheck_error(allowed, OBJECT_FUNCTION, get_func_name(call->funcid));
	InvokeFunctionExecuteHook(call->funcid);

	scan->function = function_by_oid(call->funcid);
	if (scan->function == NULL)
		elog(ERROR, "function %u has changed since it was planned", call->funcid);
	fmgr_info(call->funcid, &scan->info);
	fmgr_info_set_expr((Node *) call, &scan->info);
	scan->arguments = ExecInitExprList(call->args, &node->ss.ps);
	scan->parameters = pull_paramids((Expr *) call);
	scan->pushdown = pushdown_begin(scan->plan.pushdown, &node->ss.ps);
	scan->fcinfo = palloc0(SizeForFunctionCallInfo(list_length(call->args)));
	InitFunctionCallInfoData(*scan->fcinfo, &scan->info, list_length(call->args), call->inputcollid,
							 NULL, NULL);
	scan->position = -1;
	scan->keeps_result = (flags & (EXEC_FLAG_REWIND | EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK)) != 0;
	if (scan->plan.has_whole_row)
		scan->whole_row = whole_row_begin(node, call, scan->plan.columns);
	if (is_opening_cursor(state->es_plannedstmt))
		hold_relations(scan);
}

/* For ExtraArguments. By now the call's relations are known, and none has been read. */
static List *
complete_call(const void *state, Call *call)
{
	const GpugraphScan *scan = state;
	ListCell *cell;

	foreach (cell, call->inputs)
		check_not_with_query(((const Input *) lfirst(cell))->relid, scan->plan.unused_with_queries);
	return scan->function->stream != NULL ? NIL : pushdown_pass(&scan->pushdown, call);
}

/*
 * Whether the arguments, or what the engine tests, could have other values under other settings. A
 * call with a volatile argument does not count, as a function scan would evaluate that only once.
 */
static bool
expressions_read_settings(const ScanPlan *plan)
{
	Node *expressions =
		(Node *) list_make3(plan->call->args, plan->pushdown.values, plan->pushdown.limit);

	return contain_mutable_functions(expressions) && !contain_volatile_functions(expressions);
}

static WantedRows
wanted_rows(const PushdownState *pushdown)
{
	List *key = pushdown->plan.sort_keys != NIL ? linitial(pushdown->plan.sort_keys) : NIL;

	if (key == NIL)
		return (WantedRows){pushdown_rows_needed(pushdown)};
	return (WantedRows){pushdown_rows_needed(pushdown), list_nth_int(key, SORT_KEY_COLUMN),
						list_nth_int(key, SORT_KEY_DESCENDING),
						list_nth_int(key, SORT_KEY_NULLS_FIRST)};
}

static CallResult *
call_function(GpugraphScan *scan)
{
	TupleDesc columns = scan->node.ss.ss_ScanTupleSlot->tts_tupleDescriptor;
	const ExtraArguments extra = {complete_call, scan};

	if (scan->function->stream == NULL)
		return result_open(function_run(scan->function, scan->fcinfo, scan->plan.columns, &extra,
										scan->info.fn_mcxt),
						   columns, scan->plan.columns);
	scan->stream = scan->function->stream->open(scan->fcinfo, columns, wanted_rows(&scan->pushdown),
												&extra, scan->info.fn_mcxt);
	return scan->stream->result;
}

static void
run_function(GpugraphScan *scan)
{
	ExprContext *context = scan->node.ss.ps.ps_ExprContext;
	ListCell *cell;

	foreach (cell, scan->arguments)
	{
		NullableDatum *argument = &scan->fcinfo->args[foreach_current_index(cell)];

		argument->value = ExecEvalExprSwitchContext(lfirst(cell), context, &argument->isnull);
	}

	scan->result = call_function(scan);
	scan->rows = scan->info.fn_retset ? scan->result->rows : 1;

	Call *call = scan->result->call;
	MemoryContext caller = MemoryContextSwitchTo(call->memory);

	scan->settings = expressions_read_settings(&scan->plan) ||
							 (scan->stream != NULL && scan->stream->reads_settings)
						 ? note_settings()
						 : NULL;
	MemoryContextSwitchTo(caller);
	if (scan->node.ss.ps.instrument != NULL && !call->is_null)
		record_call(&scan->times, call, scan->info.fn_mcxt);
	if (scan->times.calls == 1 && scan->stream != NULL && scan->stream->method != NULL)
		scan->times.method = MemoryContextStrdup(scan->info.fn_mcxt, scan->stream->method);
	if (scan->plan.is_fixed)
		let_go_of_relations(scan);
}

static void
run_early(GpugraphScan *scan)
{
	scan->keeps_result = true;
	if (scan->result != NULL)
		return;
	run_function(scan);
	scan->is_definers = InLocalUserIdChange();
	scan->times.ran_early = true;
}

static bool
is_fixed_call(const PlanState *node)
{
	const GpugraphScan *scan = (const GpugraphScan *) node;

	return IsA(node, CustomScanState) && scan->node.methods == &execute_methods &&
		   scan->plan.is_fixed;
}

static bool
collect_fixed_calls(PlanState *node, void *scans)
{
	if (is_fixed_call(node))
		*(List **) scans = list_append_unique_ptr(*(List **) scans, node);
	return planstate_tree_walker(node, collect_fixed_calls, scans);
}

List *
fixed_scans_in(PlanState *plan)
{
	List *scans = NIL;

	collect_fixed_calls(plan, &scans);
	return scans;
}

bool
scans_can_wait_for_fetch(const List *scans)
{
	ListCell *cell;

	foreach (cell, scans)
		if (((GpugraphScan *) lfirst(cell))->cannot_wait_for_fetch)
			return false;
	return true;
}

void
scan_run_early(List *scans)
{
	ListCell *cell;

	/* One call's arguments may read another's result to its end. */
	foreach (cell, scans)
		((GpugraphScan *) lfirst(cell))->keeps_result = true;
	foreach (cell, scans)
		if (!((GpugraphScan *) lfirst(cell))->is_finished)
			run_early(lfirst(cell));
}

static void
drop_result(GpugraphScan *scan)
{
	if (scan->stream != NULL)
		scan->function->stream->close(scan->stream);
	if (scan->result != NULL)
		MemoryContextDelete(scan->result->call->memory);
	scan->result = NULL;
	scan->stream = NULL;
}

static void
end_scan(CustomScanState *node)
{
	drop_result((GpugraphScan *) node);
	let_go_of_relations((GpugraphScan *) node);
}

/* Moves to the first row of the next piece that nobody has taken. */
static void
take_piece(GpugraphScan *scan)
{
	int64 size = Max(Min(scan->rows / PIECES_OF_RESULT, scan->result->call->reply.rows), 1);
	int64 first = (int64) pg_atomic_fetch_add_u64(&scan->shared->next_row, size);

	scan->position = Min(first, scan->rows);
	scan->piece_end = Min(first + size, scan->rows);
}

/*
 * Whether a result from before this pass over the rows is still what the call would see. Settings
 * cannot change in parallel mode, and a definer's call cannot be made again by whoever fetches.
 */
static bool
result_is_current(const GpugraphScan *scan)
{
	return IsInParallelMode() || scan->is_definers ||
		   (circumstances_hold(scan->settings) && call_is_current(scan->result->call));
}

static void
start_reading(GpugraphScan *scan)
{
	if (scan->result != NULL && !result_is_current(scan))
		drop_result(scan);
	if (scan->result == NULL)
		run_function(scan);
	else if (scan->stream != NULL)
		scan->function->stream->rewind(scan->stream);
	scan->is_reading = true;
}

/*
 * After the last row, when no rescan is expected. One may come all the same, as in a correlated
 * subquery, and must get the same rows. So a result is freed only if a second call would give them.
 */
static void
finish_reading(GpugraphScan *scan)
{
	if (result_is_small(scan->result))
		return;
	scan->is_finished = call_is_repeatable(scan->result->call) &&
						!contain_volatile_functions((Node *) scan->plan.call);
	if (scan->is_finished)
	{
		drop_result(scan);
		scan->is_reading = false;
	}
	else
		result_release_channel(scan->result);
}

static TupleTableSlot *
next_streamed_tuple(GpugraphScan *scan, TupleTableSlot *slot)
{
	scan->position++;
	if (scan->function->stream->next(scan->stream, slot->tts_values, slot->tts_isnull))
		return ExecStoreVirtualTuple(slot);
	if (!scan->keeps_result)
		finish_reading(scan);
	return slot;
}

static TupleTableSlot *
next_tuple(ScanState *node)
{
	GpugraphScan *scan = (GpugraphScan *) node;
	TupleTableSlot *slot = ExecClearTuple(node->ss_ScanTupleSlot);

	if (unlikely(!scan->is_reading))
	{
		if (scan->is_finished)
			return slot;
		start_reading(scan);
	}
	if (scan->stream != NULL)
		return next_streamed_tuple(scan, slot);
	if (ScanDirectionIsBackward(node->ps.state->es_direction))
		scan->position = Max(scan->position - 1, -1);
	else
		scan->position = Min(scan->position + 1, scan->rows);
	if (scan->shared != NULL && scan->position >= scan->piece_end)
		take_piece(scan);
	if (scan->position < 0 || scan->position == scan->rows)
	{
		if (!scan->keeps_result)
			finish_reading(scan);
		return slot;
	}

	MemoryContext caller = MemoryContextSwitchTo(node->ps.ps_ExprContext->ecxt_per_tuple_memory);

	if (scan->info.fn_retset)
		result_row(scan->result, scan->position, slot->tts_values, slot->tts_isnull);
	else
		result_arrays(scan->result, slot->tts_values, slot->tts_isnull);
	if (scan->whole_row != NULL)
		form_whole_row(scan->whole_row, slot);
	MemoryContextSwitchTo(caller);
	return ExecStoreVirtualTuple(slot);
}

/*
 * With no table of its own, the scan must itself supply the rows that EvalPlanQual rechecks: its
 * row mark if it has one, and otherwise all of them.
 */
static bool
recheck_tuple(ScanState *node, TupleTableSlot *slot)
{
	const WholeRow *row = ((GpugraphScan *) node)->whole_row;

	if (!is_rechecking_row_mark(row, node->ps.state))
		return !TTS_EMPTY(next_tuple(node));

	MemoryContext caller = MemoryContextSwitchTo(node->ps.ps_ExprContext->ecxt_per_tuple_memory);

	if (fetch_marked_row(row, node->ps.state, ExecClearTuple(slot)))
		ExecStoreVirtualTuple(slot);
	MemoryContextSwitchTo(caller);
	return !TTS_EMPTY(slot);
}

static TupleTableSlot *
execute_scan(CustomScanState *node)
{
	PlanState *plan = &node->ss.ps;

	/* With nothing to filter, project or free, ExecScan would only add to each row's cost. */
	if (plan->qual == NULL && plan->ps_ProjInfo == NULL && plan->state->es_epq_active == NULL &&
		plan->ps_ExprContext->ecxt_per_tuple_memory->isReset)
	{
		CHECK_FOR_INTERRUPTS();
		return next_tuple(&node->ss);
	}
	return ExecScan(&node->ss, next_tuple, recheck_tuple);
}

/*
 * As in a function scan, unchanged arguments give the same rows again, even from a sampler. Unlike
 * there, start_reading calls again if the relations have come to show other rows.
 */
static void
restart_scan(CustomScanState *node)
{
	GpugraphScan *scan = (GpugraphScan *) node;

	if (bms_overlap(node->ss.ps.chgParam, scan->parameters) ||
		(node->ss.ps.chgParam != NULL && node->ss.ps.subPlan != NIL && !scan->plan.is_fixed))
		drop_result(scan);
	scan->keeps_result |= scan->position >= 0;
	scan->is_reading = scan->is_finished = false;
	scan->position = -1;
	scan->piece_end = 0;
	ExecScanReScan(&node->ss);
}

static void
mark_position(CustomScanState *node)
{
	((GpugraphScan *) node)->marked_position = ((GpugraphScan *) node)->position;
}

static void
restore_position(CustomScanState *node)
{
	((GpugraphScan *) node)->position = ((GpugraphScan *) node)->marked_position;
}

static SharedResult *
shared_result(SharedScan *shared)
{
	return (SharedResult *) ((char *) shared + MAXALIGN(sizeof(SharedScan)));
}

static Size
estimate_shared(CustomScanState *node, ParallelContext *parallel)
{
	GpugraphScan *scan = (GpugraphScan *) node;

	run_early(scan);
	return MAXALIGN(sizeof(SharedScan)) + result_shared_bytes(scan->result);
}

static void
initialize_shared(CustomScanState *node, ParallelContext *parallel, void *memory)
{
	GpugraphScan *scan = (GpugraphScan *) node;

	scan->shared = memory;
	pg_atomic_init_u64(&scan->shared->next_row, 0);
	result_share(scan->result, shared_result(scan->shared));
}

static void
restart_shared(CustomScanState *node, ParallelContext *parallel, void *memory)
{
	pg_atomic_write_u64(&((SharedScan *) memory)->next_row, 0);
}

static void
attach_worker(CustomScanState *node, shm_toc *toc, void *memory)
{
	GpugraphScan *scan = (GpugraphScan *) node;

	scan->shared = memory;
	scan->result =
		result_attach(shared_result(scan->shared), node->ss.ss_ScanTupleSlot->tts_tupleDescriptor,
					  scan->plan.columns, scan->info.fn_mcxt);
	scan->rows = scan->result->rows;
	scan->keeps_result = true;
}

static void
explain_scan(CustomScanState *node, List *ancestors, ExplainState *state)
{
	GpugraphScan *scan = (GpugraphScan *) node;
	TupleDesc columns = scan->function->stream != NULL
							? node->ss.ss_ScanTupleSlot->tts_tupleDescriptor
							: function_columns((Node *) scan->plan.call);

	ExplainPropertyText("Function", scan->function->name, state);
	if (scan->function->stream != NULL)
		scan->function->stream->explain(scan->plan.call, state);
	explain_pushdown(&scan->plan.pushdown, columns, node->ss.ps.plan, ancestors, state);
	explain_times(&scan->times, &node->ss.ps, state);
}

static const CustomExecMethods execute_methods = {.CustomName = EXTENSION_NAME,
												  .BeginCustomScan = begin_scan,
												  .ExecCustomScan = execute_scan,
												  .EndCustomScan = end_scan,
												  .ReScanCustomScan = restart_scan,
												  .MarkPosCustomScan = mark_position,
												  .RestrPosCustomScan = restore_position,
												  .EstimateDSMCustomScan = estimate_shared,
												  .InitializeDSMCustomScan = initialize_shared,
												  .ReInitializeDSMCustomScan = restart_shared,
												  .InitializeWorkerCustomScan = attach_worker,
												  .ExplainCustomScan = explain_scan};

static Node *
create_scan(CustomScan *plan)
{
	GpugraphScan *scan = (GpugraphScan *) newNode(sizeof(GpugraphScan), T_CustomScanState);

	scan->node.methods = &execute_methods;
	scan->plan = scan_plan_of(plan);
	return (Node *) scan;
}

const CustomScanMethods gpugraph_scan_methods = {.CustomName = EXTENSION_NAME,
												 .CreateCustomScanState = create_scan};
