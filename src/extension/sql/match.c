/* gpugraph.match. docs/patterns.md describes it, and match/ has its parts. */
#include "postgres.h"

#include "call/stream.h"
#include "catalog/pg_type.h"
#include "compat.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "match/describe.h"
#include "match/request.h"
#include "match/rows.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/tuplestore.h"

typedef struct MatchStream
{
	RowStream stream;
	MatchRows *rows; /* NULL if the query is NULL */
} MatchStream;

PG_FUNCTION_INFO_V1(gpugraph_match);

static Parameters
parameters_of(FunctionCallInfo fcinfo)
{
	Parameters parameters = {0};

	if (PG_NARGS() > 1)
		parameters.count = extract_variadic_args(fcinfo, 1, false, &parameters.values,
												 &parameters.types, &parameters.nulls);
	parameters.count = Max(parameters.count, 0);
	return parameters;
}

/* The values are copied, since the items and the filter use them for as long as rows are read. */
static ExprContext *
context_with(const Parameters *parameters)
{
	ExprContext *context = CreateStandaloneExprContext();

	context->ecxt_param_list_info = makeParamList(parameters->count);
	for (int i = 0; i < parameters->count; i++)
	{
		ParamExternData *value = &context->ecxt_param_list_info->params[i];
		int16 length;
		bool by_value;

		*value = (ParamExternData){0, parameters->nulls[i], PARAM_FLAG_CONST, parameters->types[i]};
		get_typlenbyval(value->ptype, &length, &by_value);
		if (!value->isnull)
			value->value = length == -1
							   ? PointerGetDatum(PG_DETOAST_DATUM_COPY(parameters->values[i]))
							   : datumCopy(parameters->values[i], by_value, length);
	}
	return context;
}

static CallResult *
run_for_words(Call *call)
{
	TupleDesc words = CreateTemplateTupleDesc(1);

	TupleDescInitEntry(words, 1, NULL, INT8OID, -1, 0);
	finish_descriptor(words);
	call_run(call);
	return result_open(call, words, list_make1_int(1));
}

static void
run_pattern(MatchStream *match, Call *call, TupleDesc columns, WantedRows wanted,
			const ExtraArguments *extra)
{
	Parameters parameters = parameters_of(call->fcinfo);
	Prepared prepared =
		prepare_pattern(TextDatumGetCString(call->fcinfo->args[0].value), &parameters);
	const Pattern *pattern = prepared.plan->pattern;
	List *casts = casts_to_columns(pattern, columns);
	ExprContext *context = context_with(&parameters);

	/* A cast may round, and so make the later columns decide the order. DISTINCT merges groups. */
	if (wanted.first_column > 0 &&
		(pattern->is_distinct ||
		 (casts != NIL && !IsA(list_nth(casts, wanted.first_column - 1), Var))))
		wanted = (WantedRows){PG_INT64_MAX};

	const MatchPlan *plan = pass_pattern(call, prepared, &wanted, context);
	bool keeps_all_rows = wanted.first_column == 0 && plan->filter == NIL &&
						  pattern->aggregates == NIL &&
						  (!pattern->is_distinct || plan->search_is_distinct);

	call_add_integer(call, "most_rows", keeps_all_rows ? wanted.count : PG_INT64_MAX);
	call->is_random = plan->is_volatile;
	if (extra != NULL)
		extra->pass(extra->state, call);

	FieldReader reader = open_fields(plan, run_for_words(call));

	match->stream = (RowStream){reader.result, plan->is_mutable,
								describe_method(pattern, reader.method, reader.first_element)};
	match->rows = begin_rows(
		plan, reader,
		pattern->aggregates != NIL ||
			(pattern->is_distinct && !(plan->search_is_distinct && reader.method == METHOD_SEARCH)),
		casts, context);
}

static RowStream *
open_match(FunctionCallInfo fcinfo, TupleDesc columns, WantedRows wanted,
		   const ExtraArguments *extra, MemoryContext parent)
{
	Call *call = call_create("match", fcinfo, parent);
	MemoryContext caller = MemoryContextSwitchTo(call->memory);
	MatchStream *match = palloc0(sizeof(MatchStream));

	call->is_null = PG_ARGISNULL(0);
	if (call->is_null)
		match->stream.result = run_for_words(call);
	else
		run_pattern(match, call, columns, wanted, extra);
	MemoryContextSwitchTo(caller);
	return &match->stream;
}

static bool
next_match(RowStream *stream, Datum *values, bool *nulls)
{
	return ((MatchStream *) stream)->rows != NULL &&
		   next_match_row(((MatchStream *) stream)->rows, values, nulls);
}

static void
rewind_match(RowStream *stream)
{
	if (((MatchStream *) stream)->rows != NULL)
		rewind_rows(((MatchStream *) stream)->rows);
}

static void
close_match(RowStream *stream)
{
	if (((MatchStream *) stream)->rows != NULL)
		end_rows(((MatchStream *) stream)->rows);
}

static void
explain_match(const FuncExpr *call, ExplainState *state)
{
	const MatchPlan *plan = plan_of_call(call);

	if (plan != NULL)
		explain_plan(plan, state);
}

/* The items and the filter are computed as the rows are read, long after a call that ran early. */
static bool
match_allows_parallel_mode(const FuncExpr *call)
{
	const MatchPlan *plan = plan_of_call(call);

	return plan != NULL && !plan->is_parallel_unsafe;
}

static const StreamMethods methods = {open_match,  next_match,	  rewind_match,
									  close_match, explain_match, match_allows_parallel_mode};

static SqlFunction declaration = {
	.name = "match", .entry = gpugraph_match, .estimate = estimate_matches, .stream = &methods};

__attribute__((constructor)) static void
register_match(void)
{
	function_register(&declaration);
}

/* Where the custom scan does not serve, as WITH ORDINALITY, the rows go into a tuplestore. */
Datum
gpugraph_match(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	if (result == NULL || !IsA(result, ReturnSetInfo) || result->expectedDesc == NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("gpugraph.match must be called in FROM, with a column definition list"),
				errhint("Write SELECT * FROM gpugraph.match(...) AS m(a bigint, ...)."));
	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);

	RowStream *stream =
		open_match(fcinfo, result->setDesc, (WantedRows){PG_INT64_MAX}, NULL, CurrentMemoryContext);
	Datum *values = palloc(result->setDesc->natts * sizeof(Datum));
	bool *nulls = palloc(result->setDesc->natts * sizeof(bool));

	while (next_match(stream, values, nulls))
	{
		CHECK_FOR_INTERRUPTS();
		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	close_match(stream);
	MemoryContextDelete(stream->result->call->memory);
	return (Datum) 0;
}
