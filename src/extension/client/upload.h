/* Sending rows to an engine: one half of the buffer fills while the engine copies the other. */
#ifndef GPUGRAPH_UPLOAD_H
#define GPUGRAPH_UPLOAD_H

#include "client/channel.h"

/* All that a process needs in order to add rows. It holds no pointer, so workers can share it. */
typedef struct Upload
{
	Device device;
	uint64 handle;
	int column_count;
	ColumnInfo columns[MAX_COLUMNS];
} Upload;

typedef struct Writer
{
	Lease *lease;
	Request request;
	bool awaits_reply;
	int64 capacity;
	int64 rows; /* in the half that is filling */
	char *values[MAX_COLUMNS];
	char *nulls[MAX_COLUMNS];
	char *words[MAX_COLUMNS];
	bool text_is_full; /* the longest key might no longer fit */
} Writer;

/* Fills in the upload's device and handle. The pin is in the current memory context. */
extern Pin *upload_open(Upload *upload, Lease *lease, const Label *label, int64 expected_rows,
						int64 reserved_rows);

/* The rows that the upload has so far, from all of its writers. */
extern int64 upload_row_count(const Upload *upload, Lease *lease);

/* Writes a text key as padded words, and returns how many. Raises 54000 if it is too long. */
extern uint32 pack_text_key(char *words, const char *bytes, size_t length);

extern void writer_begin(Writer *writer, Lease *lease, const Upload *upload);
extern void writer_set_null(Writer *writer, int column);
extern void writer_set_text(Writer *writer, int column, const char *bytes, size_t length);
extern void writer_flush(Writer *writer);
extern void writer_finish(Writer *writer);

/*
 * In place of writer_finish, for scalars that are too few to fill a chunk: describes them as an
 * argument for each column, for a call that is made at once. Such rows need no open upload.
 */
#define ROWS_WITHIN_A_CHUNK 8192
#define BYTES_WITHIN_A_CHUNK (128 << 10)
extern void writer_as_arguments(const Writer *writer, const char *name, Argument *arguments);

/* Sets a column of 8-byte scalars in the current row. */
static inline void
writer_set(Writer *writer, int column, Scalar value)
{
	((Scalar *) writer->values[column])[writer->rows] = value;
}

static inline void
writer_end_row(Writer *writer)
{
	if (++writer->rows == writer->capacity || writer->text_is_full)
		writer_flush(writer);
}

#endif
