// Spanning forests, for spanning_forest and for the operators that build on one.
#pragma once

#include "graph/graph.h"

namespace gpugraph {

// An edge, without its direction.
struct alignas(16) Link {
  Node a;
  Node b;
  Offset edge;
};

struct Forest {
  Array<Node> roots;         // for each node, one node of its tree, which is the same for all
  Array<uint8_t> has_edges;  // 1 for each edge that is in the forest
};

// The graph's edges in their order, less the self-loops.
Array<Link> links_of(const Csr &csr);

// The links ascend by `edge`, which is below edge_count, and none is a self-loop. The forest is the
// one with the least `weights`, which are by edge and may be empty. Ties go to the lower edge.
Forest minimum_forest(int64_t node_count, int64_t edge_count, Array<Link> links,
                      const Array<double> &weights);

// The columns `src` and `dst` of some of the graph's edges.
std::vector<Column> ends_of(const Graph &graph, const Array<Offset> &edges);

}  // namespace gpugraph
