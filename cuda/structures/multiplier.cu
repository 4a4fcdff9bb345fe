#include "structures/multiplier.h"

#include <cstdlib>

#include "primitives/convert.h"
#include "primitives/library_product.h"

namespace gpugraph {
namespace {

// The choice between the own kernels and cuSPARSE, for the sums that both can do.
bool prefers_library() {
  static const char *const choice = getenv("GPUGRAPH_SPARSE_KERNEL");
  return on_gpu && choice != nullptr && strcmp(choice, "cusparse") == 0;
}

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
      matrix_(std::move(matrix)),
      has_repeats_(has_repeats) {}

Multiplier Multiplier::weighted(const Graph &graph, Direction direction) {
  // Summing the repeats of an unweighted graph would give it weights to read.
  if (graph.weights.size() == 0 && !prefers_library()) return unweighted(graph, direction);
  return {graph, direction, "weighted", matrix(graph, direction), false};
}

Multiplier Multiplier::unweighted(const Graph &graph, Direction direction) {
  if (graph.weights.size() == 0 && prefers_library()) return weighted(graph, direction);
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

bool Multiplier::uses_library() const {
  return prefers_library() && !has_repeats_ && matrix_.csr.edge_count() > 0;
}

template <class Sum>
Array<Sum> Multiplier::times_by_library(const Array<Sum> &dense, int64_t width) const {
  const Csr &csr = matrix_.csr;
  Array<Sum> weights = weights_as<Sum>();
  if (weights.empty())
    weights = graph_.derived<Array<Sum>>(pattern_name_ + " ones " + type_name<Sum>(),
                                         [&] { return filled<Sum>(csr.edge_count(), 1); });
  const auto &indices = graph_.derived<LibraryIndices>(
      pattern_name_ + " library", [&] { return library_indices(csr.offsets, csr.targets); });
  return library_product(indices, weights, dense, width);
}

Array<Node> Multiplier::vector_places() const {
  return uses_library() ? Array<Node>() : sliced().places;
}

Array<double> Multiplier::times_placed(const Array<double> &vector) const {
  if constexpr (on_gpu) {
    if (uses_library()) return times_by_library(vector, 1);
  }
  return spmv(pieces(), sliced(), vector);
}

template <class T>
Array<Wide<T>> Multiplier::times_rows(const DenseRows<T> &features, Reduction reduction) const {
  // cuSPARSE would store the weights in 16 bits too, and knows nothing of absent rows.
  if constexpr (on_gpu && std::is_floating_point_v<T>) {
    if (uses_library() && reduction == Reduction::sum && features.rows.empty())
      return times_by_library(features.values, features.width);
  }
  return spmm(pieces(), matrix_.csr.node_count(), matrix_.csr.targets, weights_as<Wide<T>>(),
              features, reduction);
}

template Array<double> Multiplier::times_rows(const DenseRows<double> &, Reduction) const;
template Array<float> Multiplier::times_rows(const DenseRows<float> &, Reduction) const;
template Array<float> Multiplier::times_rows(const DenseRows<Float16> &, Reduction) const;
template Array<float> Multiplier::times_rows(const DenseRows<BFloat16> &, Reduction) const;

}  // namespace gpugraph
