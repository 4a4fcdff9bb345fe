/* What each kind of request does. */
#include "requests.h"

#include <string.h>
#include <unistd.h>

#include "cache.h"
#include "copies.h"
#include "decode.h"
#include "memory.h"
#include "merger.h"
#include "notes.h"

DeviceInfo device_info;
atomic_bool trim_wanted;

static double
milliseconds_since(int64_t start)
{
	return (double) (now_microseconds() - start) / 1000;
}

static Outcome
unknown_handle(Reply *reply)
{
	fail(&reply->failure, "58000", "Run the statement again.",
		 "the engine no longer has an object that the statement was using");
	return OUTCOME_FAILED;
}

static Outcome
keep_handle(Reply *reply, uint64_t handle)
{
	reply->handle = handle;
	if (handle != 0)
		return OUTCOME_DONE;
	fail(&reply->failure, "53200", NULL, "the engine is out of host memory");
	return OUTCOME_FAILED;
}

/* What this many rows take, with the text of the request's chunk. */
static int64_t
upload_bytes(const Request *request, int64_t rows)
{
	int64_t bytes = 0;

	for (size_t i = 0; i < request->column_count; i++)
		if (column_has_values(&request->columns[i]))
			bytes += rows * (int64_t) column_row_bytes(&request->columns[i]) +
					 8 * request->columns[i].words;
	return bytes;
}

static Outcome
open_upload(Client *client, const Request *request, Reply *reply)
{
	int64_t row_bytes = upload_bytes(request, 1) + 1;
	DeviceObject *upload;

	if (request->label.relation != 0)
		copies_begin_read(&request->label);

	/* The rows are an estimate, so the room for them is taken only from memory that is free. */
	int64_t affordable = (memory_limit() - memory_used()) / 2 / row_bytes;
	int64_t reserved = request->reserved_rows < affordable ? request->reserved_rows : affordable;

	if (!device_upload_open(request->columns, request->column_count, reserved, &upload,
							&reply->failure))
		return OUTCOME_FAILED;
	return keep_handle(reply, cache_add_upload(client, upload, &request->label, request->rows,
											   upload_bytes(request, request->reserved_rows)));
}

static Outcome
append(Client *client, const Request *request, Reply *reply)
{
	Placement placements[MAX_COLUMNS];
	DeviceObject *upload = cache_pin_upload(client, request->handle, request->label.client);
	int64_t bytes = upload_bytes(request, request->rows);

	if (upload == NULL)
		return unknown_handle(reply);
	/* A client in the memory queue must not wait here, since older uploads may be behind it. */
	if (request->rows > 0 && !client->is_queued)
		memory_await_room_for_chunk(client, request->handle, bytes);
	lay_out_chunk(request->columns, request->column_count, request->half * HALF_BYTES, HALF_BYTES,
				  placements);
	Outcome outcome =
		device_upload_append(upload, request->columns, request->column_count, request->rows,
							 client->buffer, placements, &reply->failure);

	if (outcome == OUTCOME_DONE)
		reply->rows = cache_count_rows(request->handle, request->rows, bytes);
	cache_unpin(client, request->handle);
	return outcome;
}

/* If the object is a table, describes it in the reply, and sends its chunk from row `first`. */
static Outcome
send_chunk(Client *client, const DeviceObject *table, int64_t first, Reply *reply)
{
	Placement placements[MAX_COLUMNS];
	int64_t start = now_microseconds();

	reply->column_count = device_describe(table, reply->columns);
	if (reply->column_count == 0)
		return OUTCOME_DONE;
	reply->rows = lay_out_chunk(reply->columns, reply->column_count, 0, BUFFER_BYTES, placements);

	Outcome outcome =
		device_fetch(table, first, &reply->rows, client->buffer, placements, &reply->failure);

	reply->copy_milliseconds = milliseconds_since(start);
	return outcome;
}

static bool
first_chunk_is_all(const Reply *reply)
{
	for (size_t i = 0; i < reply->column_count; i++)
		if (reply->columns[i].rows > reply->rows)
			return false;
	return reply->column_count > 0;
}

/* Pins the copies that the call names by their labels, if all of them are there. */
static bool
pin_copies(Client *client, const Message *message, DeviceObject **copies, Reply *reply)
{
	Label labels[MAX_COPY_ARGUMENTS];
	size_t count = 0;

	for (size_t i = 0; i < message->request.operation.argument_count; i++)
		if (message->arguments[i].kind == ARGUMENT_COPY)
			memcpy(&labels[count++], client->buffer + message->arguments[i].placement.values,
				   sizeof(Label));
	if (count == 0 || copies_pin_exactly(client, labels, count, copies, reply->found))
		return true;
	if (count == 1)
		reply->handle = copies_find(client, labels, (Copy *) client->buffer);
	return false;
}

