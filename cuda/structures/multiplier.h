// A matrix over a graph's nodes, ready to multiply vectors and features. It chooses the kernel, and
// keeps the forms that the kernel needs with the graph.
#pragma once

#include "primitives/spmm.h"
#include "primitives/spmv.h"
#include "structures/matrix.h"

namespace gpugraph {

class Multiplier {
 public:
  // With the graph's weights. Throws 22004 if one is NULL.
  static Multiplier weighted(const Graph &graph, Direction direction);
  // Each edge counts 1.
  static Multiplier unweighted(const Graph &graph, Direction direction);
  // With other weights for the entries of matrix(graph, direction). Equal names mean equal weights.
  static Multiplier reweighted(const Graph &graph, Direction direction, const std::string &name,
                               const Array<double> &weights);

  bool has_finite_weights() const;

  // The product with the vector of value_of(node).
  template <class Value>
  Array<double> times_vector(Value value_of) const {
    const Array<Node> places = vector_places();
    Array<double> vector(matrix_.csr.node_count());
    for_each(vector.size(), [=] DEVICE(int64_t node) {
      vector[places.empty() ? node : places[node]] = value_of(node);
    });
    return times_placed(vector);
  }

  // See spmm(). Throws 22003 if a finite weight does not fit Wide<T>.
  template <class T>
  Array<Wide<T>> times_rows(const DenseRows<T> &features, Reduction reduction) const;

 private:
  Multiplier(const Graph &graph, Direction direction, const std::string &name, Matrix matrix,
             bool has_repeats);

  bool uses_library() const;
  template <class Sum>
  Array<Sum> times_by_library(const Array<Sum> &dense, int64_t width) const;

  template <class Sum>
  Array<Sum> weights_as() const;
  const PieceLevels &pieces() const;
  const SlicedMatrix &sliced() const;

  Array<Node> vector_places() const;  // empty: in the order of the nodes
  Array<double> times_placed(const Array<double> &vector) const;

  const Graph &graph_;
  std::string pattern_name_;  // for forms that do not depend on the weights
  std::string name_;
  Matrix matrix_;
  bool has_repeats_;  // whether a pair may have several entries
};

}  // namespace gpugraph
