// Forms of a graph that operators compute with. Each is built on first use and kept with the graph.
#pragma once

#include "graph/graph.h"
#include "runtime/enums.h"

namespace gpugraph {

// The same nodes with only the selected entries.
Csr keep_entries(const Csr &csr, const Selection &kept);

// Each node's edges in a direction, in an order that depends only on the graph's rows. With `both`,
// an edge is listed at each end, and a self-loop once.
struct Adjacency {
  Csr csr;
  Array<uint32_t> edges;  // each entry's edge in Graph::out; empty if that is its own position

  DEVICE Offset edge(Offset entry) const { return edges.empty() ? entry : edges[entry]; }
};

const Adjacency &adjacency(const Graph &graph, Direction direction);

// For building another form: the graph's adjacency if it has one, and otherwise one that the graph
// does not keep, so that merges need not patch it.
Adjacency entries_of(const Graph &graph, Direction direction);

// Each pair once, with the weights of its repeats summed.
struct Matrix {
  Csr csr;
  Array<double> weights;  // empty: all are 1

  DEVICE double weight(Offset entry) const { return weights.empty() ? 1.0 : weights[entry]; }
};

// Throws 22004 if a weight is NULL.
const Matrix &matrix(const Graph &graph, Direction direction);

// Each pair once, whatever its weights.
const Csr &pattern(const Graph &graph, Direction direction);

// Simple and undirected: each link at both ends, without self-loops or repeats.
struct Links {
  Csr csr;
};

const Csr &links(const Graph &graph);

}  // namespace gpugraph
