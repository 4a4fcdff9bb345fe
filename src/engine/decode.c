/* Checking a message before anything trusts it. It stands alone, so that it can be fuzzed. */
#include "decode.h"

#include <string.h>

#define MAX_ROWS ((int64_t) 1 << 40)
#define ENDS(text) (memchr((text), '\0', sizeof(text)) != NULL)

static bool
column_is_valid(const ColumnInfo *column)
{
	Shape shape = column->shape;

	return column->type < TYPE_COUNT && column->storage < STORAGE_COUNT &&
		   column->storage != STORAGE_CONSTANT && column->lengths == 0 && shape.ndims >= 0 &&
		   shape.ndims <= 2 && shape.dims[0] >= 0 && shape.dims[1] >= 0 &&
		   shape_elements(shape) <= MAX_ROW_ELEMENTS && column->rows >= 0 &&
		   column->rows <= MAX_ROWS && column->words >= 0 &&
		   column->words <= (column->type == TYPE_TEXT ? (int64_t) BUFFER_BYTES / 8 : 0) &&
		   (shape.ndims == 0 || !type_has_words(column->type));
}

static bool
argument_is_valid(const Argument *argument)
{
	const ColumnInfo *column = &argument->column;

	if (!ENDS(argument->name) || !ENDS(argument->choice))
		return false;
	if (argument->kind == ARGUMENT_COPY)
		return column_is_valid(column) &&
			   argument->placement.values + sizeof(Label) <= argument->placement.words &&
			   argument->placement.words + (size_t) column->rows * 8 <= BUFFER_BYTES;
	if (argument->kind != ARGUMENT_COLUMN)
		return argument->kind < ARGUMENT_KIND_COUNT;
	return column_is_valid(column) && column_has_values(column) &&
		   argument->placement.values + column->rows * column_row_bytes(column) <= BUFFER_BYTES &&
		   argument->placement.words + (size_t) column->words * 8 <= BUFFER_BYTES &&
		   (column->storage == STORAGE_VALUES ||
			argument->placement.nulls + (size_t) column->rows <= BUFFER_BYTES);
}

static bool
chunk_fits(const Request *request)
{
	Placement placements[MAX_COLUMNS];
	int64_t capacity =
		lay_out_chunk(request->columns, request->column_count, 0, HALF_BYTES, placements);

	for (size_t i = 0; i < request->column_count; i++)
		if (request->columns[i].words * 8 > placements[i].nulls - placements[i].words)
			return false;
	return request->rows <= capacity;
}

bool
message_is_valid(const Message *message, size_t length)
{
	const Request *request = &message->request;
	const Operation *operation = &request->operation;

	if (length < sizeof *request || operation->argument_count > MAX_ARGUMENTS ||
		length != sizeof *request + operation->argument_count * sizeof(Argument))
		return false;
	if (request->kind >= REQUEST_KIND_COUNT || request->half > 1 || request->rows < 0 ||
		request->rows > MAX_ROWS || request->reserved_rows < 0 ||
		request->reserved_rows > MAX_ROWS || !ENDS(operation->name) ||
		operation->key_type >= TYPE_COUNT || !ENDS(request->label.kind) ||
		request->column_count > MAX_COLUMNS)
		return false;
	for (size_t i = 0; i < request->column_count; i++)
		if (!column_is_valid(&request->columns[i]))
			return false;
	for (size_t i = 0, copies = 0; i < operation->argument_count; i++)
		if (!argument_is_valid(&message->arguments[i]) ||
			(message->arguments[i].kind == ARGUMENT_COPY && ++copies > MAX_COPY_ARGUMENTS))
			return false;
	return request->kind != REQUEST_APPEND || chunk_fits(request);
}

static bool
spans_are_valid(const ColumnInfo *column, int64_t rows, const char *spans)
{
	int64_t words = 0;

	if (column->type != TYPE_TEXT || !column_has_values(column))
		return true;
	for (int64_t i = 0; i < rows; i++)
	{
		uint32_t span;

		memcpy(&span, spans + i * sizeof span, sizeof span);
		if (SPAN_WORDS(span) > MAX_TEXT_KEY_WORDS)
			return false;
		words += SPAN_WORDS(span);
	}
	return words == column->words;
}

bool
text_keys_are_valid(const Message *message, const char *buffer)
{
	const Request *request = &message->request;
	Placement placements[MAX_COLUMNS];

	for (size_t i = 0; i < request->operation.argument_count; i++)
	{
		const Argument *argument = &message->arguments[i];

		if (argument->kind == ARGUMENT_COLUMN &&
			!spans_are_valid(&argument->column, argument->column.rows,
							 buffer + argument->placement.values))
			return false;
	}
	if (request->kind != REQUEST_APPEND)
		return true;
	lay_out_chunk(request->columns, request->column_count, request->half * HALF_BYTES, HALF_BYTES,
				  placements);
	for (size_t i = 0; i < request->column_count; i++)
		if (!spans_are_valid(&request->columns[i], request->rows, buffer + placements[i].values))
			return false;
	return true;
}

bool
copy_is_valid(const Copy *copy)
{
	return ENDS(copy->info.label.kind) &&
		   copy->stored_snapshot_bytes <= BUFFER_BYTES - sizeof *copy;
}
