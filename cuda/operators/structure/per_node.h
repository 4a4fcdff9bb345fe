// The algorithms that give a value for each node, for use by other operators. Each result is in the
// order of the nodes, and a group is named by its smallest node.
#pragma once

#include "graph/graph.h"

namespace gpugraph {

// With the defaults of the SQL function.
Array<double> pagerank(const Graph &graph);

struct Triangles {
  Array<int64_t> counts;
  Array<double> clustering;
};
Triangles triangles(const Graph &graph);

Array<Node> components(const Graph &graph);
Array<Node> strong_components(const Graph &graph);
Array<int32_t> core_numbers(const Graph &graph);

// The longest path that ends at each node, or no_level on or after a cycle. `waiting` has the
// in-degrees, and is used up.
constexpr int32_t no_level = -1;
Array<int32_t> topological_levels(const Csr &csr, const Array<int64_t> &waiting);

// The defaults are those of the SQL function.
struct CommunitySettings {
  double resolution = 1;
  bool weighted = false;
  uint64_t seed = 0;
};
Array<Node> communities(const Graph &graph, CommunitySettings settings = {});

}  // namespace gpugraph
