// The node and edge types of a mini-batch, as the extension describes them in its arguments.
#pragma once

#include "dispatch/operator.h"
#include "graph/graph.h"
#include "graph/times.h"

namespace gpugraph {

// Which elements of a features row are not plain numbers, by their ascending positions in the row.
struct ElementRoles {
  Array<int64_t> categories;
  Array<int64_t> ages;
  int64_t last = -1;  // the highest of those positions
  bool wants_missing = false;
};

// Names are escaped for JSON. Any of a node type's inputs may be null.
struct NodeType {
  std::string name;
  ColumnType key_type;
  const Features *features;
  const Input *keys;
  NodeTimes times;
  NodeTimes feature_times;  // of the rows of `features`, where those differ from the nodes'
  bool inherits_time;
  ElementRoles roles;
};

// What a relation's column `id` holds. The extension sends these numbers.
enum class EdgeIds : uint8_t { absent, integers, other };

// Whether each of a graph's edges is a column in the row of its source, and if so what a NULL in
// that column stands for: no row, or a row that cannot be found. The extension sends these numbers.
enum class ForeignKey : uint8_t { none, null_is_nothing, null_is_unknown };

// The ids of a relation's edges, where they are keys that a Graph cannot hold. Two more graphs lead
// from each id to the ends of its edge. Both are null unless the batch returns such ids.
struct EdgeKeys {
  const Graph *to_sources;  // with the edges' times, if the relation has any
  const Graph *to_targets;
  ColumnType type;
};

struct EdgeType {
  std::string name;
  const Graph *graph;  // null only for BatchTypes::outside_link
  int64_t relation;    // its OID; types that read other columns of one relation have other graphs
  size_t src;
  size_t dst;
  bool is_reversed;    // the graph's edges go from `dst` to `src`
  int64_t time_scale;  // 0 if it is not timed
  bool holds_labels;   // the supervision edges, or their reverses, must be kept out of it
  ForeignKey foreign_key;
  EdgeIds ids;
  EdgeKeys keys;
  std::vector<int64_t> fanouts;
  bool is_weighted;
  int64_t feature_width;        // 0 without features; otherwise the graph is an EdgeColumns
  std::string weight_column{};  // as SQL writes it, for a message

  // The direction in which a `dst` node finds its edges in the graph.
  Direction direction() const { return is_reversed ? Direction::out : Direction::in; }
  // The node types of the graph's own sources and targets.
  size_t stored_src() const { return is_reversed ? dst : src; }
  size_t stored_dst() const { return is_reversed ? src : dst; }
};

struct BatchTypes {
  std::vector<NodeType> nodes;
  std::vector<EdgeType> edges;
  EdgeType outside_link{};  // the type of a link batch's inputs, if the graph lacks it
  size_t hops = 0;
  Clock clock{};

  explicit BatchTypes(const Arguments &arguments);

  // The type of a link batch's inputs.
  const EdgeType &link_type(const Arguments &arguments) const {
    const int64_t number = arguments.integer("input_type");
    return number < 0 ? outside_link : edges[number];
  }

  KeyIndex src_keys(const EdgeType &edge) const {
    return key_index(*edge.graph, nodes[edge.src].key_type);
  }
  KeyIndex dst_keys(const EdgeType &edge) const {
    return key_index(*edge.graph, nodes[edge.dst].key_type);
  }
};

// The times of a node type that inherits them: for each node, the latest among the rows that its
// foreign keys lead to, directly or through other such types. A node that refers to no timed row
// has always existed, and one that refers to an unknown row or to one without a time has none.
NodeTimes inherited_times(const BatchTypes &types, size_t type);

}  // namespace gpugraph
