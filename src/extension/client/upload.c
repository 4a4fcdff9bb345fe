/* Opening an upload and filling its chunks. See upload.h. */
#include "postgres.h"

#include "client/upload.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/proc.h"

/* An upload takes rows only from the backend that opened it, and from that backend's parallel
 * workers. */
static int32
leader_pid(void)
{
	return MyProc->lockGroupLeader != NULL ? MyProc->lockGroupLeader->pid : MyProcPid;
}

static Request
upload_request(RequestKind kind, const Upload *upload)
{
	Request request = {
		.kind = kind, .handle = upload->handle, .column_count = upload->column_count};

	memcpy(request.columns, upload->columns, sizeof request.columns);
	request.label.client = leader_pid();
	return request;
}

Pin *
upload_open(Upload *upload, Lease *lease, const Label *label, int64 expected_rows,
			int64 reserved_rows)
{
	Request request = upload_request(REQUEST_OPEN, upload);
	Reply reply;

	if (label != NULL)
		request.label = *label;
	request.label.client = leader_pid();
	request.rows = expected_rows;
	request.reserved_rows = reserved_rows;
	lease_exchange(lease, &request, &reply);
	upload->device = lease_device_of(lease);
	upload->handle = reply.handle;
	return pin_handle(lease, reply.handle, CurrentMemoryContext);
}

int64
upload_row_count(const Upload *upload, Lease *lease)
{
	Request no_rows = upload_request(REQUEST_APPEND, upload);
	Reply reply;

	lease_exchange(lease, &no_rows, &reply);
	return reply.rows;
}

static void
start_half(Writer *writer)
{
	Request *request = &writer->request;
	Placement placements[MAX_COLUMNS];
	char *buffer = lease_buffer(writer->lease);

	writer->rows = 0;
	writer->text_is_full = false;
	writer->capacity = lay_out_chunk(request->columns, request->column_count,
									 request->half * HALF_BYTES, HALF_BYTES, placements);
	for (int i = 0; i < request->column_count; i++)
	{
		writer->values[i] = buffer + placements[i].values;
		writer->nulls[i] = buffer + placements[i].nulls;
		writer->words[i] = buffer + placements[i].words;
		request->columns[i].words = 0;
		if (request->columns[i].storage == STORAGE_NULLABLE)
			request->columns[i].storage = STORAGE_VALUES;
	}
}

void
writer_begin(Writer *writer, Lease *lease, const Upload *upload)
{
	*writer = (Writer){.lease = lease, .request = upload_request(REQUEST_APPEND, upload)};
	start_half(writer);
}

void
writer_set_null(Writer *writer, int column)
{
	ColumnInfo *info = &writer->request.columns[column];
	size_t row_bytes = column_row_bytes(info);

	/* A chunk without NULLs pays nothing for them. */
	if (info->storage != STORAGE_NULLABLE)
		memset(writer->nulls[column], 0, writer->capacity);
	info->storage = STORAGE_NULLABLE;
	writer->nulls[column][writer->rows] = 1;
	/* The buffer may hold anyone's old data. */
	memset(writer->values[column] + writer->rows * row_bytes, 0, row_bytes);
}

uint32
pack_text_key(char *words, const char *bytes, size_t length)
{
	size_t count = (length + 7) / 8;

	if (unlikely(length > MAX_TEXT_KEY_BYTES))
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a key has %zu bytes, but the limit is %d", length, MAX_TEXT_KEY_BYTES),
				errdetail("It begins \"%.*s\".", pg_mbcliplen(bytes, (int) length, 40), bytes));
	if (count > 0)
		((uint64 *) words)[count - 1] = 0;
	memcpy(words, bytes, length);
	return (uint32) count;
}

void
writer_set_text(Writer *writer, int column, const char *bytes, size_t length)
{
	int64 *used = &writer->request.columns[column].words;
	uint32 count = pack_text_key(writer->words[column] + 8 * *used, bytes, length);

	((uint32 *) writer->values[column])[writer->rows] = MAKE_SPAN(*used, count);
	*used += count;
	writer->text_is_full |= *used > writer->capacity * WORDS_PER_TEXT_VALUE;
}

void
writer_flush(Writer *writer)
{
	Reply reply;

	CHECK_FOR_INTERRUPTS();
	if (writer->awaits_reply)
		lease_await(writer->lease, &reply);
	writer->request.rows = writer->rows;
	lease_send(writer->lease, &writer->request);
	writer->awaits_reply = true;
	writer->request.half ^= 1;
	start_half(writer);
}

void
writer_finish(Writer *writer)
{
	Reply reply;

	writer_flush(writer);
	writer->awaits_reply = false;
	lease_await(writer->lease, &reply);
}

void
writer_as_arguments(const Writer *writer, const char *name, Argument *arguments)
{
	const Request *request = &writer->request;
	Placement placements[MAX_COLUMNS];

	Assert(!writer->awaits_reply);
	lay_out_chunk(request->columns, request->column_count, 0, HALF_BYTES, placements);
	for (uint32 i = 0; i < request->column_count; i++)
	{
		arguments[i] = (Argument){.kind = column_has_values(&request->columns[i]) ? ARGUMENT_COLUMN
																				  : ARGUMENT_NULL,
								  .column = request->columns[i],
								  .placement = placements[i]};
		arguments[i].column.rows = writer->rows;
		strlcpy(arguments[i].name, name, sizeof arguments[i].name);
	}
}
