/* Gathering a call's arguments. See call.h. */
#include "postgres.h"

#include "call/call.h"
#include "catalog.h"
#include "catalog/pg_proc.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#define USUAL_ARGUMENTS 8

char **
argument_names(Oid function)
{
	HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Oid *types;
	char **names;
	char *modes;

	if (row == NULL)
		elog(ERROR, "cache lookup failed for function %u", function);
	get_func_arg_info(row, &types, &names, &modes);
	ReleaseSysCache(row);
	return names;
}

int
argument_position(char *const *names, int count, const char *name)
{
	for (int i = 0; i < count; i++)
		if (strcmp(names[i], name) == 0)
			return i;
	elog(ERROR, "the function has no argument \"%s\"", name);
}

Call *
call_create(const char *operator_name, FunctionCallInfo fcinfo, MemoryContext parent)
{
	MemoryContext memory = AllocSetContextCreate(parent, "gpugraph call", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Call *call = palloc0(sizeof(Call));

	call->fcinfo = fcinfo;
	call->names = argument_names(fcinfo->flinfo->fn_oid);
	call->keys = key_type_of_function(fcinfo->flinfo->fn_oid);
	call->role = GetUserId();
	call->memory = memory;
	strlcpy(call->operation.name, operator_name, sizeof call->operation.name);
	call->operation.key_type = call->keys->column;
	call->capacity = USUAL_ARGUMENTS;
	call->arguments = palloc(call->capacity * sizeof(Argument));
	call->attachments = palloc(call->capacity * sizeof(Attachment));
	MemoryContextSwitchTo(caller);
	return call;
}

Argument *
call_add(Call *call, const char *name, ArgumentKind kind)
{
	uint32 i = call->operation.argument_count++;

	if (i == MAX_ARGUMENTS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the call has more than %d relations, lists and options", MAX_ARGUMENTS));
	if (i == call->capacity)
	{
		call->capacity *= 2;
		call->arguments = repalloc(call->arguments, call->capacity * sizeof(Argument));
		call->attachments = repalloc(call->attachments, call->capacity * sizeof(Attachment));
	}
	call->arguments[i] = (Argument){.kind = kind};
	call->attachments[i] = (Attachment){0};
	strlcpy(call->arguments[i].name, name, sizeof call->arguments[i].name);
	return &call->arguments[i];
}

void
call_add_integer(Call *call, const char *name, int64 value)
{
	call_add(call, name, ARGUMENT_INTEGER)->value.integer = value;
}

void
call_add_column(Call *call, const char *name, ColumnInfo column, Elements elements)
{
	column.storage = elements.nulls != NULL ? STORAGE_NULLABLE : STORAGE_VALUES;
	call_add(call, name, ARGUMENT_COLUMN)->column = column;
	call->attachments[call->operation.argument_count - 1].elements = elements;
}

Input *
call_add_relation(Call *call, const char *name, Oid relid, Wanted wanted)
{
	if (!OidIsValid(relid))
		report_missing_relation(relid);

	MemoryContext caller = MemoryContextSwitchTo(call->memory);
	Input *input = palloc(sizeof(Input));

	*input = (Input){.relid = relid, .wanted = wanted};
	call->inputs = lappend(call->inputs, input);
	MemoryContextSwitchTo(caller);
	call_add(call, name, ARGUMENT_OBJECT);
	call->attachments[call->operation.argument_count - 1].input = input;
	return input;
}

bool
call_is_current(const Call *call)
{
	ListCell *cell;

	if (call->inputs != NIL && call->role != GetUserId())
		return false;
	foreach (cell, call->inputs)
		if (!circumstances_hold(((const Input *) lfirst(cell))->circumstances))
			return false;
	return true;
}

bool
call_is_repeatable(const Call *call)
{
	ListCell *cell;

	/* A relation with circumstances may be a view that calls random(). */
	foreach (cell, call->inputs)
		if (((const Input *) lfirst(cell))->circumstances != NULL)
			return false;
	return !call->is_random;
}
