// The node and edge types of a mini-batch, as the extension describes them in its arguments.
#pragma once

#include "dispatch/operator.h"
#include "graph/graph.h"
#include "graph/times.h"

namespace gpugraph {

// Names are escaped for JSON. Any of a node type's inputs may be null.
struct NodeType {
  std::string name;
  ColumnType key_type;
  const Features *features;
  const Input *keys;
  NodeTimes times;
};

struct EdgeType {
  std::string name;
  const Graph *graph;
  size_t src;
  size_t dst;
  bool is_reversed;    // the graph's edges go from `dst` to `src`
  int64_t time_scale;  // 0 if it is not timed
  bool holds_labels;   // the supervision edges, or their reverses, must be kept out of it
  std::vector<int64_t> fanouts;

  // In which its `dst` nodes find their edges in the graph.
  Direction direction() const { return is_reversed ? Direction::out : Direction::in; }
};

struct BatchTypes {
  std::vector<NodeType> nodes;
  std::vector<EdgeType> edges;
  size_t hops = 0;
  Clock clock{};

  explicit BatchTypes(const Arguments &arguments);

  KeyIndex src_keys(const EdgeType &edge) const {
    return key_index(*edge.graph, nodes[edge.src].key_type);
  }
  KeyIndex dst_keys(const EdgeType &edge) const {
    return key_index(*edge.graph, nodes[edge.dst].key_type);
  }
};

}  // namespace gpugraph
