/*
 * A call of an operator, as both the extension and the operators see it: a name, named arguments,
 * and what may go wrong. protocol.h carries it between the two.
 */
#ifndef GPUGRAPH_OPERATION_H
#define GPUGRAPH_OPERATION_H

#include "chunks.h"

#define MAX_ARGUMENTS 1600
#define NAME_BYTES 32

typedef struct Failure
{
	char sqlstate[8]; /* empty on success */
	char message[304];
	char hint[200];
} Failure;

/*
 * The SQLSTATE of a call that needed an input's pending changes merged, and could not have that.
 * It has changed nothing, and may be made again with a copy that was read afresh.
 */
#define SQLSTATE_NOT_MERGED "53G01"

/* The most changed rows that may come with a merge itself, and so may be left pending. */
#define MAX_CHANGED_ROWS 1024

typedef enum ArgumentKind
{
	ARGUMENT_NULL,
	ARGUMENT_INTEGER,
	ARGUMENT_NUMBER,
	ARGUMENT_CHOICE,
	ARGUMENT_OBJECT, /* by handle: a built input, or an upload */
	ARGUMENT_COLUMN, /* in the buffer */
	/*
	 * A built input, by a label that lies in the buffer at `placement.values`. After the label, at
	 * `placement.words`, a shared copy has a condition of `column.rows` words. See protocol.h.
	 */
	ARGUMENT_COPY,
	ARGUMENT_KIND_COUNT
} ArgumentKind;

/* Arguments have names and no positions. Those that share a name form a list, in their order. */
typedef struct Argument
{
	char name[24];
	Scalar value;
	char choice[16];
	ColumnInfo column;
	Placement placement;
	uint32_t kind; /* ArgumentKind */
} Argument;

/* What a call asks for, apart from its arguments. The masks have a bit for each column. */
typedef struct Operation
{
	char name[NAME_BYTES];
	uint32_t key_type; /* ColumnType; for uuid and text, the operator sees integer codes */
	/* The result's columns that hold keys. For a build or a merge, those of its rows. */
	uint32_t key_columns;
	uint32_t unused_columns; /* of the result: these need be neither computed nor sent */
	uint32_t argument_count;
} Operation;

#endif
