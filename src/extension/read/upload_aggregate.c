/*
 * Anyone can call the aggregate gpugraph.upload(options, handle, columns...), so it trusts nothing.
 * The engine takes rows only for a handle that it gave to the same backend.
 */
#include "postgres.h"

#include "compat.h"
#include "executor/executor.h"
#include "read/upload_aggregate.h"

#define FIRST_COLUMN_ARGUMENT 3

/*
 * The first argument has, from its lowest bits up: the device, a bit for each column of integers,
 * the format's has_properties, and the number of attribute columns.
 */
#define DEVICE_BITS 8
#define PROPERTIES_BIT (DEVICE_BITS + MAX_COLUMNS)
#define ATTRIBUTES_SHIFT (PROPERTIES_BIT + 1)

typedef struct UploadState
{
	Lease *lease; /* NULL after the last row */
	RowWriter rows;
} UploadState;

PG_FUNCTION_INFO_V1(gpugraph_upload_row);
PG_FUNCTION_INFO_V1(gpugraph_upload_combine);
PG_FUNCTION_INFO_V1(gpugraph_upload_finish);
PG_FUNCTION_INFO_V1(gpugraph_upload_deserialize);

int64
upload_options(const RowFormat *format)
{
	const Upload *upload = &format->upload;
	int64 options = upload->device | (int64) format->has_properties << PROPERTIES_BIT |
					(int64) format->attribute_columns << ATTRIBUTES_SHIFT;

	for (int i = 0; i < upload->column_count; i++)
		options |= (int64) (upload->columns[i].type == TYPE_INT64) << (DEVICE_BITS + i);
	return options;
}

static void
reject_call(void)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("gpugraph.upload is only for gpugraph's own use"));
}

static MemoryContext
aggregate_memory(FunctionCallInfo fcinfo)
{
	MemoryContext memory = NULL;

	if (AggCheckCallContext(fcinfo, &memory) != AGG_CONTEXT_AGGREGATE)
		reject_call();
	return memory;
}

static RowFormat
format_of_call(FunctionCallInfo fcinfo)
{
	if (PG_ARGISNULL(1) || PG_ARGISNULL(2) || PG_NARGS() == FIRST_COLUMN_ARGUMENT)
		reject_call();

	uint64 options = PG_GETARG_INT64(1);
	RowFormat format = {
		.upload = {.device = options % (1 << DEVICE_BITS), .handle = PG_GETARG_INT64(2)},
		.has_properties = options >> PROPERTIES_BIT & 1};

	int count = PG_NARGS() - FIRST_COLUMN_ARGUMENT;
	int64 first_attribute = count - (int64) (options >> ATTRIBUTES_SHIFT);

	for (int i = 0; i < count; i = format.upload.column_count)
	{
		Oid type = get_fn_expr_argtype(fcinfo->flinfo, FIRST_COLUMN_ARGUMENT + i);

		if (i < first_attribute
				? !format_add_column(&format, type, options >> (DEVICE_BITS + i) & 1)
				: !format_add_attribute(&format, type))
			reject_call();
	}
	if (format.upload.device >= DEVICE_COUNT || format.upload.column_count != count)
		reject_call();
	return format;
}

static UploadState *
make_state(FunctionCallInfo fcinfo)
{
	MemoryContext caller = MemoryContextSwitchTo(aggregate_memory(fcinfo));
	UploadState *state = palloc(sizeof(UploadState));
	RowFormat format = format_of_call(fcinfo);

	state->lease = lease_device(format.upload.device);
	MemoryContextSwitchTo(caller);
	/* Asking for the count checks the handle at once, so a call with a false handle ends here. */
	upload_row_count(&format.upload, state->lease);
	rows_begin(&state->rows, state->lease, &format);
	return state;
}

Datum
gpugraph_upload_row(PG_FUNCTION_ARGS)
{
	UploadState *state =
		PG_ARGISNULL(0) ? make_state(fcinfo) : (UploadState *) PG_GETARG_POINTER(0);
	Datum values[MAX_COLUMNS] = {0};
	bool nulls[MAX_COLUMNS] = {0};

	for (int i = 0; i < state->rows.format.upload.column_count; i++)
	{
		values[i] = PG_GETARG_DATUM(FIRST_COLUMN_ARGUMENT + i);
		nulls[i] = PG_ARGISNULL(FIRST_COLUMN_ARGUMENT + i);
	}
	rows_write(&state->rows, values, nulls);
	PG_RETURN_POINTER(state);
}

/* Both the final and the serial function: the rows are with the engine, so nothing is passed on. */
Datum
gpugraph_upload_finish(PG_FUNCTION_ARGS)
{
	UploadState *state = (UploadState *) PG_GETARG_POINTER(0);
	bytea *nothing = palloc(VARHDRSZ);

	aggregate_memory(fcinfo);
	if (state->lease != NULL)
	{
		rows_finish(&state->rows);
		lease_end(state->lease);
		state->lease = NULL;
	}
	SET_VARSIZE(nothing, VARHDRSZ);
	PG_RETURN_BYTEA_P(nothing);
}

Datum
gpugraph_upload_deserialize(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(NULL);
}

Datum
gpugraph_upload_combine(PG_FUNCTION_ARGS)
{
	PG_RETURN_NULL();
}
