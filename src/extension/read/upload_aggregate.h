/* The aggregate gpugraph.upload, by which each worker of a plan sends its rows to the engine. */
#ifndef GPUGRAPH_UPLOAD_AGGREGATE_H
#define GPUGRAPH_UPLOAD_AGGREGATE_H

#include "columns/rows.h"

/*
 * The aggregate's first argument. The second is the upload's handle, and the row's values follow.
 */
extern int64 upload_options(const RowFormat *format);

#endif
