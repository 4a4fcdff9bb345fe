// A matrix over a graph's nodes, ready to multiply vectors and features.
//
// It reads the CSR forms of matrix.h as they are, so all products in one direction share them. What
// it adds to the graph is the pieces of the rows, at about 16 bytes a node.
#pragma once

#include "forms/matrix.h"
#include "primitives/products.h"

namespace gpugraph {

class Multiplier {
 public:
  // With the graph's weights. Throws 22004 if one is NULL.
  static Multiplier weighted(const Graph &graph, Direction direction);
  // Each edge counts 1.
  static Multiplier edges(const Graph &graph, Direction direction);
  // Each distinct pair counts 1.
  static Multiplier pairs(const Graph &graph, Direction direction);

  // For means, which Reduction::mean then takes without overflow: each weight is its share of its
  // row's total. Throws as weight_totals() does.
  static Multiplier averaging(const Graph &graph, Direction direction, bool weighted);

  // The same entries with other weights, which the graph does not keep. Waits for the device.
  Multiplier with_weights(const Array<double> &weights) const;

  const Matrix &entries() const { return entries_; }
  const PieceLevels &pieces() const { return *pieces_; }
  bool has_finite_weights() const { return checks_.all_finite; }

  // `vector` has an item for each node.
  Array<double> times_vector(const Array<double> &vector) const;

  // See spmm(). Throws 22003 if a finite weight does not fit Wide<T>.
  template <class T>
  Array<Wide<T>> times_rows(const DenseRows<T> &features, Reduction reduction) const;

  struct WeightChecks {
    bool all_finite = true;
    Offset first_too_large = -1;  // of the finite weights that do not fit a float
  };

 private:
  Multiplier(Matrix entries, const PieceLevels &pieces, WeightChecks checks)
      : entries_(std::move(entries)), pieces_(&pieces), checks_(checks) {}

  Matrix entries_;
  const PieceLevels *pieces_;  // a form of the graph
  WeightChecks checks_;
};

// A copy of a matrix, laid out to multiply vectors about twice as fast. See SlicedMatrix.
class VectorMultiplier {
 public:
  // With these weights in place of the multiplier's own. None means that all are 1.
  VectorMultiplier(const Multiplier &multiplier, const Array<double> &weights);

  // Where each node's item goes in a vector that is to be multiplied.
  const Array<Node> &places() const { return matrix_.places; }
  // The result is in the order of the nodes.
  Array<double> times(const Array<double> &placed) const { return spmv(pieces_, matrix_, placed); }

 private:
  PieceLevels pieces_;
  SlicedMatrix matrix_;
};

// The copy of Multiplier::weighted() or Multiplier::edges(), as a form of the graph.
const VectorMultiplier &vector_multiplier(const Graph &graph, Direction direction, bool weighted);

// The sum of the weights of each node's edges, for a graph that has weights. Throws as
// Graph::require_proportions() does, and 22003 if a sum overflows.
const Array<double> &weight_totals(const Graph &graph, Direction direction);

// The normalized matrix of a graph convolution (Kipf and Welling, 2017), as PyG's gcn_norm makes
// it. A node without a self-loop gets one of weight 1. With d the sums of the rows, each entry (i,
// j) is then divided by the square roots of d[i] and d[j], and is 0 where either is 0.
//
// The added self-loops are kept apart, so that the rest can share the graph's own matrix.
struct GcnMatrix {
  Multiplier entries;
  Array<double> added_loops;  // each node's normalized weight, or no_added_loop

  static constexpr double no_added_loop = -1;
};

// Throws 22004 if a weight is NULL.
GcnMatrix gcn_matrix(const Graph &graph, Direction direction);

// See spmm().
template <class T>
Array<Wide<T>> gcn_product(const GcnMatrix &matrix, const DenseRows<T> &features) {
  using Sum = Wide<T>;
  Array<Sum> sums = matrix.entries.times_rows(features, Reduction::sum);
  const Array<double> loops = matrix.added_loops;
  for_each(sums.size(), [=] DEVICE(int64_t i) {
    auto node = static_cast<Node>(i / features.width);
    Node row = features.row_of(node);
    if (row == no_node || loops[node] == GcnMatrix::no_added_loop) return;
    Sum own = widen(features.values[i + (row - node) * features.width]);
    sums[i] += static_cast<Sum>(loops[node]) * own;
  });
  return sums;
}

}  // namespace gpugraph
