// A query's WHERE, ORDER BY and LIMIT, for rows that a small call has written into the buffer.
#pragma once

#include "dispatch/operator.h"

namespace gpugraph {

// As apply_pushdown in dispatch/call.h. `sent` is the buffer as it was, with the arguments.
void apply_pushdown_in_buffer(const Arguments &arguments, const char *sent,
                              std::vector<ColumnInfo> &columns, const Placement *placements,
                              char *buffer);

}  // namespace gpugraph
