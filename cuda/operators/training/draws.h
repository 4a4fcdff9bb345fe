// Drawing edges at random for the nodes of one hop.
#pragma once

#include "forms/matrix.h"

namespace gpugraph {

// Weights as whole numbers of tickets, so that their prefix sums are exact. A node's mean weight is
// worth at least 2^28 tickets, whatever its size.
struct Lottery {
  Array<int64_t> tickets_before;  // each entry of the adjacency, and the end
  Array<int64_t> drawable;        // how many of each node's weights are positive
  Array<double> weights;          // by edge
};

struct Draws {
  Segments segments;      // one for each of the nodes
  Array<Offset> entries;  // of the adjacency, in no order within a segment
};

// What a node draws depends on these and the fan-out, and not on which other nodes draw.
struct DrawRules {
  const Adjacency &adjacency;
  const Lottery *lottery;  // null: all edges are alike
  bool replace;
  uint64_t seed;
};

// Null for a graph without weights. Throws 22004 or 22023 if any edge's weight is unusable.
const Lottery *lottery(const Graph &graph, Direction direction);

// A negative fan-out takes each drawable edge once. `nodes` may hold no_node. Waits for the device.
Draws draw_edges(const DrawRules &rules, const Array<Node> &nodes, int64_t fanout);

}  // namespace gpugraph
