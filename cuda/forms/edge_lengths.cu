// Checking and summing up a graph's lengths, and choosing among its parallel edges.
#include "forms/edge_lengths.h"

#include "primitives/reduce.h"

namespace gpugraph {
namespace {

void require_lengths(const Graph &graph) {
  graph.require_weights();
  const Array<double> weights = graph.weights.values;
  Offset edge = find_first(weights.size(), [=] DEVICE(int64_t i) { return !(weights[i] >= 0); });
  if (edge >= 0)
    throw Error(sqlstate::invalid_argument, "the weight of the edge %s must be at least 0, not %s",
                graph.describe_edge(edge).c_str(), number_text(weights.read(edge)).c_str())
        .with_hint("Pass a view that filters such edges.");
}

void drop_infinite_edges(EdgeLengths &edges) {
  const Array<double> lengths = edges.lengths;
  Selection finite =
      select(lengths.size(), [=] DEVICE(int64_t i) { return lengths[i] < INFINITY; });
  if (finite.count == lengths.size()) return;
  edges.csr = keep_entries(edges.csr, finite);
  edges.lengths = collect<double>(finite, [=] DEVICE(int64_t i) { return lengths[i]; });
}

void summarize(EdgeLengths &edges) {
  const Array<double> lengths = edges.lengths;
  const auto count = static_cast<double>(lengths.size());
  edges.mean_length =
      reduce(lengths.size(), 0.0, [=] DEVICE(int64_t i) { return lengths[i] / count; }).read(0);

  edges.least_length =
      reduce(lengths.size(), double{INFINITY}, Items<double>{lengths}, Least{}).read(0);

  auto whole_or_infinite = [=] DEVICE(int64_t i) {
    return lengths[i] == floor(lengths[i]) ? lengths[i] : INFINITY;
  };
  const double longest = reduce(lengths.size(), 0.0, whole_or_infinite, Greatest{}).read(0);
  const double longest_path = longest * static_cast<double>(edges.csr.node_count());
  const int hop_bits = bits_for(edges.csr.node_count());
  if (longest_path + 1 >= std::ldexp(1.0, 53 - hop_bits)) return;
  edges.hop_length = std::ldexp(1.0, -hop_bits);
  edges.whole_bits = bits_for(static_cast<int64_t>(longest_path) + 1);
}

EdgeLengths build_edge_lengths(const Graph &graph, const Adjacency &all) {
  require_lengths(graph);
  const Array<double> weights = graph.weights.values;
  EdgeLengths edges{all.csr, all.edges.empty() ? weights : gather(weights, all.edges), 0, 0, 0, 0};
  drop_infinite_edges(edges);
  summarize(edges);
  return edges;
}

struct BetterEdge {
  Array<double> weights;  // empty if they do not count
  Nullable<int64_t> ids;

  // -1 is no edge.
  DEVICE Offset operator()(Offset a, Offset b) const {
    if (a < 0 || b < 0) return greater(a, b);
    if (!weights.empty() && weights[a] != weights[b]) return weights[a] < weights[b] ? a : b;
    if (ids.is_null(a) || ids.is_null(b)) return ids.is_null(a) ? b : a;
    return ids[a] < ids[b] ? a : b;
  }
};

}  // namespace

const EdgeLengths &edge_lengths(const Graph &graph, Direction direction) {
  const Adjacency &all = adjacency(graph, direction);
  return graph.derived<EdgeLengths>(direction, [&] { return build_edge_lengths(graph, all); });
}

Array<Offset> best_edges(const Graph &graph, Direction direction, bool weighted,
                         const Array<Node> &from, const Array<Node> &to) {
  const Adjacency all = adjacency(graph, direction);
  const Array<Offset> firsts(from.size());
  const Segments parallel = segments_from_sizes(from.size(), [=] DEVICE(int64_t i) -> int64_t {
    if (from[i] == no_node) return 0;
    const Offset last = all.csr.offsets[from[i] + 1];
    const Offset first = lower_bound(all.csr.targets, all.csr.offsets[from[i]], last, to[i]);
    firsts[i] = first;
    if (first + 1 == last || all.csr.targets[first + 1] != to[i]) return 1;
    return lower_bound(all.csr.targets, first, last, to[i] + 1) - first;
  });
  const EdgeTest passes = graph.test;
  auto edge_of = [=] DEVICE(int64_t i) {
    int64_t owner = parallel.owner(i);
    const Offset edge = all.edge(firsts[owner] + i - parallel.offsets[owner]);
    return passes(edge) ? edge : -1;
  };
  return reduce_segments(parallel.offsets, Offset{-1}, edge_of,
                         BetterEdge{weighted ? graph.weights.values : Array<double>(), graph.ids});
}

Nullable<int64_t> ids_of(const Graph &graph, const Array<Offset> &edges) {
  const Nullable<int64_t> ids = graph.ids;
  Nullable<int64_t> found{Array<int64_t>(edges.size()), Array<uint8_t>(edges.size())};
  for_each(edges.size(), [=] DEVICE(int64_t i) {
    bool is_null = edges[i] < 0 || ids.is_null(edges[i]);
    found.nulls[i] = is_null;
    found.values[i] = is_null ? 0 : ids[edges[i]];
  });
  return found;
}

}  // namespace gpugraph
