// Drawing edges at random for the nodes of one hop.
#pragma once

#include "forms/matrix.h"

namespace gpugraph {

// Weights scaled to whole numbers of units, so that their prefix sums are exact. A weighted draw
// picks one of a node's units evenly. A node's mean weight is at least 2^28 units, whatever its
// size.
struct SamplingWeights {
  Array<int64_t> units_before;  // for each entry of the adjacency, and then the total
  Array<int64_t> drawable;      // how many of each node's weights are positive
  // For each node, 1 if it draws one by one (see draws.cu). Empty if no node does.
  Array<uint8_t> draws_one_by_one;
  Array<double> weights;  // by edge
};

struct Draws {
  Segments segments;      // one for each of the nodes
  Array<Offset> entries;  // of the adjacency, in no order within a segment
};

// What a node draws depends on these and the fan-out, and not on which other nodes draw.
struct DrawRules {
  const Adjacency &adjacency;
  const SamplingWeights *sampling;  // null: all edges are alike
  bool replace;
  uint64_t seed;
};

// Null for a graph without weights. Throws 22004 or 22023 if any edge's weight is unusable.
const SamplingWeights *sampling_weights(const Graph &graph, Direction direction);

// A negative fan-out takes each drawable edge once. `nodes` may hold no_node. Waits for the device.
Draws draw_edges(const DrawRules &rules, const Array<Node> &nodes, int64_t fanout);

}  // namespace gpugraph
