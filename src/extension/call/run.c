/*
 * Running a call: getting its inputs, sending its arrays, and making the request.
 *
 * The first try names the inputs by their labels, so a call that finds its copies is one request.
 * Only if that misses are the inputs found, merged or read one by one, and passed by their handles.
 */
#include "postgres.h"

#include "access/xact.h"
#include "call/call.h"
#include "client/device.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/memutils.h"

/* A try that misses sends its arrays in vain. With larger ones, a few requests hardly matter. */
#define MOST_BYTES_TO_TRY (256 << 10)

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
upload_argument(Call *call, Argument *argument, Elements elements)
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
			fit_text(chunk, (const uint32 *) elements.values,
					 (int64) column_chunk_words(chunk, writer.capacity));
		copy_elements(&elements, chunk, writer.values[0], writer.nulls[0], writer.words[0]);
		writer.rows = chunk->rows;
		left -= chunk->rows;
	}
	writer_finish(&writer);
	argument->kind = ARGUMENT_OBJECT;
	argument->value.integer = (int64) upload.handle;
}

/* Places the array if it fits after the first `*used` bytes of the buffer. */
static bool
place_array(Argument *array, size_t *used)
{
	size_t end = place_column(&array->column, array->column.rows, array->column.words, *used,
							  &array->placement);

	if (end <= BUFFER_BYTES)
		*used = end;
	return end <= BUFFER_BYTES;
}

static void
copy_arrays(const Call *call, const Argument *arguments)
{
	char *buffer = lease_buffer(call->lease);

	for (uint32 i = 0; i < call->operation.argument_count; i++)
	{
		const Argument *each = &arguments[i];
		Elements elements = call->attachments[i].elements;

		if (each->kind == ARGUMENT_COLUMN)
			copy_elements(&elements, &each->column, buffer + each->placement.values,
						  buffer + each->placement.nulls, buffer + each->placement.words);
	}
}

/* The call's arguments with the inputs' handles, to be changed for one request. */
static Argument *
arguments_to_send(const Call *call)
{
	size_t bytes = call->operation.argument_count * sizeof(Argument);
	Argument *arguments = memcpy(palloc(bytes), call->arguments, bytes);

	for (uint32 i = 0; i < call->operation.argument_count; i++)
		if (call->attachments[i].input != NULL)
			arguments[i].value.integer = (int64) call->attachments[i].input->handle;
	return arguments;
}

static bool
place_label(const Call *call, const Input *input, Argument *argument, size_t *used)
{
	char *buffer = lease_buffer(call->lease);
	size_t condition_at = *used + sizeof(Label);

	if (condition_at + input->condition.len > MOST_BYTES_TO_TRY)
		return false;
	argument->kind = ARGUMENT_COPY;
	argument->column = (ColumnInfo){.rows = input->condition.len / (int64) sizeof(int64)};
	argument->placement = (Placement){.values = *used, .words = condition_at};
	memcpy(buffer + *used, input->sought, sizeof(Label));
	if (input->condition.len > 0)
		memcpy(buffer + condition_at, input->condition.data, input->condition.len);
	*used = aligned_in_buffer(condition_at + input->condition.len);
	return true;
}

/*
 * The engine reports a copy for each argument, and several arguments may share an input, as an edge
 * type and its reverse do. This keeps the first report for each input.
 */
static void
drop_repeated_copies(FoundCopy *found, List *named)
{
	List *distinct = NIL;
	ListCell *cell;

	foreach (cell, named)
		if (!list_member_ptr(distinct, lfirst(cell)))
		{
			found[list_length(distinct)] = found[foreach_current_index(cell)];
			distinct = lappend(distinct, lfirst(cell));
		}
}

