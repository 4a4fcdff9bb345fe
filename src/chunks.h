/*
 * How columns lie in the buffer that the extension and the engine share. Rows cross it in chunks,
 * and both sides work out a chunk's layout from the columns' descriptions alone.
 */
#ifndef GPUGRAPH_CHUNKS_H
#define GPUGRAPH_CHUNKS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BUFFER_BYTES ((size_t) 4 << 20)
#define HALF_BYTES (BUFFER_BYTES / 2)
#define MAX_COLUMNS 16
#define MAX_ROW_ELEMENTS 131072

/*
 * A text key is its bytes, padded with zeros to whole 8-byte words. Text has no zero byte, so the
 * padding loses nothing. The words of a column follow each other in an area of their own, and the
 * column's value is a span, which says where in that area the key lies.
 */
#define MAX_TEXT_KEY_BYTES 8000
#define MAX_TEXT_KEY_WORDS (MAX_TEXT_KEY_BYTES / 8)
#define WORDS_PER_TEXT_VALUE 3 /* the area's size; longer keys make for a chunk of fewer rows */
#define SPAN_LENGTH_BITS 11
#define MAKE_SPAN(first_word, words) ((uint32_t) ((first_word) << SPAN_LENGTH_BITS | (words)))
#define SPAN_FIRST_WORD(span) ((span) >> SPAN_LENGTH_BITS)
#define SPAN_WORDS(span) ((span) & ((1U << SPAN_LENGTH_BITS) - 1))

/* A NULL element of a features array is sent as a quiet NaN that no computation gives. */
#define NULL_FLOAT32_BITS UINT32_C(0x7FCE554C)
#define NULL_FLOAT64_BITS UINT64_C(0x7FF800004E554C4C)

typedef union Scalar
{
	int64_t integer;
	double number;
} Scalar;

typedef enum ColumnType
{
	TYPE_INT64,
	TYPE_FLOAT64,
	TYPE_INT32,
	TYPE_FLOAT32,
	TYPE_BYTE, /* a whole column of these is one bytea */
	TYPE_UUID, /* a key of two words */
	TYPE_TEXT, /* a key's span */
	TYPE_COUNT
} ColumnType;

typedef enum ColumnStorage
{
	STORAGE_VALUES,
	STORAGE_NULLABLE, /* values, and a byte a row that is 1 for NULL */
	STORAGE_CONSTANT, /* every row holds ColumnInfo.constant */
	STORAGE_ABSENT,	  /* every row is NULL */
	STORAGE_COUNT
} ColumnStorage;

/* The shape of one row's value: a scalar has no dimensions. */
typedef struct Shape
{
	int32_t ndims;
	int32_t dims[2];
} Shape;

typedef struct ColumnInfo
{
	uint8_t type;	 /* ColumnType */
	uint8_t storage; /* ColumnStorage */
	/*
	 * For arrays that may end before their shape does: the column of their lengths, from 1. Such
	 * arrays have a NULL flag for each element, and none for the row.
	 */
	uint16_t lengths;
	Shape shape;
	int64_t rows;
	int64_t words; /* of text keys that are sent to the engine: how many this chunk has */
	Scalar constant;
} ColumnInfo;

/* Where a column's rows lie in the buffer. */
typedef struct Placement
{
	uint32_t values;
	uint32_t words;
	uint32_t nulls;
} Placement;

static inline int64_t
shape_elements(Shape shape)
{
	return (int64_t) (shape.ndims > 0 ? shape.dims[0] : 1) * (shape.ndims > 1 ? shape.dims[1] : 1);
}

static inline bool
shapes_equal(Shape a, Shape b)
{
	return a.ndims == b.ndims && (a.ndims < 1 || a.dims[0] == b.dims[0]) &&
		   (a.ndims < 2 || a.dims[1] == b.dims[1]);
}

static inline size_t
type_bytes(int type)
{
	if (type == TYPE_INT64 || type == TYPE_FLOAT64)
		return 8;
	return type == TYPE_UUID ? 16 : type == TYPE_BYTE ? 1 : 4;
}

/* Whether it is a key that the engine must turn into an integer. */
static inline bool
type_has_words(int type)
{
	return type == TYPE_UUID || type == TYPE_TEXT;
}

static inline size_t
column_row_bytes(const ColumnInfo *column)
{
	return (size_t) shape_elements(column->shape) * type_bytes(column->type);
}

/* What each row adds to the area for the column's text. */
static inline size_t
column_row_words(const ColumnInfo *column)
{
	return column->type == TYPE_TEXT ? WORDS_PER_TEXT_VALUE * shape_elements(column->shape) : 0;
}

/* The size of that area in a chunk of this many rows. The longest key always fits. */
static inline size_t
column_chunk_words(const ColumnInfo *column, size_t rows)
{
	return column->type == TYPE_TEXT ? rows * column_row_words(column) + MAX_TEXT_KEY_WORDS : 0;
}

static inline size_t
column_row_nulls(const ColumnInfo *column)
{
	return column->lengths != 0 ? (size_t) shape_elements(column->shape) : 1;
}

static inline bool
column_has_values(const ColumnInfo *column)
{
	return column->storage == STORAGE_VALUES || column->storage == STORAGE_NULLABLE;
}

/* How many of a chunk's rows a column has: the columns of one result may differ in length. */
static inline int64_t
column_rows_in_chunk(const ColumnInfo *column, int64_t first, int64_t capacity)
{
	int64_t left = column->rows > first ? column->rows - first : 0;

	return left < capacity ? left : capacity;
}

static inline size_t
aligned_in_buffer(size_t offset)
{
	return (offset + 15) & ~(size_t) 15;
}

/* Places a column at `start`, and returns where the next may begin. */
static inline size_t
place_column(const ColumnInfo *column, size_t rows, size_t words, size_t start,
			 Placement *placement)
{
	size_t words_at = aligned_in_buffer(start + rows * column_row_bytes(column));
	size_t nulls_at = words_at + words * 8;

	placement->values = (uint32_t) start;
	placement->words = (uint32_t) words_at;
	placement->nulls = (uint32_t) nulls_at;
	return aligned_in_buffer(nulls_at + rows * column_row_nulls(column));
}

/* Places columns in `bytes` of the buffer from `start`, and returns how many rows fit there. */
static inline int64_t
lay_out_chunk(const ColumnInfo *columns, size_t count, size_t start, size_t bytes,
			  Placement *placements)
{
	size_t row_bytes = 0;

	bytes -= (size_t) 32 * MAX_COLUMNS; /* for alignment */
	for (const ColumnInfo *column = columns; column < columns + count; column++)
	{
		if (!column_has_values(column))
			continue;
		row_bytes +=
			column_row_bytes(column) + 8 * column_row_words(column) + column_row_nulls(column);
		bytes -= 8 * column_chunk_words(column, 0);
	}

	size_t rows = bytes / (row_bytes > 0 ? row_bytes : 1);

	for (size_t i = 0; i < count; i++)
	{
		bool is_stored = column_has_values(&columns[i]);

		start = place_column(&columns[i], is_stored ? rows : 0,
							 is_stored ? column_chunk_words(&columns[i], rows) : 0, start,
							 &placements[i]);
	}
	return (int64_t) rows;
}

#endif
