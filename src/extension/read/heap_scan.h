/* One process's share of the scan of one heap table, turned into rows for the engine. */
#ifndef GPUGRAPH_HEAP_SCAN_H
#define GPUGRAPH_HEAP_SCAN_H

#include "access/relscan.h"
#include "columns/rows.h"
#include "source/table_scans.h"

/*
 * Takes pages from `position`, which all the processes share, until none is left. The scan comes
 * from bind_table_scan. What this allocates stays in the current memory context.
 */
extern void scan_heap_table(const TableScan *scan, ParallelTableScanDesc position, RowWriter *rows);

#endif
