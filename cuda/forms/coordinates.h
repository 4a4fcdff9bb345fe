// The coordinates of a sparse tensor, in lexicographic order. They are never flattened into one
// number, so any bigint is legal in any position.
#pragma once

#include <string>

#include "forms/alignment.h"
#include "primitives/sort.h"

namespace gpugraph {

struct Coordinates {
  Array<Key> keys;  // `rank` for each point
  int64_t rank = 1;

  HOST_DEVICE int64_t size() const { return keys.size() / rank; }
  DEVICE Key at(int64_t point, int64_t axis) const { return keys[point * rank + axis]; }

  // Negative, zero or positive, as this point comes before, at or after the other.
  DEVICE int compare(int64_t point, const Coordinates &other, int64_t other_point) const {
    for (int64_t axis = 0; axis < rank; axis++) {
      Key own = at(point, axis), theirs = other.at(other_point, axis);
      if (own != theirs) return own < theirs ? -1 : 1;
    }
    return 0;
  }

  // "(1, 2)", for messages. A long one is cut short.
  std::string describe(int64_t point) const;
};

// Entries grouped by their coordinates.
struct Grouping {
  Coordinates points;  // distinct, and ascending
  Order order;         // the entries, by point
  Selection starts;    // where in `order` each point's entries begin
};

Grouping group_entries(const Coordinates &entries);

// For each point of `own`, its place among the sorted points of `other`.
Array<SortedPlace> place_points(const Coordinates &own, const Coordinates &other);

}  // namespace gpugraph
