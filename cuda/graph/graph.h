// A graph as it stays on the device: a node map and CSR.
#pragma once

#include <functional>

#include "graph/edge_test.h"
#include "keys/key_codes.h"
#include "primitives/segments.h"
#include "primitives/sort.h"

namespace gpugraph {

// For each node, its neighbours in ascending order.
struct Csr {
  Array<Offset> offsets;
  Array<Node> targets;

  HOST_DEVICE int64_t node_count() const { return offsets.size() - 1; }
  HOST_DEVICE int64_t edge_count() const { return targets.size(); }
  // no_node has no edges.
  DEVICE int64_t degree(Node node) const {
    return node == no_node ? 0 : offsets[node + 1] - offsets[node];
  }

  // owner(edge) is the edge's source.
  Segments rows() const { return segments_from_offsets(offsets, edge_count()); }
  Array<Node> sources() const;

  void verify(Repeats repeats) const { verify_lists(offsets, targets, node_count(), repeats); }
};

Csr csr_from_sorted(const Array<uint64_t> &pairs, PairPacking packing, int64_t node_count);

// The edges of some nodes, laid end to end to be worked on by edge.
struct Expansion {
  Segments segments;  // one for each of the nodes
  Array<Offset> first_edges;

  int64_t size() const { return segments.total; }
  DEVICE int64_t owner(int64_t i) const { return segments.owner(i); }
  DEVICE Offset edge(int64_t owner, int64_t i) const {
    return first_edges[owner] + (i - segments.offsets[owner]);
  }
};

// `nodes` may hold no_node. Waits for the device.
Expansion expand(const Csr &csr, const Array<Node> &nodes);

// The form behind Graph::in_degrees().
struct InDegrees {
  Array<int64_t> counts;
};

// How a message names the column of weights, and the key at each end of an edge. An end without a
// function is named as the call's other keys are.
struct EdgeWording {
  using NodeText = std::function<std::string(Node)>;
  std::string weight = "weight";
  NodeText source, target;
};

// Edges are ordered by source, target and attributes (see attributes.h), so nothing here depends on
// the order of the rows. A Node is a storage position, and positions ascend with the keys.
struct Graph : Input {
  Csr out;
  // The attributes, by name. What treats them all alike takes them as one list, from attributes().
  Nullable<double> weights;       // empty: all are 1
  Nullable<int64_t> ids;          // empty: all are NULL
  Nullable<int64_t> times;        // empty unless some call needs them; others ignore them
  std::vector<Attribute> extras;  // only a shared copy has any
  // For each node, the rows that name it and have NULL at their other end. Empty: there are none.
  Array<int64_t> lone_rows;
  // Edges that fail this test are to be taken as absent, although the arrays and the forms have
  // them. All pass, unless the operator has declared that it tests edges; see dispatch/filters.h.
  EdgeTest test;

  std::unique_ptr<Input> clone() const override { return std::make_unique<Graph>(*this); }

  Attributes attributes() const { return {weights, ids, times, extras}; }
  void set_attributes(const Attributes &attributes);

  // The `idx` that users see for each position. Operators ask here rather than assume it.
  Array<Node> numbers_of(const Array<Node> &positions) const { return positions; }

  const Array<int64_t> &in_degrees() const;

  // The result columns `weight` and `id`, for all edges or for some.
  Column weight_column() const;
  Column id_column() const;
  Column weight_column(const Array<Offset> &edges) const;
  Column id_column(const Array<Offset> &edges) const;

  // For operators that compute with weights: throws 22004 if one is NULL, naming the edge.
  void require_weights(const EdgeWording &wording = {}) const;
  // For operators that take weights as chances: also throws 22023 if one is negative or not finite.
  void require_proportions(const EdgeWording &wording = {}) const;

  // "from 1 to 2", for a message.
  std::string describe_edge(Offset edge, const EdgeWording &wording = {}) const;

  // In a checked build: verifies all that is said of a Graph above.
  void verify() const;

 protected:
  int64_t content_bytes() const override;
};

// A number as PostgreSQL spells it, for a message.
std::string number_text(double number);

// The rows of a graph have the columns src, dst, weight and id, and may have time as a fifth.
Attributes attributes_of_rows(const std::vector<Column> &columns);

std::unique_ptr<Graph> build_graph(const Nullable<Key> &src, const Nullable<Key> &dst,
                                   Attributes attributes);

}  // namespace gpugraph
