/*
 * What the extension and the engine say to each other.
 *
 * A connection is a SOCK_SEQPACKET socket, so a message arrives whole or not at all, and a shared
 * buffer for columns. The engine greets with a Reply and the buffer's descriptor. Nothing here
 * names an operator.
 */
#ifndef GPUGRAPH_PROTOCOL_H
#define GPUGRAPH_PROTOCOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The release, then a number that rises with each change to this file. Both sides must agree. */
#define ENGINE_VERSION "0.1.0-1"

/* An engine gets commands on stdin, says this or why not on stdout, and accepts on descriptor 3. */
#define ENGINE_READY "ready"
#define ENGINE_LISTENER 3

#define BUFFER_BYTES ((size_t) 4 << 20)
#define HALF_BYTES (BUFFER_BYTES / 2)
#define MAX_COLUMNS 8
#define MAX_ARGUMENTS 10
#define MAX_ROW_ELEMENTS 131072
#define NAME_BYTES 32

typedef struct Failure
{
	char sqlstate[8]; /* empty on success */
	char message[304];
	char hint[200];
} Failure;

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
	uint16_t type;	  /* ColumnType */
	uint16_t storage; /* ColumnStorage */
	Shape shape;
	int64_t rows;
	Scalar constant;
} ColumnInfo;

/* Where a column's rows lie in the buffer. */
typedef struct Placement
{
	uint32_t values;
	uint32_t nulls;
} Placement;

typedef enum ArgumentKind
{
	ARGUMENT_NULL,
	ARGUMENT_INTEGER,
	ARGUMENT_NUMBER,
	ARGUMENT_TEXT,
	ARGUMENT_OBJECT, /* by handle: a built input, or an upload */
	ARGUMENT_COLUMN, /* in the buffer */
	ARGUMENT_KIND_COUNT
} ArgumentKind;

typedef struct Argument
{
	uint64_t kind; /* ArgumentKind */
	Scalar value;
	char text[16];
	ColumnInfo column;
	Placement placement;
} Argument;

/* Says which relation a copy is of, and in which state. */
typedef struct Label
{
	uint32_t database;
	uint32_t relation;
	uint32_t role;	/* who read it */
	int32_t client; /* the backend's pid, also in its parallel workers */
	char kind[16];
	uint8_t key[32];	 /* equal keys mean equal rows */
	uint64_t definition; /* a hash of the views that it was read through */
	uint64_t horizon;	 /* a later snapshot has a higher one */
} Label;

/* A handle in a reply is pinned by that connection until it is released or the connection ends. */
typedef enum RequestKind
{
	REQUEST_OPEN,	 /* label, columns, rows expected, reserved_rows -> an upload's handle */
	REQUEST_APPEND,	 /* handle, label.client, columns, rows, half -> rows in all */
	REQUEST_CALL,	 /* name, arguments -> an object's handle, or columns and their first chunk */
	REQUEST_FETCH,	 /* handle, rows to skip -> the chunk that starts there */
	REQUEST_RELEASE, /* handle; has no reply */
	REQUEST_FIND,	 /* label -> handle of the resident copy, or 0 */
	REQUEST_PUBLISH, /* handle, label, rows, milliseconds -> rows: 1 if it is now resident */
	REQUEST_EVICT,	 /* label.database, label.relation -> rows: how many */
	REQUEST_LIST,	 /* -> rows: how many CopyInfo are in the buffer */
	REQUEST_STATUS,	 /* -> status */
	REQUEST_KIND_COUNT
} RequestKind;

typedef struct Request
{
	uint32_t kind; /* RequestKind */
	uint32_t half;
	uint64_t handle;
	int64_t rows;
	int64_t reserved_rows;
	double milliseconds;
	Label label;
	char name[NAME_BYTES];
	uint32_t column_count;
	uint32_t argument_count;
	ColumnInfo columns[MAX_COLUMNS];
	Argument arguments[MAX_ARGUMENTS];
} Request;

typedef struct EngineStatus
{
	char name[96];
	int64_t pid;
	int64_t memory_used;
	int64_t memory_limit;
	int64_t builds;
	int64_t hits;
	int64_t evictions;
} EngineStatus;

typedef struct Reply
{
	Failure failure;
	Failure warning;
	uint64_t handle; /* 0 for columns that fit one chunk */
	int64_t rows;
	int64_t bytes;
	double milliseconds;	  /* the operator's time */
	double copy_milliseconds; /* of this chunk, out of the device */
	uint64_t column_count;
	ColumnInfo columns[MAX_COLUMNS];
	EngineStatus status;
} Reply;

/* A resident copy, or a relation that is being read. */
typedef struct CopyInfo
{
	Label label;
	int64_t resident;
	int64_t rows;
	int64_t expected_rows;
	int64_t bytes;
	int64_t hits;
	int64_t unix_microseconds;
	double build_milliseconds;
} CopyInfo;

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
	return type == TYPE_INT64 || type == TYPE_FLOAT64 ? 8 : 4;
}

static inline size_t
column_row_bytes(const ColumnInfo *column)
{
	return (size_t) shape_elements(column->shape) * type_bytes(column->type);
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

/* Places columns in `bytes` of the buffer from `start`, and returns how many rows fit there. */
static inline int64_t
lay_out_chunk(const ColumnInfo *columns, size_t count, size_t start, size_t bytes,
			  Placement *placements)
{
	size_t row_bytes = 1;

	for (size_t i = 0; i < count; i++)
		row_bytes += column_has_values(&columns[i]) ? column_row_bytes(&columns[i]) + 1 : 0;

	size_t rows = (bytes - (size_t) 16 * MAX_COLUMNS) / row_bytes;

	for (size_t i = 0; i < count; i++)
	{
		size_t stored = column_has_values(&columns[i]) ? rows : 0;

		placements[i].values = (uint32_t) start;
		placements[i].nulls = (uint32_t) (start + stored * column_row_bytes(&columns[i]));
		start = (placements[i].nulls + stored + 15) & ~(size_t) 15;
	}
	return (int64_t) rows;
}

#endif
