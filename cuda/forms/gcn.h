// The normalized matrix of a graph convolution (Kipf and Welling, 2017), as PyG's gcn_norm makes
// it.
//
// A node without a self-loop gets one of weight 1. With d the sums of the rows, each entry (i, j)
// is then divided by the square roots of d[i] and d[j], and is 0 where either is 0.
#pragma once

#include "forms/multiplier.h"

namespace gpugraph {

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
