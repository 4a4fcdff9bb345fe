/* Reading a function's declared order and unique columns. See result_order.h. */
#include "postgres.h"

#include "call/function.h"
#include "executor/spi.h"
#include "plan/result_order.h"
#include "utils/varlena.h"

static bool
is_call(const RangeTblFunction *function)
{
	return IsA(function->funcexpr, FuncExpr) &&
		   function_by_oid(((const FuncExpr *) function->funcexpr)->funcid) != NULL;
}

bool
has_call(const RangeTblEntry *entry)
{
	ListCell *cell;

	foreach (cell, entry->functions)
		if (is_call(lfirst(cell)))
			return true;
	return false;
}

FuncExpr *
call_in_from(const RangeTblEntry *entry)
{
	if (entry->funcordinality || list_length(entry->functions) != 1 || !has_call(entry))
		return NULL;
	return (FuncExpr *) linitial_node(RangeTblFunction, entry->functions)->funcexpr;
}

static List *
column_numbers(TupleDesc columns, char *names)
{
	List *numbers = NIL;
	List *split;
	ListCell *cell;

	SplitIdentifierString(names, ',', &split);
	foreach (cell, split)
	{
		int number = SPI_fnumber(columns, lfirst(cell));

		if (number <= 0)
			elog(ERROR, "the function has no column \"%s\"", (char *) lfirst(cell));
		numbers = lappend_int(numbers, number);
	}
	return numbers;
}

static List *
column_lists(FuncExpr *call, const char *lists)
{
	TupleDesc columns = function_columns((Node *) call);
	List *numbered = NIL;
	char *rest;

	for (char *names = strtok_r(pstrdup(lists != NULL ? lists : ""), ";", &rest); names != NULL;
		 names = strtok_r(NULL, ";", &rest))
		numbered = lappend(numbered, column_numbers(columns, names));
	return numbered;
}

/* Only a constant counts, since a plan may be run again with other parameters. */
static bool
keeps_promises(const SqlFunction *function, FuncExpr *call)
{
	if (function->unless.flag == NULL)
		return true;

	const Const *flag =
		list_nth(call->args, argument_position(argument_names(call->funcid),
											   list_length(call->args), function->unless.flag));

	return IsA(flag, Const) && !flag->constisnull && !DatumGetBool(flag->constvalue);
}

List *
call_orders(FuncExpr *call)
{
	const SqlFunction *function = function_by_oid(call->funcid);

	return keeps_promises(function, call) ? column_lists(call, function->order) : NIL;
}

List *
call_unique_sets(FuncExpr *call)
{
	const SqlFunction *function = function_by_oid(call->funcid);

	return column_lists(call, keeps_promises(function, call) ? function->unique
															 : function->unless.unique);
}
