// The candidates of some partial matches, laid end to end so that each can have a thread.
#pragma once

#include "primitives/segments.h"

namespace gpugraph::patterns {

// As Segments, but the candidates may be too many to index, as those of a product of scans are.
struct Spread {
  Segments segments;

  HOST_DEVICE int64_t size() const { return segments.total; }
  DEVICE int64_t first(int64_t owner) const { return segments.offsets[owner]; }
  DEVICE int64_t owner(int64_t i) const {
    return segments.tile_owners.empty()
               ? lower_bound(segments.offsets, 0, segments.offsets.size(), i + 1) - 1
               : segments.owner(i);
  }
};

// `offsets` are as offsets_from_sizes gives them. Waits for the device.
inline Spread spread_over(const Array<Offset> &offsets) {
  // Up to this many, a binary search for each candidate costs less than the launch for an index.
  constexpr int64_t few_owners = on_gpu ? 1 << 14 : 1 << 6;
  const int64_t owners = offsets.size() - 1, total = offsets.read(owners);
  const bool is_indexed = owners > few_owners && total > 0 && total / Segments::tile < 64 * owners;
  return {is_indexed ? segments_from_offsets(offsets, total) : Segments{offsets, {}, total}};
}

}  // namespace gpugraph::patterns