/* Returns whether the call ran. */
static bool
try_with_labels(Call *call, Acquiring *acquiring)
{
	Argument *arguments = arguments_to_send(call);
	List *named = NIL; /* the input of each argument that is a label */
	size_t used = 0;

	for (uint32 i = 0; i < call->operation.argument_count; i++)
	{
		Input *input = call->attachments[i].input;

		if ((arguments[i].kind == ARGUMENT_COLUMN && !place_array(&arguments[i], &used)) ||
			(input != NULL && input->sought != NULL &&
			 !place_label(call, input, &arguments[i], &used)) ||
			used > MOST_BYTES_TO_TRY)
			return false;
		if (arguments[i].kind == ARGUMENT_COPY)
			named = lappend(named, input);
	}
	if (list_length(named) > MAX_COPY_ARGUMENTS)
		return false;
	copy_arrays(call, arguments);
	lease_try_call(call->lease, &call->operation, arguments, &call->reply);
	drop_repeated_copies(call->reply.found, named);
	if (call->reply.has_missed)
		note_miss(acquiring, call->reply.handle);
	return !call->reply.has_missed;
}

/* Arrays that fit the buffer together travel with the request. The others are uploaded first. */
static void
run_with_handles(Call *call)
{
	Argument *arguments = arguments_to_send(call);
	size_t used = 0;

	for (uint32 i = 0; i < call->operation.argument_count; i++)
		if (arguments[i].kind == ARGUMENT_COLUMN && !place_array(&arguments[i], &used))
			upload_argument(call, &arguments[i], call->attachments[i].elements);
	copy_arrays(call, arguments);
	lease_try_call(call->lease, &call->operation, arguments, &call->reply);
}

/* Moves what EXPLAIN and a rescan need of the input into the call's own memory. */
static void
keep_report(const Call *call, Input *input)
{
	MemoryContext caller = MemoryContextSwitchTo(call->memory);

	input->conjuncts =
		copy_conjuncts(input->conjuncts, input->is_withheld ? NULL : input->why_alone);
	input->why_alone = NULL;
	input->circumstances = copy_circumstances(input->circumstances, call->memory);
	if (input->obstacle != NULL)
		input->obstacle = pstrdup(input->obstacle);
	if (input->why_not_merged != NULL)
		input->why_not_merged = pstrdup(input->why_not_merged);
	MemoryContextSwitchTo(caller);
}

/* Leaves a failure of the operator in the reply. */
static void
run_once(Call *call)
{
	/* Plans and the pins of the inputs go here, so that a slow reader of the result holds none. */
	MemoryContext inputs =
		AllocSetContextCreate(call->memory, "gpugraph inputs", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(inputs);
	Acquiring *acquiring = begin_acquiring(call->inputs, call->lease, call->fcinfo->flinfo);
	bool is_hit = name_copies(acquiring) && try_with_labels(call, acquiring);
	ListCell *cell;

	if (!is_hit)
	{
		finish_acquiring(acquiring);
		run_with_handles(call);
	}
	if (call->reply.handle != 0)
		pin_handle(call->lease, call->reply.handle, call->memory);
	if (is_hit)
		note_hits(acquiring, call->reply.found);
	foreach (cell, call->inputs)
		keep_report(call, lfirst(cell));
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(inputs);
}

/*
 * A merge needs room for a second copy, and a read does not, since it frees the old copy first. So
 * a call whose pending changes could not be merged runs again, and reads the inputs that have any.
 */
static void
run_or_read(Call *call)
{
	Input *unused = palloc(list_length(call->inputs) * sizeof(Input));
	ListCell *cell;

	foreach (cell, call->inputs)
		unused[foreach_current_index(cell)] = *(Input *) lfirst(cell);
	run_once(call);
	if (strcmp(call->reply.failure.sqlstate, SQLSTATE_NOT_MERGED) != 0)
		return;
	foreach (cell, call->inputs)
	{
		*(Input *) lfirst(cell) = unused[foreach_current_index(cell)];
		((Input *) lfirst(cell))->merges_at_once = true;
	}
	run_once(call);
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
	run_or_read(call);
	MemoryContextSwitchTo(caller);

	if (call->reply.failure.sqlstate[0] != '\0')
		report_failure(ERROR, &call->reply.failure);
	if (call->reply.warning.sqlstate[0] != '\0' && is_new_warning(call->reply.warning.message))
		report_failure(WARNING, &call->reply.warning);
}
