// Prefix sums, always in 64 bits.
#pragma once

#include "primitives/for_each.h"

namespace gpugraph {

// Replaces each item by the sum of those before it.
void exclusive_scan(const Array<int64_t> &items);

// count + 1 offsets for segments of size_of(i) items; the last is the total.
template <class Size>
Array<Offset> offsets_from_sizes(int64_t count, Size size_of) {
  Array<Offset> offsets = tabulate<Offset>(
      count + 1, [=] DEVICE(int64_t i) { return i < count ? static_cast<Offset>(size_of(i)) : 0; });
  exclusive_scan(offsets);
  return offsets;
}

}  // namespace gpugraph
