// Running one operator, with the steps before and after it.
#pragma once

#include "dispatch/operator.h"

namespace gpugraph {

// Turns uuid or text keys into codes, runs the operator, applies the pushdown, and decodes the key
// columns of the result.
Result run_call(const Operation &operation, Arguments arguments);

// Applies part of a query's WHERE, ORDER BY and LIMIT to an operator's result. Rows that the ORDER
// BY does not tell apart stay in the operator's order.
//
// The pushdown comes as further arguments of the call. Columns are numbered from 0.
//   for each condition:           where_column, where_accepts (see comparisons.h), where_values
//   for each ORDER BY term:       order_column, order_descending, order_nulls_first
//   with any such term, or alone: limit_rows
void apply_pushdown(const Arguments &arguments, Table &table);

}  // namespace gpugraph
