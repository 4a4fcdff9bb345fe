// Breadth-first searches side by side, in memory that is used again and again. Each has a layer of
// its own, and a state is a node in a layer: node << layer_bits | layer.
#pragma once

#include "graph/graph.h"
#include "primitives/frontier_state.h"

namespace gpugraph {

class LayeredSearch {
 public:
  static constexpr int32_t unreached = -1;

  // The states must fit in a Node.
  LayeredSearch(int64_t node_count, int layer_bits);

  // Forgets the last run, and searches from these distinct states. Returns the states reached, by
  // level. The time follows their edges. `reverse` is the transpose of `csr`. Waits for the device.
  Array<Node> run(const Csr &csr, const Csr &reverse, const Array<Node> &starts);

  // Of each state.
  const Array<int32_t> &levels() const { return levels_; }

 private:
  int layer_bits_;
  Array<int32_t> levels_;
  Array<Node> reached_;
  int64_t reached_count_ = 0;
  Frontier frontier_;
};

// The state at the other end of an edge from `state` to `target`.
DEVICE inline Node in_layer_of(Node state, Node target, int layer_bits) {
  return target << layer_bits | (state & ((1 << layer_bits) - 1));
}

}  // namespace gpugraph
