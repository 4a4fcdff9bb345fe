/*
 * A plan that only scans, filters, projects and appends, as one scan for each table.
 *
 * Each row of such a plan comes from one row of one table. So its pages can be read directly, and a
 * write can be turned into the rows that it adds and removes.
 */
#ifndef GPUGRAPH_TABLE_SCANS_H
#define GPUGRAPH_TABLE_SCANS_H

#include "nodes/execnodes.h"
#include "nodes/plannodes.h"

/* The expressions' variables are the table's columns, as relation 1. */
typedef struct TableScan
{
	Oid relid;
	List *conditions; /* in the order that they must be tried: policies and barriers first */
	List *outputs;
} TableScan;

/* NIL unless the plan is of that kind, over heap tables, and safe to run in parallel workers. */
extern List *table_scans_of(const PlannedStmt *plan);

/* The scan with its outer values folded in as constants. `values` is NULL if it has none. */
extern TableScan bind_table_scan(const TableScan *scan, ParamListInfo values);

/* A copy of a bound scan that looks each row up in its lists, and does not search them. */
extern TableScan with_hashed_lists(TableScan scan);

extern char *table_scan_to_string(const TableScan *scan);
extern TableScan table_scan_from_string(const char *text);

/* A scan's expressions, ready to run on the row in `context->ecxt_scantuple`. */
typedef struct RowFilter
{
	ExprContext *context;
	ExprState *conditions;
	ProjectionInfo *outputs;
} RowFilter;

/* The scan comes from bind_table_scan. The filter lives in the current memory context. */
extern RowFilter make_row_filter(const TableScan *scan, TupleTableSlot *row);

#endif
