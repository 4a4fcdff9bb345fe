// Drawing edges evenly, by units or by a race. Each draw is a thread's own work, whatever the
// degree or the fan-out. Only weighted draws without replacement look at all of a node's edges.
#include "operators/training/draws.h"

#include "primitives/random.h"
#include "primitives/reduce.h"
#include "primitives/sort.h"

namespace gpugraph {
namespace {

SamplingWeights build_sampling_weights(const Graph &graph, const Adjacency &adjacency) {
  graph.require_proportions();
  const Array<double> weights = graph.weights.values;
  const Csr csr = adjacency.csr;
  Segments rows = csr.rows();
  auto weight = [=] DEVICE(int64_t entry) { return weights[adjacency.edge(entry)]; };

  // Relative to the node's largest, weights cannot overflow their sum.
  Array<double> largest = reduce_segments(csr.offsets, 0.0, weight, Greatest{});
  auto relative = [=] DEVICE(int64_t entry) {
    return weight(entry) > 0 ? weight(entry) / largest[rows.owner(entry)] : 0.0;
  };
  Array<double> sums = reduce_segments(csr.offsets, 0.0, relative);

  double mean_units = std::ldexp(1.0, 62 - bits_for(csr.edge_count()));
  Array<int64_t> units_before = offsets_from_sizes(csr.edge_count(), [=] DEVICE(int64_t entry) {
    auto node = static_cast<Node>(rows.owner(entry));
    double share = sums[node] > 0 ? relative(entry) / sums[node] : 0;
    return static_cast<int64_t>(share * csr.degree(node) * mean_units);
  });
  Array<int64_t> drawable = reduce_segments(
      csr.offsets, int64_t{0}, [=] DEVICE(int64_t entry) { return weight(entry) > 0 ? 1 : 0; });
  return {units_before, drawable, weights};
}

Segments count_draws(const DrawRules &rules, const Array<Node> &nodes, int64_t fanout,
                     bool replace) {
  const Csr csr = rules.adjacency.csr;
  const Array<int64_t> drawable = rules.sampling ? rules.sampling->drawable : Array<int64_t>();
  // Keeps the total from overflowing. A fan-out past it is harmless only if no node has an edge.
  int64_t most = (INT64_MAX / 2) / greater<int64_t>(nodes.size(), 1);
  Array<Offset> offsets = offsets_from_sizes(nodes.size(), [=] DEVICE(int64_t i) {
    Node node = nodes[i];
    int64_t choices = node == no_node || drawable.empty() ? csr.degree(node) : drawable[node];
    return replace && choices > 0 ? lesser(fanout, most) : lesser(fanout, choices);
  });
  int64_t total = offsets.read(nodes.size());
  if (replace && fanout > most && total > 0)
    throw Error(sqlstate::out_of_memory,
                "a fan-out of %" PRId64 " with replacement needs more memory than any device has",
                fanout);
  return segments_from_offsets(offsets, total);
}

Array<Offset> draw_evenly(const Csr &csr, const Array<Node> &nodes, const Segments &draws,
                          bool replace, uint64_t seed) {
  return tabulate<Offset>(draws.total, [=] DEVICE(int64_t i) {
    int64_t owner = draws.owner(i), first = draws.offsets[owner];
    Node node = nodes[owner];
    Random random(seed, node);
    int64_t degree = csr.degree(node);
    return csr.offsets[node] +
           (replace ? random.below(degree, i - first)
                    : random.distinct(degree, draws.offsets[owner + 1] - first, i - first));
  });
}

Array<Offset> draw_by_weight(const DrawRules &rules, const Array<Node> &nodes,
                             const Segments &draws) {
  const Array<Offset> offsets = rules.adjacency.csr.offsets;
  const Array<int64_t> before = rules.sampling->units_before;
  uint64_t seed = rules.seed;
  return tabulate<Offset>(draws.total, [=] DEVICE(int64_t i) {
    int64_t owner = draws.owner(i);
    Node node = nodes[owner];
    Offset first = offsets[node], last = offsets[node + 1];
    int64_t unit = before[first] +
                   Random(seed, node).below(before[last] - before[first], i - draws.offsets[owner]);
    return partition_point(first, last, [&](int64_t entry) { return before[entry + 1] <= unit; });
  });
}

// Each edge finishes after an exponential time over its weight, and the first to finish are drawn
// (Efraimidis and Spirakis, 2006). Where enough finish before a deadline, only those are sorted.
Array<Offset> draw_by_race(const DrawRules &rules, const Array<Node> &nodes,
                           const Segments &draws) {
  const Adjacency adjacency = rules.adjacency;
  const Array<Offset> offsets = adjacency.csr.offsets;
  const Array<int64_t> before = rules.sampling->units_before;
  const Array<double> weights = rules.sampling->weights;
  uint64_t seed = rules.seed;
  Expansion field = expand(adjacency.csr, nodes);
  const Array<Offset> starts = field.segments.offsets;

  Selection early = select(field.size(), [=] DEVICE(int64_t i) {
    int64_t owner = field.owner(i);
    Node node = nodes[owner];
    Offset entry = field.edge(owner, i);
    // Unless a few weights dominate, about this many finish in time.
    double deadline = 2.0 * (draws.offsets[owner + 1] - draws.offsets[owner]) + 16;
    auto all_units = static_cast<double>(before[offsets[node + 1]] - before[offsets[node]]);
    return Random(seed, node).exponential(i - starts[owner]) * all_units <
           deadline * (before[entry + 1] - before[entry]);
  });
  Selection ranked = select(field.size(), [=] DEVICE(int64_t i) {
    if (early.contains(i)) return true;
    int64_t owner = field.owner(i);
    return early.rank(starts[owner + 1]) - early.rank(starts[owner]) <
               draws.offsets[owner + 1] - draws.offsets[owner] &&
           weights[adjacency.edge(field.edge(owner, i))] > 0;
  });

  int owner_bits = greater(bits_for(nodes.size()), 1);
  Array<uint64_t> times(ranked.count), entries(ranked.count);
  for_each_selected(ranked, [=] DEVICE(int64_t i, int64_t rank) {
    int64_t owner = field.owner(i);
    Offset entry = field.edge(owner, i);
    // The quotient itself could overflow.
    double time = log(Random(seed, nodes[owner]).exponential(i - starts[owner])) -
                  log(weights[adjacency.edge(entry)]);
    times[rank] = static_cast<uint64_t>(owner) << (64 - owner_bits) | sortable(time) >> owner_bits;
    entries[rank] = entry;
  });
  if (ranked.count == draws.total) return entries.as<Offset>();
  sort_pairs(times, entries);
  return tabulate<Offset>(draws.total, [=] DEVICE(int64_t i) {
    int64_t owner = draws.owner(i);
    return static_cast<Offset>(entries[ranked.rank(starts[owner]) + i - draws.offsets[owner]]);
  });
}

}  // namespace

const SamplingWeights *sampling_weights(const Graph &graph, Direction direction) {
  if (graph.weights.size() == 0) return nullptr;
  const Adjacency &edges = adjacency(graph, direction);
  return &graph.derived<SamplingWeights>(direction,
                                         [&] { return build_sampling_weights(graph, edges); });
}

Draws draw_edges(const DrawRules &rules, const Array<Node> &nodes, int64_t fanout) {
  bool replace = rules.replace && fanout >= 0;
  Segments draws = count_draws(rules, nodes, fanout < 0 ? INT64_MAX : fanout, replace);
  if (draws.total == 0) return {draws, {}};
  if (rules.sampling == nullptr)
    return {draws, draw_evenly(rules.adjacency.csr, nodes, draws, replace, rules.seed)};
  return {draws, replace ? draw_by_weight(rules, nodes, draws) : draw_by_race(rules, nodes, draws)};
}

}  // namespace gpugraph
