// Choosing the forms that a product reads, and running it. See multiplier.h.
#include "forms/multiplier.h"

#include "primitives/reduce_rows.h"

namespace gpugraph {
namespace {

struct EdgePieces {
  PieceLevels levels;
};

struct PairPieces {
  PieceLevels levels;
};

// Not one template: under CUDA 12 its lambda draws a warning about visibility.
const PieceLevels &edge_pieces(const Graph &graph, Direction direction, const Csr &csr) {
  auto cut = [&] { return EdgePieces{cut_into_pieces(csr.offsets)}; };
  return graph.derived<EdgePieces>(direction, cut).levels;
}

const PieceLevels &pair_pieces(const Graph &graph, Direction direction, const Csr &csr) {
  auto cut = [&] { return PairPieces{cut_into_pieces(csr.offsets)}; };
  return graph.derived<PairPieces>(direction, cut).levels;
}

Multiplier::WeightChecks check_weights(const Array<double> &weights) {
  auto is_unusual = [=] DEVICE(int64_t i) { return !is_finite(static_cast<float>(weights[i])); };
  if (find_first(weights.size(), is_unusual) < 0) return {};
  auto is_not_finite = [=] DEVICE(int64_t i) { return !is_finite(weights[i]); };
  auto is_too_large = [=] DEVICE(int64_t i) { return is_finite(weights[i]) && is_unusual(i); };
  return {find_first(weights.size(), is_not_finite) < 0, find_first(weights.size(), is_too_large)};
}

struct WeightTotals {
  Array<double> totals;
};

WeightTotals sum_weights(const Graph &graph, Direction direction) {
  graph.require_proportions();
  const Adjacency all = entries_of(graph, direction);
  const Array<double> weights = graph.weights.values;
  Array<double> totals =
      reduce_segments(all.csr.offsets, 0.0, [=] DEVICE(int64_t i) { return weights[all.edge(i)]; });
  int64_t node = find_first(totals.size(), [=] DEVICE(int64_t i) { return !is_finite(totals[i]); });
  if (node >= 0)
    throw Error(
        sqlstate::out_of_range, "the sum of the weights %s node %s is out of range for float8",
        direction == Direction::out ? "from" : "at", key_text(graph.nodes.keys.read(node)).c_str())
        .with_hint("Pass a view that scales the weights.");
  return {totals};
}

}  // namespace

Multiplier Multiplier::weighted(const Graph &graph, Direction direction) {
  // Summing the repeats of an unweighted graph would give it weights to read.
  if (graph.weights.size() == 0) return edges(graph, direction);
  const Matrix &summed = matrix(graph, direction);
  auto check = [&] { return check_weights(summed.weights); };
  return {summed, pair_pieces(graph, direction, summed.csr),
          graph.derived<WeightChecks>(direction, check)};
}

Multiplier Multiplier::edges(const Graph &graph, Direction direction) {
  const Csr &csr = adjacency(graph, direction).csr;
  return {{csr, {}}, edge_pieces(graph, direction, csr), {}};
}

Multiplier Multiplier::pairs(const Graph &graph, Direction direction) {
  const Csr &csr = pattern(graph, direction);
  return {{csr, {}}, pair_pieces(graph, direction, csr), {}};
}

Multiplier Multiplier::averaging(const Graph &graph, Direction direction, bool weighted) {
  if (!weighted || graph.weights.size() == 0) return edges(graph, direction);
  const Array<double> totals = weight_totals(graph, direction);
  const Multiplier summed = Multiplier::weighted(graph, direction);
  const Array<double> weights = summed.entries().weights;
  const Segments rows = summed.entries().csr.rows();
  return summed.with_weights(tabulate<double>(weights.size(), [=] DEVICE(int64_t entry) {
    return weights[entry] == 0 ? 0 : weights[entry] / totals[rows.owner(entry)];
  }));
}

Multiplier Multiplier::with_weights(const Array<double> &weights) const {
  return {{entries_.csr, weights}, pieces(), check_weights(weights)};
}

Array<double> Multiplier::times_vector(const Array<double> &vector) const {
  const Array<Node> targets = entries_.csr.targets;
  const Array<double> weights = entries_.weights;
  if (weights.empty())
    return reduce_rows(pieces(), vector.size(), 0.0,
                       [=] DEVICE(Offset entry) { return vector[load_once(targets[entry])]; });
  return reduce_rows(pieces(), vector.size(), 0.0, [=] DEVICE(Offset entry) {
    return load_once(weights[entry]) * vector[load_once(targets[entry])];
  });
}

template <class T>
Array<Wide<T>> Multiplier::times_rows(const DenseRows<T> &features, Reduction reduction) const {
  if (std::is_same_v<Wide<T>, float> && checks_.first_too_large >= 0)
    throw Error(sqlstate::out_of_range, "the weight %g is out of range for float32",
                entries_.weights.read(checks_.first_too_large))
        .with_hint("Scale the weights, or use spmm64.");
  return spmm(pieces(), entries_.csr.node_count(), entries_.csr.targets, entries_.weights, features,
              reduction);
}

template Array<double> Multiplier::times_rows(const DenseRows<double> &, Reduction) const;
template Array<float> Multiplier::times_rows(const DenseRows<float> &, Reduction) const;
template Array<float> Multiplier::times_rows(const DenseRows<Float16> &, Reduction) const;
template Array<float> Multiplier::times_rows(const DenseRows<BFloat16> &, Reduction) const;

VectorMultiplier::VectorMultiplier(const Multiplier &multiplier, const Array<double> &weights)
    : pieces_(multiplier.pieces()),
      matrix_(slice_matrix(pieces_, multiplier.entries().csr.node_count(),
                           multiplier.entries().csr.targets, weights)) {}

const VectorMultiplier &vector_multiplier(const Graph &graph, Direction direction, bool weighted) {
  const bool has_weights = weighted && graph.weights.size() > 0;
  const Multiplier plain =
      has_weights ? Multiplier::weighted(graph, direction) : Multiplier::edges(graph, direction);
  return graph.derived<VectorMultiplier>(2 * static_cast<int>(direction) + has_weights, [&] {
    return VectorMultiplier(plain, plain.entries().weights);
  });
}

const Array<double> &weight_totals(const Graph &graph, Direction direction) {
  auto sum = [&] { return sum_weights(graph, direction); };
  return graph.derived<WeightTotals>(direction, sum).totals;
}

// Normalizing costs less than one product with features, so each call does it again, and the graph
// keeps no second set of weights.
GcnMatrix gcn_matrix(const Graph &graph, Direction direction) {
  const Multiplier plain = Multiplier::weighted(graph, direction);
  const Matrix entries = plain.entries();
  const Csr csr = entries.csr;
  const Array<double> sums = reduce_rows(plain.pieces(), csr.node_count(), 0.0,
                                         [=] DEVICE(Offset i) { return entries.weight(i); });

  // Only a graph without weights lists a self-loop more than once. As in PyG, they count as one.
  Array<int64_t> loops(csr.node_count());
  Array<double> scales(csr.node_count()), added_loops(csr.node_count());
  for_each(csr.node_count(), [=] DEVICE(int64_t node) {
    Offset end = csr.offsets[node + 1];
    Offset first = lower_bound(csr.targets, csr.offsets[node], end, static_cast<Node>(node));
    loops[node] = lower_bound(csr.targets, first, end, static_cast<Node>(node + 1)) - first;
    double degree = sums[node] + static_cast<double>(1 - loops[node]);
    scales[node] = degree == 0 ? 0 : 1 / sqrt(degree);
    added_loops[node] = loops[node] == 0 ? scales[node] * scales[node] : GcnMatrix::no_added_loop;
  });

  const Segments rows = csr.rows();
  Array<double> weights = tabulate<double>(csr.edge_count(), [=] DEVICE(int64_t i) {
    int64_t node = rows.owner(i), other = csr.targets[i];
    double weight = scales[node] * entries.weight(i) * scales[other];
    return other == node ? weight / static_cast<double>(loops[node]) : weight;
  });
  return {plain.with_weights(weights), added_loops};
}

}  // namespace gpugraph
