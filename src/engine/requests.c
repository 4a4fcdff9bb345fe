/* What each kind of request does. */
#include "requests.h"

#include <string.h>
#include <unistd.h>

#include "cache.h"
#include "memory.h"

/* A build's peak, as a multiple of its upload. */
#define BUILD_FACTOR 3

DeviceInfo device_info;
atomic_bool trim_wanted;

static double
milliseconds_since(int64_t start)
{
	return (double) (now_microseconds() - start) / 1000;
}

static bool
unknown_handle(Reply *reply)
{
	return fail(&reply->failure, "58000", "Run the statement again.",
				"the engine no longer has an object that the statement was using");
}

static bool
keep_handle(Reply *reply, uint64_t handle)
{
	reply->handle = handle;
	return handle != 0 || fail(&reply->failure, "53200", NULL, "the engine is out of host memory");
}

static bool
open_upload(Client *client, const Request *request, Reply *reply)
{
	int64_t row_bytes = 1;
	DeviceObject *upload;

	for (size_t i = 0; i < request->column_count; i++)
		if (column_has_values(&request->columns[i]))
			row_bytes += (int64_t) type_bytes(request->columns[i].type);

	/* The rows are a guess, and a wrong one must not be what exceeds the limit. */
	int64_t affordable = memory_limit() / 2 / row_bytes;
	int64_t reserved = request->reserved_rows < affordable ? request->reserved_rows : affordable;

	return device_upload_open(request->columns, request->column_count, reserved, &upload,
							  &reply->failure) &&
		   keep_handle(reply, cache_add_upload(client, upload, &request->label, request->rows,
											   BUILD_FACTOR * request->rows * row_bytes));
}

static bool
append(Client *client, const Request *request, Reply *reply)
{
	Placement placements[MAX_COLUMNS];
	DeviceObject *upload = cache_pin_upload(client, request->handle, request->label.client);

	if (upload == NULL)
		return unknown_handle(reply);
	lay_out_chunk(request->columns, request->column_count, request->half * HALF_BYTES, HALF_BYTES,
				  placements);
	bool appended =
		device_upload_append(upload, request->columns, request->column_count, request->rows,
							 client->buffer, placements, &reply->failure);

	if (appended)
		reply->rows = cache_count_rows(request->handle, request->rows);
	cache_unpin(client, request->handle);
	return appended;
}

/* Describes a table in the reply, and puts its chunk from row `first` into the buffer. */
static bool
send_chunk(Client *client, const DeviceObject *table, int64_t first, Reply *reply, bool *is_last)
{
	Placement placements[MAX_COLUMNS];

	reply->column_count = device_describe(table, reply->columns);
	int64_t capacity =
		lay_out_chunk(reply->columns, reply->column_count, 0, BUFFER_BYTES, placements);

	*is_last = reply->column_count > 0;
	for (size_t i = 0; i < reply->column_count; i++)
		*is_last &= reply->columns[i].rows <= first + capacity;
	if (reply->column_count == 0)
		return true;

	int64_t start = now_microseconds();
	bool copied = device_fetch(table, first, capacity, client->buffer, placements, &reply->failure);

	reply->copy_milliseconds = milliseconds_since(start);
	return copied;
}

static bool
call(Client *client, const Request *request, Reply *reply)
{
	DeviceObject *objects[MAX_ARGUMENTS] = {0};
	DeviceObject *result = NULL;
	int64_t start = now_microseconds();
	bool done = true;
	bool is_last = false;

	for (size_t i = 0; done && i < request->argument_count; i++)
		if (request->arguments[i].kind == ARGUMENT_OBJECT)
		{
			objects[i] = cache_pin(client, request->arguments[i].value.integer);
			done = objects[i] != NULL || unknown_handle(reply);
		}
	done = done && device_call(request->name, request->arguments, objects, request->argument_count,
							   client->buffer, &result, &reply->warning, &reply->failure);
	reply->milliseconds = milliseconds_since(start);
	for (size_t i = 0; i < request->argument_count; i++)
		if (objects[i] != NULL)
			cache_unpin(client, request->arguments[i].value.integer);
	if (!done)
		return false;

	reply->bytes = device_object_bytes(result);
	done = send_chunk(client, result, 0, reply, &is_last);
	if (done && !is_last)
		return keep_handle(reply, cache_add(client, result));
	device_object_free(result);
	return done;
}

static bool
fetch(Client *client, const Request *request, Reply *reply)
{
	DeviceObject *table = cache_pin(client, request->handle);
	bool is_last;

	if (table == NULL)
		return unknown_handle(reply);
	bool sent = send_chunk(client, table, request->rows, reply, &is_last);

	cache_unpin(client, request->handle);
	return sent;
}

static void
report_status(EngineStatus *status)
{
	memcpy(status->name, device_info.name, sizeof status->name);
	status->pid = getpid();
	cache_counters(status);
	status->memory_used = memory_used();
	status->memory_limit = memory_limit();
}

static bool
dispatch(Client *client, const Request *request, Reply *reply)
{
	switch ((RequestKind) request->kind)
	{
		case REQUEST_OPEN:
			return open_upload(client, request, reply);
		case REQUEST_APPEND:
			return append(client, request, reply);
		case REQUEST_CALL:
			return call(client, request, reply);
		case REQUEST_FETCH:
			return fetch(client, request, reply);
		case REQUEST_RELEASE:
			cache_unpin(client, request->handle);
			break;
		case REQUEST_FIND:
			reply->handle = cache_find(client, &request->label, &reply->bytes);
			break;
		case REQUEST_PUBLISH:
			reply->rows = cache_publish(request->handle, &request->label, request->rows,
										request->milliseconds);
			break;
		case REQUEST_EVICT:
			reply->rows = cache_evict_relation(request->label.database, request->label.relation);
			if (reply->rows > 0)
				trim_wanted = true;
			break;
		case REQUEST_LIST:
			reply->rows =
				(int64_t) cache_list((CopyInfo *) client->buffer, BUFFER_BYTES / sizeof(CopyInfo));
			break;
		case REQUEST_STATUS:
			report_status(&reply->status);
			break;
		case REQUEST_KIND_COUNT:
			break;
	}
	return true;
}

void
serve_request(Client *client, const Request *request, Reply *reply)
{
	memory_begin_request(client);
	while (!dispatch(client, request, reply) && memory_await_retry(client))
		memset(reply, 0, sizeof *reply);
	memory_end_request(client);
}
