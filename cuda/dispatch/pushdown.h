// The part of a query's WHERE, ORDER BY and LIMIT that the engine applies to an operator's result.
//
// It comes as further arguments of the call. Columns are numbered from 0.
//   for each condition:  where_column, where_accepts (see comparisons.h), where_values
//   for each sort key:   order_column, order_descending, order_nulls_first
//   with any sort key, or alone:  limit_rows
#pragma once

#include "dispatch/operator.h"

namespace gpugraph {

// Leaves the rows that the query keeps. Rows that its order does not tell apart keep theirs.
void apply_pushdown(const Arguments &arguments, Table &table);

}  // namespace gpugraph
