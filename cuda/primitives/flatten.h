// Pointing the nodes of a forest at their roots. A root is its own parent.
#pragma once

#include "primitives/for_each.h"

namespace gpugraph {

// Points each node_of(i) at its root. Roots do not change meanwhile, and any value that a racing
// read sees is an ancestor.
template <class NodeOf>
void flatten(const Array<Node> &parents, int64_t count, NodeOf node_of) {
  // A pass of this many steps from every node divides the trees' depth by as much.
  constexpr int steps_per_pass = 32;
  auto is_still_deep = [=] DEVICE(int64_t i) {
    Node node = node_of(i), parent = cached_load(parents[node]), reached = parent;
    int steps = 0;
    for (; steps < steps_per_pass; steps++) {
      Node above = cached_load(parents[reached]);
      if (above == reached) break;
      reached = above;
    }
    if (reached != parent) atomic_store(parents[node], reached);
    return steps == steps_per_pass;
  };
  while (find_first(count, is_still_deep) >= 0) {
  }
}

inline void flatten_all(const Array<Node> &parents) {
  flatten(parents, parents.size(), [=] DEVICE(int64_t node) { return static_cast<Node>(node); });
}

}  // namespace gpugraph
