/*
 * From writes to a source's tables, to the rows that the source itself loses and gains.
 *
 * Equal rows of a table cancel first, so a row that came and went never meets a view's expressions.
 * The rest go through the table's scans, and cancel again, so an update that changes no output
 * leaves nothing. The caller must catch any error and then read the relation afresh, so that only
 * the errors that SQL would raise reach the user.
 */
#ifndef GPUGRAPH_DELTA_H
#define GPUGRAPH_DELTA_H

#include "columns/rows.h"
#include "source/source.h"
#include "track/bag.h"

typedef struct Delta Delta;

/* The source must have scans. The delta lives in the current memory context. */
extern Delta *delta_begin(const Source *source, int64 most_rows);

/*
 * Adds rows of one table, in the form that row_log.h describes. `columns` is moved past their
 * header, and may be `rows`. Returns why they cannot be merged, or NULL.
 */
extern const char *delta_add(Delta *delta, Oid relid, bool is_undone, Unread *columns,
							 Unread *rows);

/* Returns the rows that the source loses and gains, packed as the format's types. */
extern Bag *delta_finish(Delta *delta, ParamListInfo values, const RowFormat *format);

/* Sends the rows with this sign, and returns how many. */
extern int64 write_bag(const Bag *bag, int sign, RowWriter *writer);

#endif
