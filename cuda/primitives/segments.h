// Work split by item rather than by segment, so that a hub costs no more than its edges.
#pragma once

#include "primitives/scan.h"
#include "primitives/search.h"

namespace gpugraph {

// Consecutive ranges of items, with an index that finds any item's range in a step or two.
// Run any primitive over `total` items, and ask owner(i) inside it.
struct Segments {
  static constexpr int64_t tile = 64;

  Array<Offset> offsets;
  Array<int64_t> tile_owners;
  int64_t total = 0;

  HOST_DEVICE int64_t count() const { return offsets.size() - 1; }
  DEVICE int64_t owner(int64_t i) const {
    INVARIANT(i >= 0 && i < total);
    return partition_point(tile_owners[i / tile], tile_owners[i / tile + 1],
                           [&](int64_t segment) { return offsets[segment + 1] <= i; });
  }
};

inline Segments segments_from_offsets(const Array<Offset> &offsets, int64_t total) {
  int64_t count = offsets.size() - 1;
  verify_each(count, [=] DEVICE(int64_t i) { INVARIANT(offsets[i] <= offsets[i + 1]); });
  Array<int64_t> tile_owners =
      tabulate<int64_t>(divide_up(total, Segments::tile) + 1, [=] DEVICE(int64_t tile) {
        int64_t item = lesser(tile * Segments::tile, total - 1);
        return partition_point(0, count, [&](int64_t i) { return offsets[i + 1] <= item; });
      });
  return {offsets, tile_owners, total};
}

// Waits for the device.
template <class Size>
Segments segments_from_sizes(int64_t count, Size size_of) {
  Array<Offset> offsets = offsets_from_sizes(count, size_of);
  return segments_from_offsets(offsets, offsets.read(count));
}

// count + 1 offsets for `total` items that are sorted by segment_of(i).
template <class SegmentOf>
Array<Offset> offsets_from_sorted(int64_t count, int64_t total, SegmentOf segment_of) {
  verify_each(total - 1, [=] DEVICE(int64_t i) { INVARIANT(segment_of(i) <= segment_of(i + 1)); });
  return tabulate<Offset>(count + 1, [=] DEVICE(int64_t segment) {
    return partition_point(
        0, total, [&](int64_t i) { return static_cast<int64_t>(segment_of(i)) < segment; });
  });
}

// For cutting a long job into batches of bounded cost.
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
