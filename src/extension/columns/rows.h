/*
 * From a row of SQL values to the engine's columns. Every way of reading a relation ends here, so
 * all apply the same rules to keys and features.
 */
#ifndef GPUGRAPH_ROWS_H
#define GPUGRAPH_ROWS_H

#include "client/upload.h"

/* Stands in a select list for an optional column that the relation lacks. */
#define ABSENT_COLUMN_TYPE BOOLOID

/* The types of a row and the upload that it goes to. It has no pointers, so workers can share it.
 */
typedef struct RowFormat
{
	Upload upload;
	Oid types[MAX_COLUMNS]; /* of the values, one for each of the upload's columns */
} RowFormat;

typedef struct RowWriter
{
	RowFormat format;
	int array_column; /* the column that holds arrays, or -1 */
	bool has_begun; /* the first row gives an array column its shape, so the writer waits for it */
	Writer writer;
} RowWriter;

/*
 * Adds a column for values of this type, or returns false if there is no such column. With
 * `is_integer`, floating-point values must be whole, and are sent as integers.
 */
extern bool format_add_column(RowFormat *format, Oid type, bool is_integer);

extern void rows_begin(RowWriter *rows, Lease *lease, const RowFormat *format);
/*
 * Returns false if it skips the row, as it does features with a NULL node or array. Detoasts into
 * the current memory context.
 */
extern bool rows_write(RowWriter *rows, const Datum *values, const bool *nulls);
extern void rows_finish(RowWriter *rows);

#endif
