/* The fast way in: heap pages, read by parallel workers straight into the engine's buffers. */
#ifndef GPUGRAPH_READ_PAGES_H
#define GPUGRAPH_READ_PAGES_H

#include "columns/rows.h"
#include "nodes/params.h"
#include "nodes/pg_list.h"

/* Reads each TableScan under the active snapshot. Returns the number of workers that helped. */
extern int read_pages(List *scans, ParamListInfo values, Lease *lease, const RowFormat *format);

#endif
