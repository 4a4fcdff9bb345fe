/*
 * The functions in the tracking triggers' definitions. All the work is done by their WHEN clause,
 * which is always false, so that no trigger event is ever queued.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "commands/trigger.h"
#include "track/commit.h"
#include "track/old_triggers.h"
#include "track/write_buffer.h"
#include "utils/lsyscache.h"

/* What a condition has found out about itself. A statement makes each anew. */
typedef struct Condition
{
	Oid schema;
	int sign;
	Oid last_table;
} Condition;

PG_FUNCTION_INFO_V1(gpugraph_note_change);
PG_FUNCTION_INFO_V1(gpugraph_tracking_trigger);

/*
 * Whether the call is for the new row or the old one, or 0 if it is not in a trigger's WHEN clause.
 * Only there is a system column a special variable: inner for OLD, and outer for NEW.
 */
static int
sign_of_arguments(const Node *call)
{
	static const AttrNumber columns[] = {TableOidAttributeNumber, SelfItemPointerAttributeNumber};
	List *arguments = call != NULL && IsA(call, FuncExpr) ? ((const FuncExpr *) call)->args : NIL;
	int row = 0;

	for (int i = 0; i < list_length(arguments); i++)
	{
		const Var *argument = list_nth(arguments, i);

		if (i >= (int) lengthof(columns) || !IsA(argument, Var) ||
			argument->varattno != columns[i] || (i > 0 && argument->varno != row))
			return 0;
		row = argument->varno;
	}
	return row == OUTER_VAR ? ROW_ADDED : row == INNER_VAR ? ROW_REMOVED : 0;
}

static Condition *
make_condition(const FmgrInfo *function)
{
	Condition *condition = MemoryContextAlloc(function->fn_mcxt, sizeof(Condition));

	*condition =
		(Condition){get_func_namespace(function->fn_oid), sign_of_arguments(function->fn_expr)};
	if (condition->sign == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("gpugraph.%s is only for the triggers that gpugraph.track adds",
					   get_func_name(function->fn_oid)));
	return condition;
}

/* Both note_row(tableoid, ctid) and, in the triggers of 0.1.0, note_change(tableoid). */
Datum
gpugraph_note_change(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);
	bool is_new_statement = fcinfo->flinfo->fn_extra == NULL;

	if (is_new_statement)
		fcinfo->flinfo->fn_extra = make_condition(fcinfo->flinfo);

	Condition *condition = fcinfo->flinfo->fn_extra;

	/* A row that changes partition is deleted and inserted, and then "updated" in no table. */
	if (!OidIsValid(relid))
		PG_RETURN_BOOL(false);
	if (PG_NARGS() > 1)
		buffer_row(condition->schema, relid, (ItemPointer) PG_GETARG_POINTER(1), condition->sign,
				   is_new_statement);
	else if (relid != condition->last_table)
		note_write_before_update(condition->schema, relid);
	condition->last_table = relid;

	/* Another extension's commit callback is writing, after this extension's has run. */
	if (write_buffer.is_logged)
		log_buffered_writes();
	PG_RETURN_BOOL(false);
}

/* Marks a trigger as a tracking one. */
Datum
gpugraph_tracking_trigger(PG_FUNCTION_ARGS)
{
	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("gpugraph.tracking_trigger must be called as a trigger"));
	return PointerGetDatum(NULL);
}
