/* Gathering a call's arguments, sending its arrays and running it. See call.h. */
#include "postgres.h"

#include "access/xact.h"
#include "call/call.h"
#include "catalog.h"
#include "catalog/pg_proc.h"
#include "client/device.h"
#include "common/hashfn.h"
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

/* Copies the next `bytes` from `*from`, if there is such a part, and moves past them. */
static void
copy_part(char *to, const char **from, size_t bytes)
{
	if (*from == NULL)
		return;
	memcpy(to, *from, bytes);
	*from += bytes;
}

/* Copies as many rows and words as `chunk` has, and moves `elements` past them. */
static void
copy_elements(Elements *elements, const ColumnInfo *chunk, char *values, char *nulls, char *words)
{
	copy_part(values, &elements->values, chunk->rows * column_row_bytes(chunk));
	copy_part(nulls, &elements->nulls, chunk->rows);
	copy_part(words, &elements->words, chunk->words * 8);
}

/* Lowers the chunk's rows to those whose text has room, and counts its words. */
static void
fit_text(ColumnInfo *chunk, const uint32 *lengths, int64 room)
{
	int64 rows = 0;

	for (chunk->words = 0; rows < chunk->rows && chunk->words + lengths[rows] <= room; rows++)
		chunk->words += lengths[rows];
	chunk->rows = rows;
}

static void
upload_argument(Call *call, Argument *argument, Elements *elements)
{
	const ColumnInfo column = argument->column;
	Upload upload = {.column_count = 1, .columns = {column}};
	Writer writer;

	upload.columns[0].words = 0;
	upload_open(&upload, call->lease, NULL, column.rows, column.rows);
	writer_begin(&writer, call->lease, &upload);
	for (int64 left = column.rows; left > 0; writer_flush(&writer))
	{
		ColumnInfo *chunk = &writer.request.columns[0];

		chunk->storage = column.storage;
		chunk->rows = Min(writer.capacity, left);
		if (column.type == TYPE_TEXT)
			fit_text(chunk, (const uint32 *) elements->values,
					 (int64) column_chunk_words(chunk, writer.capacity));
		copy_elements(elements, chunk, writer.values[0], writer.nulls[0], writer.words[0]);
		writer.rows = chunk->rows;
		left -= chunk->rows;
	}
	writer_finish(&writer);
	argument->kind = ARGUMENT_OBJECT;
	argument->value.integer = (int64) upload.handle;
}

/* Arrays that fit the buffer together travel with the request. The others are uploaded first. */
static void
send_arrays(Call *call)
{
	size_t used = 0;

	for (uint32 i = 0; i < call->operation.argument_count; i++)
	{
		Argument *each = &call->arguments[i];

		if (each->kind != ARGUMENT_COLUMN)
			continue;

		size_t end = place_column(&each->column, each->column.rows, each->column.words, used,
								  &each->placement);

		if (end > BUFFER_BYTES)
			upload_argument(call, each, &call->attachments[i].elements);
		else
			used = end;
	}

	char *buffer = lease_buffer(call->lease);

	for (uint32 i = 0; i < call->operation.argument_count; i++)
	{
		const Argument *each = &call->arguments[i];

		if (each->kind == ARGUMENT_COLUMN)
			copy_elements(&call->attachments[i].elements, &each->column,
						  buffer + each->placement.values, buffer + each->placement.nulls,
						  buffer + each->placement.words);
	}
}

/*
 * Whether the client's current statement has yet to raise this warning. A statement may make many
 * calls, as under LATERAL, and should warn once.
 */
static bool
is_new_warning(const char *message)
{
	static TimestampTz statement;
	static uint64 raised[32]; /* more warnings would only bury the first ones */
	static size_t count;
	uint64 hash = hash_bytes_extended((const unsigned char *) message, (int) strlen(message), 0);

	if (statement != GetCurrentStatementStartTimestamp())
		count = 0;
	statement = GetCurrentStatementStartTimestamp();
	for (size_t i = 0; i < count; i++)
		if (raised[i] == hash)
			return false;
	if (count == lengthof(raised))
		return false;
	raised[count++] = hash;
	return true;
}

void
call_run(Call *call)
{
	if (call->is_null)
		return;

	MemoryContext caller = MemoryContextSwitchTo(call->memory);

	check_stack_depth();
	call->lease = lease_selected_device();
	call->device = lease_device_of(call->lease);

	/* Plans and the pins of the inputs go here, so that a slow reader of the result holds none. */
	MemoryContext inputs =
		AllocSetContextCreate(call->memory, "gpugraph inputs", ALLOCSET_DEFAULT_SIZES);

	MemoryContextSwitchTo(inputs);
	acquire_inputs(call->inputs, call->lease, call->fcinfo->flinfo);
	for (uint32 i = 0; i < call->operation.argument_count; i++)
	{
		Input *input = call->attachments[i].input;

		if (input == NULL)
			continue;
		call->arguments[i].value.integer = (int64) input->handle;
		MemoryContextSwitchTo(call->memory);
		input->conjuncts =
			copy_conjuncts(input->conjuncts, input->is_withheld ? NULL : input->why_alone);
		input->why_alone = NULL;
		MemoryContextSwitchTo(inputs);
		input->circumstances = copy_circumstances(input->circumstances, call->memory);
		if (input->obstacle != NULL)
			input->obstacle = MemoryContextStrdup(call->memory, input->obstacle);
		if (input->why_not_merged != NULL)
			input->why_not_merged = MemoryContextStrdup(call->memory, input->why_not_merged);
	}
	send_arrays(call);
	lease_call(call->lease, &call->operation, call->arguments, &call->reply);
	if (call->reply.handle != 0)
		pin_handle(call->lease, call->reply.handle, call->memory);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(inputs);

	if (call->reply.warning.sqlstate[0] != '\0' && is_new_warning(call->reply.warning.message))
		report_failure(WARNING, &call->reply.warning);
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
