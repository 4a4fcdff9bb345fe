/*
 * From a row of SQL values to the engine's columns. Every way of reading a relation ends here, so
 * all apply the same rules to keys and features.
 */
#ifndef GPUGRAPH_ROWS_H
#define GPUGRAPH_ROWS_H

#include "client/upload.h"

/* Stands in a select list for an optional column that the relation lacks. */
#define ABSENT_COLUMN_TYPE BOOLOID

/* The types of a row, and its upload. The struct has no pointers, so workers can share it. */
typedef struct RowFormat
{
	Upload upload;
	Oid types[MAX_COLUMNS]; /* of the values, one for each of the upload's columns */
	/*
	 * How many of the last columns hold attributes. A wide one has its value in the first of two.
	 */
	int attribute_columns;
	bool has_properties; /* text after the first two columns is a pattern's property, and no key */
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

/* Likewise adds the one or two columns of an attribute. Only attributes may follow. */
extern bool format_add_attribute(RowFormat *format, Oid type);

/* The columns that come before the attributes. */
static inline int
own_columns(const RowFormat *format)
{
	return format->upload.column_count - format->attribute_columns;
}

extern void rows_begin(RowWriter *rows, Lease *lease, const RowFormat *format);
/*
 * Returns false if it skips the row, as it does features with a NULL node or array. Detoasts into
 * the current memory context.
 */
extern bool rows_write(RowWriter *rows, const Datum *values, const bool *nulls);
extern void rows_finish(RowWriter *rows);

/* Sets a wide attribute in one row of the half that is filling. */
extern void write_wide_attribute(Writer *writer, int column, int64 row, Oid type, Datum value);

#endif
