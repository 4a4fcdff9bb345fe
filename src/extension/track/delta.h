/*
 * From writes to a source's tables, to the rows that the source itself loses and gains.
 *
 * Equal rows of a table cancel first, so a row that came and went never meets a view's expressions.
 * The rest go through the table's scans, and cancel again, so an update that changes no output
 * leaves nothing. If the source joins, its scans only pick the columns that it uses, and the rows
 * go on to joins/difference.h. The caller must catch any error and then read the relation afresh,
 * so that only the errors that SQL would raise reach the user.
 */
#ifndef GPUGRAPH_DELTA_H
#define GPUGRAPH_DELTA_H

#include "columns/bag.h"
#include "columns/rows.h"
#include "source/source.h"

typedef struct Delta Delta;

/* The source must have scans or a JoinShape. The delta lives in the current memory context. */
extern Delta *delta_begin(const Source *source, int64 most_rows);

/*
 * Adds rows of one table, in the form that row_log.h describes. `columns` is moved past their
 * header, and may be `rows`. Returns why they cannot be merged, or NULL.
 */
extern const char *delta_add(Delta *delta, Oid relid, bool is_undone, Unread *columns,
							 Unread *rows);

/*
 * Adds to `rows` those that the source loses and gains, packed as the format's types. The active
 * snapshot must see the tables just as the writes leave them. Returns why the source should be read
 * instead, or NULL.
 */
extern const char *delta_finish(Delta *delta, ParamListInfo values, const RowFormat *format,
								Bag *rows);

/* Sends the rows with this sign, and returns how many. */
extern int64 write_bag(const Bag *bag, int sign, RowWriter *writer);

#endif
