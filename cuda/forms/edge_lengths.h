// A graph's edges with their weights as lengths, for weighted searches. Built on first use.
#pragma once

#include "forms/matrix.h"

namespace gpugraph {

struct EdgeLengths {
  Csr csr;                // without the infinite edges
  Array<double> lengths;  // by entry
  double mean_length;
  double least_length;
  // Where all lengths are whole, and small enough to leave spare bits in any path's sum, a search
  // adds this fraction for each edge. Sums stay exact, and among equally long paths the one with
  // the fewest edges is then the shortest. Otherwise it is 0.
  double hop_length;
  int whole_bits;  // with a hop_length: the bits of the longest possible path's length
};

// Throws 22004 for a NULL weight, and 22023 for one that is negative or NaN.
const EdgeLengths &edge_lengths(const Graph &graph, Direction direction);

// For each i, the edge of Graph::out that a path takes from from[i] to to[i] in that direction:
// the cheapest if `weighted`, and then the one with the smallest id. -1 where from[i] is no_node.
// It obeys Graph::test, and waits for the device.
Array<Offset> best_edges(const Graph &graph, Direction direction, bool weighted,
                         const Array<Node> &from, const Array<Node> &to);

// The ids of those edges, with NULL for -1. The graph must have ids.
Nullable<int64_t> ids_of(const Graph &graph, const Array<Offset> &edges);

}  // namespace gpugraph
