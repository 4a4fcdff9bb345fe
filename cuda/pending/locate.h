// Finding changed rows in their base: their keys, and the base's rows that are equal to them.
#pragma once

#include "pending/overlay.h"

namespace gpugraph {

struct LocatedEnd {
  Node position;  // no_node for NULL, or for a key that the base lacks
  Node rank;      // of a key that the base lacks, as in NewKey
  // The ends of the base's rows that have this key, or -1 if they were not counted. They are
  // counted if any of the changed rows is removed, since only then can a node go.
  int64_t mentions;
};

struct LocatedRow {
  LocatedEnd ends[2];
  int64_t equal_rows;
  // The first equal edge. In a stored map, the position that has the row's `idx`, or -1.
  Offset first;
};

// Whether rows of this shape can be pending on that input.
bool can_locate(const Input &base, const RowShape &shape);

// One for each row of the journal. Waits for the device.
std::vector<LocatedRow> locate(const Input &base, const Journal &rows);

}  // namespace gpugraph
