// Properties that many structures share, for a checked build to verify where each is built or
// merged. In any other build these functions do nothing. None allocates, or waits for the device.
#pragma once

#include "primitives/for_each.h"
#include "primitives/search.h"

namespace gpugraph {

enum class Repeats { allowed, forbidden };

template <class T>
void verify_ascending(const Array<T> &items) {
  verify_each(items.size() - 1, [=] DEVICE(int64_t i) { INVARIANT(items[i] < items[i + 1]); });
}

// The offsets start at 0, never fall, and end at `total`.
inline void verify_offsets(const Array<Offset> &offsets, int64_t total) {
  INVARIANT(!offsets.empty());
  verify_each(offsets.size(), [=] DEVICE(int64_t i) {
    INVARIANT(i > 0 || offsets[i] == 0);
    INVARIANT(i == 0 || offsets[i - 1] <= offsets[i]);
    INVARIANT(i + 1 < offsets.size() || offsets[i] == total);
  });
}

// The offsets cut `nodes` into lists. Each list ascends, and names only nodes below `node_count`.
inline void verify_lists(const Array<Offset> &offsets, const Array<Node> &nodes, int64_t node_count,
                         Repeats repeats) {
  verify_offsets(offsets, nodes.size());
  verify_each(nodes.size(), [=] DEVICE(int64_t i) {
    INVARIANT(nodes[i] >= 0 && nodes[i] < node_count);
    if (i == 0 || nodes[i - 1] < nodes[i] + (repeats == Repeats::allowed)) return;
    const bool starts_a_list = find_sorted(offsets, 0, offsets.size(), i) >= 0;
    INVARIANT(starts_a_list);
  });
}

// The low `bits` of the numbers never fall.
inline void verify_sorted(const Array<uint64_t> &numbers, int bits) {
  verify_each(numbers.size() - 1, [=] DEVICE(int64_t i) {
    INVARIANT(bits == 0 || numbers[i] << (64 - bits) <= numbers[i + 1] << (64 - bits));
  });
}

}  // namespace gpugraph
