// Cutting a long job into batches of bounded cost.
#pragma once

#include "primitives/for_each.h"
#include "primitives/search.h"

namespace gpugraph {

// Where the batch that starts with item `first` ends. `costs` are offsets, as offsets_from_sizes
// gives. An item that alone is over the budget makes a batch. Waits for the device.
inline int64_t end_of_batch(const Array<Offset> &costs, int64_t first, int64_t budget) {
  auto search = [=] DEVICE(int64_t) {
    return partition_point(first + 1, costs.size() - 1,
                           [&](int64_t i) { return costs[i + 1] - costs[first] <= budget; });
  };
  return tabulate<int64_t>(1, search).read(0);
}

}  // namespace gpugraph
