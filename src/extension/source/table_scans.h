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

extern char *table_scan_to_string(const TableScan *scan);
extern TableScan table_scan_from_string(const char *text);

/* A scan's expressions, ready to run on the row in `context->ecxt_scantuple`. */
typedef struct RowFilter
{
	ExprContext *context;
	ExprState *conditions;
	ProjectionInfo *outputs;
} RowFilter;

/* All that it allocates is in the current memory context. `values` may be NULL. */
extern RowFilter make_row_filter(const TableScan *scan, ParamListInfo values, TupleTableSlot *row);

#endif
