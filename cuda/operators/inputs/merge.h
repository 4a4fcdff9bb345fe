// The checks that the merges of all kinds of input share.
#pragma once

#include "dispatch/operator.h"

namespace gpugraph {

// The argument `removed`, which must be within the argument `rows`.
int64_t removed_rows(const Arguments &arguments);

// Throws 2202E unless the changed values have the type and shape of the old ones.
void require_same_shape(const ColumnInfo &old, const ColumnInfo &changed);

}  // namespace gpugraph
