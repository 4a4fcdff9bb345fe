// Features as the rows of a matrix in a chosen type.
#pragma once

#include "graph/features.h"
#include "runtime/enums.h"

namespace gpugraph {

struct FeatureMatrix {
  Array<uint8_t> bytes;
  int64_t row_bytes;
};

// A NULL element becomes 0. Throws 22003 if a feature does not fit.
FeatureMatrix feature_matrix(const Features &features, Dtype dtype);

}  // namespace gpugraph
