#include "decode.h"

#include <string.h>

#define MAX_ROWS ((int64_t) 1 << 40)
#define ENDS(text) (memchr((text), '\0', sizeof(text)) != NULL)

static bool
column_is_valid(const ColumnInfo *column)
{
	Shape shape = column->shape;

	return column->type < TYPE_COUNT && column->storage < STORAGE_COUNT &&
		   column->storage != STORAGE_CONSTANT && shape.ndims >= 0 && shape.ndims <= 2 &&
		   shape.dims[0] >= 0 && shape.dims[1] >= 0 && shape_elements(shape) <= MAX_ROW_ELEMENTS &&
		   column->rows >= 0 && column->rows <= MAX_ROWS;
}

static bool
argument_is_valid(const Argument *argument)
{
	const ColumnInfo *column = &argument->column;

	if (argument->kind != ARGUMENT_COLUMN)
		return argument->kind < ARGUMENT_KIND_COUNT && ENDS(argument->text);
	return column_is_valid(column) && column_has_values(column) &&
		   argument->placement.values + column->rows * column_row_bytes(column) <= BUFFER_BYTES &&
		   (column->storage == STORAGE_VALUES ||
			argument->placement.nulls + (size_t) column->rows <= BUFFER_BYTES);
}

bool
request_is_valid(const Request *request, size_t length)
{
	Placement placements[MAX_COLUMNS];

	if (length != sizeof *request || request->kind >= REQUEST_KIND_COUNT || request->half > 1 ||
		request->rows < 0 || request->rows > MAX_ROWS || request->reserved_rows < 0 ||
		!ENDS(request->name) || !ENDS(request->label.kind) || request->column_count > MAX_COLUMNS ||
		request->argument_count > MAX_ARGUMENTS)
		return false;
	for (size_t i = 0; i < request->column_count; i++)
		if (!column_is_valid(&request->columns[i]))
			return false;
	for (size_t i = 0; i < request->argument_count; i++)
		if (!argument_is_valid(&request->arguments[i]))
			return false;
	return request->kind != REQUEST_APPEND ||
		   request->rows <=
			   lay_out_chunk(request->columns, request->column_count, 0, HALF_BYTES, placements);
}
