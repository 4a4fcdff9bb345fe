/* The fastest way to read: parallel workers scan heap pages straight into the engine's buffers. */
#ifndef GPUGRAPH_PAGE_WORKERS_H
#define GPUGRAPH_PAGE_WORKERS_H

#include "columns/rows.h"
#include "nodes/params.h"
#include "nodes/pg_list.h"

/* Reads each TableScan under the active snapshot. Returns the number of workers that helped. */
extern int read_with_page_workers(List *scans, ParamListInfo values, Lease *lease,
								  const RowFormat *format);

#endif
