/* From the visible tuples of a heap page to rows for the engine. */
#ifndef GPUGRAPH_PAGE_READER_H
#define GPUGRAPH_PAGE_READER_H

#include "columns/rows.h"
#include "source/table_scans.h"
#include "storage/bufpage.h"

typedef struct PageReader PageReader;

/* The scan has no parameters. The reader lives in the current memory context. */
extern PageReader *page_reader_begin(Relation table, const TableScan *scan, RowWriter *rows);
/* The page must be pinned. */
extern void page_reader_read(PageReader *reader, Page page, const OffsetNumber *visible, int count);
extern void page_reader_end(PageReader *reader);

#endif
