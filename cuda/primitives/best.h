// Keeping the highest-scoring few of each row.
#pragma once

#include "primitives/select.h"
#include "primitives/sort.h"

namespace gpugraph {

struct alignas(16) Scored {
  Node row;
  Node node;
  double score;
};

// At most `top` of each row, by row, falling score and node. The items may come in any order, but
// no pair of a row and a node twice. `packing` holds such a pair. Waits for the device.
inline Array<Scored> best_of_rows(const Array<Scored> &items, PairPacking packing, int64_t top) {
  Order order = identity_order(items.size());
  sort_order_by(order, packing.low_bits, [=] DEVICE(uint32_t i) { return items[i].node; });
  sort_order_by(order, 64, [=] DEVICE(uint32_t i) { return ~sortable(items[i].score); });
  sort_order_by(order, packing.high_bits, [=] DEVICE(uint32_t i) { return items[i].row; });
  const Selection best = select(order.size(), [=] DEVICE(int64_t i) {
    return i < top || items[order[i - top]].row != items[order[i]].row;
  });
  return collect<Scored>(best, [=] DEVICE(int64_t i) { return items[order[i]]; });
}

}  // namespace gpugraph
