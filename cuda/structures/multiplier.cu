#include "structures/multiplier.h"

#include "primitives/convert.h"

namespace gpugraph {
namespace {

bool all_finite(const Array<double> &weights) {
  return find_first(weights.size(), [=] DEVICE(int64_t i) { return !is_finite(weights[i]); }) < 0;
}

Array<float> narrow_weights(const Array<double> &weights) {
  Converted<float> narrowed = convert<float>(weights);
  if (narrowed.first_misfit >= 0)
    throw Error(sqlstate::out_of_range, "the weight %g is out of range for float32",
                weights.read(narrowed.first_misfit))
        .with_hint("Scale the weights, or use spmm64.");
  return narrowed.items;
}

}  // namespace

Multiplier::Multiplier(const Graph &graph, Direction direction, const std::string &name,
                       Matrix matrix, bool has_repeats)
    : graph_(graph),
      pattern_name_((has_repeats ? "edges " : "pairs ") +
                    std::to_string(static_cast<int>(direction))),
      name_(pattern_name_ + " " + name),
      matrix_(std::move(matrix)) {}

Multiplier Multiplier::weighted(const Graph &graph, Direction direction) {
  // Summing the repeats of an unweighted graph would give it weights to read.
  if (graph.weights.size() == 0) return unweighted(graph, direction);
  return {graph, direction, "weighted", matrix(graph, direction), false};
}

Multiplier Multiplier::unweighted(const Graph &graph, Direction direction) {
  return {graph, direction, "unweighted", {adjacency(graph, direction).csr, {}}, true};
}

Multiplier Multiplier::reweighted(const Graph &graph, Direction direction, const std::string &name,
                                  const Array<double> &weights) {
  return {graph, direction, name, {matrix(graph, direction).csr, weights}, false};
}

bool Multiplier::has_finite_weights() const {
  return graph_.derived<bool>(name_ + " finite", [&] { return all_finite(matrix_.weights); });
}

template <>
Array<double> Multiplier::weights_as() const {
  return matrix_.weights;
}

template <>
Array<float> Multiplier::weights_as() const {
  return graph_.derived<Array<float>>(name_ + " float32",
                                      [&] { return narrow_weights(matrix_.weights); });
}

const PieceLevels &Multiplier::pieces() const {
  return graph_.derived<PieceLevels>(pattern_name_ + " pieces",
                                     [&] { return cut_into_pieces(matrix_.csr.offsets); });
}

const SlicedMatrix &Multiplier::sliced() const {
  const PieceLevels &levels = pieces();
  return graph_.derived<SlicedMatrix>(name_ + " sliced", [&] {
    return slice_matrix(levels, matrix_.csr.node_count(), matrix_.csr.targets, matrix_.weights);
  });
}

template <class T>
Array<Wide<T>> Multiplier::times_rows(const DenseRows<T> &features, Reduction reduction) const {
  return spmm(pieces(), matrix_.csr.node_count(), matrix_.csr.targets, weights_as<Wide<T>>(),
              features, reduction);
}

template Array<double> Multiplier::times_rows(const DenseRows<double> &, Reduction) const;
template Array<float> Multiplier::times_rows(const DenseRows<float> &, Reduction) const;
template Array<float> Multiplier::times_rows(const DenseRows<Float16> &, Reduction) const;
template Array<float> Multiplier::times_rows(const DenseRows<BFloat16> &, Reduction) const;

}  // namespace gpugraph
