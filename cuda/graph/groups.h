// Groups of nodes, given as each node's group.
#pragma once

#include "primitives/for_each.h"

namespace gpugraph {

// Renames each group, a number below `group_count`, to its smallest member.
inline Array<Node> named_by_smallest(const Array<Node> &groups, int64_t group_count) {
  Array<Node> smallest = filled<Node>(group_count, INT32_MAX);
  for_each(groups.size(),
           [=] DEVICE(int64_t node) { lower_to(smallest[groups[node]], static_cast<Node>(node)); });
  return gather(smallest, groups);
}

}  // namespace gpugraph