static Outcome
call(Client *client, const Message *message, Reply *reply)
{
	const Operation *operation = &message->request.operation;
	const Argument *arguments = message->arguments;
	DeviceObject *copies[MAX_COPY_ARGUMENTS];
	DeviceObject *objects[MAX_ARGUMENTS];
	uint64_t handles[MAX_ARGUMENTS];
	DeviceObject *result = NULL;
	int64_t start = now_microseconds();
	Outcome outcome = OUTCOME_DONE;

	reply->has_missed = !pin_copies(client, message, copies, reply);
	if (reply->has_missed)
		return OUTCOME_DONE;
	for (size_t i = 0, copy = 0; i < operation->argument_count; i++)
	{
		objects[i] = NULL;
		handles[i] = 0;
		if (arguments[i].kind == ARGUMENT_COPY)
		{
			handles[i] = reply->found[copy].handle;
			objects[i] = copies[copy++];
		}
		else if (arguments[i].kind == ARGUMENT_OBJECT)
		{
			handles[i] = arguments[i].value.integer;
			objects[i] = cache_pin(client, handles[i]);
			if (objects[i] == NULL)
				outcome = unknown_handle(reply);
		}
	}
	if (outcome == OUTCOME_DONE)
		outcome = device_call(operation, arguments, objects, client->buffer, &result,
							  &reply->warning, &reply->failure);
	reply->milliseconds = milliseconds_since(start);
	for (size_t i = 0; i < operation->argument_count; i++)
		if (objects[i] != NULL)
			cache_unpin(client, handles[i]);
	if (outcome != OUTCOME_DONE)
		return outcome;

	reply->bytes = device_object_bytes(result);
	outcome = send_chunk(client, result, 0, reply);
	if (outcome == OUTCOME_DONE && !first_chunk_is_all(reply))
		return keep_handle(reply, cache_add(client, result));
	device_object_free(result);
	return outcome;
}

static Outcome
fetch(Client *client, const Request *request, Reply *reply)
{
	DeviceObject *table = cache_pin(client, request->handle);

	if (table == NULL)
		return unknown_handle(reply);
	Outcome outcome = send_chunk(client, table, request->rows, reply);

	cache_unpin(client, request->handle);
	return outcome;
}

/* Returns whether the copy is now resident. Only then are its pending changes likely to grow. */
static bool
publish(Client *client, uint64_t handle)
{
	const Copy *copy = (const Copy *) client->buffer;
	bool is_resident = copy_is_valid(copy) && copies_publish(handle, copy);
	const DeviceObject *content = is_resident ? cache_pin(client, handle) : NULL;

	if (content != NULL)
	{
		merge_if_overdue(content);
		cache_unpin(client, handle);
	}
	return is_resident;
}

static void
report_status(EngineStatus *status)
{
	memcpy(status->name, device_info.name, sizeof status->name);
	status->pid = getpid();
	copies_counters(status);
	status->memory_used = memory_used();
	status->memory_limit = memory_limit();
}

static Outcome
dispatch(Client *client, const Message *message, Reply *reply)
{
	const Request *request = &message->request;

	switch ((RequestKind) request->kind)
	{
		case REQUEST_OPEN:
			return open_upload(client, request, reply);
		case REQUEST_APPEND:
			return append(client, request, reply);
		case REQUEST_CALL:
			return call(client, message, reply);
		case REQUEST_FETCH:
			return fetch(client, request, reply);
		case REQUEST_RELEASE:
			cache_unpin(client, request->handle);
			break;
		case REQUEST_FIND:
			reply->handle = copies_find(client, &request->label, (Copy *) client->buffer);
			break;
		case REQUEST_PUBLISH:
			reply->rows = publish(client, request->handle);
			break;
		case REQUEST_HOLD:
			cache_hold(client, request->handle);
			break;
		case REQUEST_UNHOLD:
			cache_unhold(client, request->handle);
			break;
		case REQUEST_EVICT:
			reply->rows = copies_evict_relation(request->label.database, request->label.relation);
			if (reply->rows > 0)
				trim_wanted = true;
			break;
		case REQUEST_LIST:
		case REQUEST_LIST_IN_TURN:
			reply->rows = (int64_t) copies_list(request, (CopyInfo *) client->buffer);
			break;
		case REQUEST_STATUS:
			report_status(&reply->status);
			break;
		case REQUEST_READ_NOTE:
			reply->rows = notes_read(request->handle);
			break;
		case REQUEST_WRITE_NOTE:
			notes_write(request->handle, request->rows);
			break;
		case REQUEST_KIND_COUNT:
			break;
	}
	return OUTCOME_DONE;
}

void
serve_request(Client *client, const Message *message, Reply *reply)
{
	memory_begin_request(client);
	while (dispatch(client, message, reply) == OUTCOME_RETRY && memory_await_turn(client))
		memset(reply, 0, sizeof *reply);
	memory_end_request(client);
}
