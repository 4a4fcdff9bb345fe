#include "postgres.h"

#include "access/tupmacs.h"
#include "call.h"
#include "device.h"
#include "miscadmin.h"
#include "utils/memutils.h"

Call *
call_create(const char *operator_name, FunctionCallInfo fcinfo, MemoryContext parent)
{
	MemoryContext memory = AllocSetContextCreate(parent, "gpugraph call", ALLOCSET_DEFAULT_SIZES);
	Call *call = MemoryContextAllocZero(memory, sizeof(Call));

	call->fcinfo = fcinfo;
	call->memory = memory;
	call->request.kind = REQUEST_CALL;
	strlcpy(call->request.name, operator_name, sizeof call->request.name);
	return call;
}

/* Copies `rows` rows from row `first` on, and moves `elements` past them. */
static void
copy_elements(Elements *elements, const ColumnInfo *column, int64 first, int64 rows, char *values,
			  char *nulls)
{
	if (elements->present == NULL)
	{
		if (rows > 0)
			memcpy(values, elements->data, rows * column_row_bytes(column));
		elements->data += rows * column_row_bytes(column);
		return;
	}
	for (int64 i = 0; i < rows; i++)
	{
		bool present = !att_isnull((int) (first + i), elements->present);

		nulls[i] = (char) !present;
		((int64 *) values)[i] = present ? *(const int64 *) elements->data : 0;
		elements->data += present ? sizeof(int64) : 0;
	}
}

static void
upload_argument(Call *call, Argument *argument, Elements *elements)
{
	const ColumnInfo column = argument->column;
	Upload upload = {.column_count = 1, .columns = {column}};
	Writer writer;

	upload_open(&upload, call->lease, NULL, column.rows, column.rows);
	writer_begin(&writer, call->lease, &upload);
	for (int64 first = 0; first < column.rows;)
	{
		writer.rows = Min(writer.capacity, column.rows - first);
		writer.request.columns[0].storage = column.storage;
		copy_elements(elements, &column, first, writer.rows, writer.values[0], writer.nulls[0]);
		first += writer.rows;
		writer_flush(&writer);
	}
	writer_finish(&writer);
	*argument = (Argument){.kind = ARGUMENT_OBJECT, .value.integer = (int64) upload.handle};
}

/* Arrays that fit the buffer together travel with the request. The others are uploaded first. */
static void
send_arrays(Call *call)
{
	Argument *arguments = call->request.arguments;
	size_t used = 0;

	for (int i = 0; i < call->request.argument_count; i++)
	{
		if (arguments[i].kind != ARGUMENT_COLUMN)
			continue;

		size_t rows = arguments[i].column.rows;
		size_t nulls = used + rows * column_row_bytes(&arguments[i].column);
		size_t end = TYPEALIGN(16, nulls + rows);

		if (end > BUFFER_BYTES)
			upload_argument(call, &arguments[i], &call->elements[i]);
		else
		{
			arguments[i].placement = (Placement){used, nulls};
			used = end;
		}
	}

	char *buffer = lease_buffer(call->lease);

	for (int i = 0; i < call->request.argument_count; i++)
		if (arguments[i].kind == ARGUMENT_COLUMN)
			copy_elements(&call->elements[i], &arguments[i].column, 0, arguments[i].column.rows,
						  buffer + arguments[i].placement.values,
						  buffer + arguments[i].placement.nulls);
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
	acquire_inputs(call->inputs, (int) call->request.argument_count, call->lease,
				   call->fcinfo->flinfo);
	for (int i = 0; i < call->request.argument_count; i++)
	{
		Input *input = &call->inputs[i];

		if (!OidIsValid(input->relid))
			continue;
		call->request.arguments[i].value.integer = (int64) input->handle;
		if (input->obstacle != NULL)
			input->obstacle = MemoryContextStrdup(call->memory, input->obstacle);
	}
	send_arrays(call);
	lease_exchange(call->lease, &call->request, &call->reply);
	if (call->reply.handle != 0)
		pin_handle(call->lease, call->reply.handle, call->memory);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(inputs);

	if (call->reply.warning.sqlstate[0] != '\0')
		report_failure(WARNING, &call->reply.warning);
}
