// A matrix over a graph's nodes, ready to multiply vectors and features.
//
// It reads the CSR forms of matrix.h as they are, so all products in one direction share them. What
// it adds to the graph is the pieces of the rows, at about 16 bytes a node.
#pragma once

#include "forms/matrix.h"
#include "primitives/spmm.h"

namespace gpugraph {

class Multiplier {
 public:
  // With the graph's weights. Throws 22004 if one is NULL.
  static Multiplier weighted(const Graph &graph, Direction direction);
  // Each edge counts 1.
  static Multiplier edges(const Graph &graph, Direction direction);
  // Each distinct pair counts 1.
  static Multiplier pairs(const Graph &graph, Direction direction);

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

}  // namespace gpugraph
