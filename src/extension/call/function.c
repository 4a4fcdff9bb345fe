/*
 * The declared functions, and the ordinary way to call one: as a function that works wherever
 * PostgreSQL's own do. In FROM, the custom scan of plan/scan.h mostly takes its place.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "call/arrays.h"
#include "call/function.h"
#include "compat.h"
#include "funcapi.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

static SqlFunction *functions;

void
function_register(SqlFunction *function)
{
	function->next = functions;
	functions = function;
}

const SqlFunction *
function_by_oid(Oid funcid)
{
	const SqlFunction *function = functions;
	FmgrInfo info;

	if (funcid < FirstNormalObjectId || !OidIsValid(get_func_support(funcid)))
		return NULL;
	fmgr_info(funcid, &info);
	while (function != NULL && function->entry != info.fn_addr)
		function = function->next;
	return function;
}

TupleDesc
function_columns(Node *call_expression)
{
	TupleDesc columns;
	Oid type;

	if (call_expression == NULL)
		elog(ERROR, "gpugraph's functions must be called from SQL");
	if (get_expr_result_type(call_expression, &type, &columns) == TYPEFUNC_COMPOSITE)
		return BlessTupleDesc(columns);
	columns = CreateTemplateTupleDesc(1);
	TupleDescInitEntry(columns, 1,
					   IsA(call_expression, FuncExpr)
						   ? get_func_result_name(((FuncExpr *) call_expression)->funcid)
						   : NULL,
					   type, -1, 0);
	finish_descriptor(columns);
	return columns;
}

static List *
all_columns(TupleDesc columns)
{
	List *numbers = NIL;

	for (int i = 1; i <= columns->natts; i++)
		numbers = lappend_int(numbers, i);
	return numbers;
}

/* Outside the schema for bigint, every column of the key type holds keys. */
static void
mark_columns(Call *call, List *numbers)
{
	TupleDesc columns = function_columns(call->fcinfo->flinfo->fn_expr);

	for (int i = 0; i < columns->natts; i++)
	{
		Oid type = TupleDescAttr(columns, i)->atttypid;

		if (!list_member_int(numbers, i + 1))
			call->operation.unused_columns |= 1U << i;
		if (call->keys != &bigint_keys &&
			(type == call->keys->type || type == call->keys->array_type))
			call->operation.key_columns |= 1U << i;
	}
}

Call *
function_run(const SqlFunction *function, FunctionCallInfo fcinfo, List *numbers,
			 const ExtraArguments *extra, MemoryContext parent)
{
	Call *call = call_create(function->name, fcinfo, parent);
	/* Detoasted and converted arguments can be large, and the result may be read for long. */
	MemoryContext arguments =
		AllocSetContextCreate(call->memory, "gpugraph arguments", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(arguments);

	function->pass_arguments(call);
	if (extra != NULL)
		numbers = list_concat(extra->pass(extra->state, call), numbers);
	mark_columns(call, numbers);
	MemoryContextSwitchTo(caller);
	call_run(call);
	MemoryContextDelete(arguments);
	return call;
}

static Datum
next_row(const SqlFunction *function, FunctionCallInfo fcinfo)
{
	Datum values[MAX_COLUMNS];
	bool nulls[MAX_COLUMNS];

	if (SRF_IS_FIRSTCALL())
	{
		FuncCallContext *first = SRF_FIRSTCALL_INIT();
		MemoryContext caller = MemoryContextSwitchTo(first->multi_call_memory_ctx);

		first->tuple_desc = function_columns(fcinfo->flinfo->fn_expr);
		MemoryContextSwitchTo(caller);

		List *numbers = all_columns(first->tuple_desc);

		first->user_fctx =
			result_open(function_run(function, fcinfo, numbers, NULL, first->multi_call_memory_ctx),
						first->tuple_desc, numbers);
	}

	FuncCallContext *context = SRF_PERCALL_SETUP();
	CallResult *result = context->user_fctx;

	if ((int64) context->call_cntr == result->rows)
		SRF_RETURN_DONE(context);
	result_row(result, (int64) context->call_cntr, values, nulls);
	if (context->tuple_desc->natts == 1)
		SRF_RETURN_NEXT(context, values[0]);
	SRF_RETURN_NEXT(context,
					HeapTupleGetDatum(heap_form_tuple(context->tuple_desc, values, nulls)));
}

static Datum
row_of_arrays(const SqlFunction *function, FunctionCallInfo fcinfo)
{
	TupleDesc columns = function_columns(fcinfo->flinfo->fn_expr);
	List *numbers = all_columns(columns);
	CallResult *result = result_open(
		function_run(function, fcinfo, numbers, NULL, CurrentMemoryContext), columns, numbers);
	Datum values[MAX_COLUMNS];
	bool nulls[MAX_COLUMNS];

	result_arrays(result, values, nulls);
	fcinfo->isnull = result->call->is_null;
	MemoryContextDelete(result->call->memory);
	return columns->natts == 1 ? values[0]
							   : HeapTupleGetDatum(heap_form_tuple(columns, values, nulls));
}

Datum
function_call(const SqlFunction *function, FunctionCallInfo fcinfo)
{
	return fcinfo->flinfo->fn_retset ? next_row(function, fcinfo) : row_of_arrays(function, fcinfo);
}
