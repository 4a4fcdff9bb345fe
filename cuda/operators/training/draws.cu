// Drawing edges evenly or by weight, in time that follows the draws and not the degrees.
//
// The exception is a weighted draw without replacement, for which all of a node's edges race. A hub
// with a small fan-out avoids that by drawing its edges one by one.
#include "operators/training/draws.h"

#include "primitives/random.h"
#include "primitives/reduce.h"
#include "primitives/sort.h"

namespace gpugraph {
namespace {

// A node with more edges than this is a hub.
constexpr int64_t most_racing_edges = 4096;
// Drawing one by one costs a thread the square of the fan-out.
constexpr int64_t most_one_by_one = 128;

// Rounding costs each edge up to one unit. That must stay negligible beside the units that are left
// after the heaviest edges have been drawn, so a hub needs many edges that have many units.
Array<uint8_t> find_one_by_one(const Csr &csr, const Array<int64_t> &units_before,
                               const Array<int64_t> &drawable) {
  constexpr int64_t many_units = int64_t{1} << 24;
  auto is_hub = [=] DEVICE(int64_t node) {
    return csr.degree(static_cast<Node>(node)) > most_racing_edges;
  };
  if (find_first(csr.node_count(), is_hub) < 0) return {};
  const Marks has_many = mark(csr.edge_count(), [=] DEVICE(int64_t entry) {
    return units_before[entry + 1] - units_before[entry] >= many_units;
  });
  return tabulate<uint8_t>(csr.node_count(), [=] DEVICE(int64_t node) {
    const int64_t count = has_many.rank(csr.offsets[node + 1]) - has_many.rank(csr.offsets[node]);
    return is_hub(node) && count >= greater(2 * most_one_by_one, drawable[node] / 16);
  });
}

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
  return {units_before, drawable, find_one_by_one(csr, units_before, drawable), weights};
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

// Fills `drawn` with `count` distinct entries of [first, last), ascending. Each draw picks one of
// the units that are left, and finds its place by stepping over the units of the entries already
// drawn.
DEVICE void draw_one_by_one(const Array<int64_t> &before, Offset first, Offset last,
                            const Random &random, Offset *drawn, int64_t count) {
  int64_t units_left = before[last] - before[first];
  for (int64_t done = 0; done < count; done++) {
    int64_t unit = before[first] + random.below(units_left, done), place = 0;
    for (; place < done && before[drawn[place]] <= unit; place++)
      unit += before[drawn[place] + 1] - before[drawn[place]];
    const Offset entry =
        partition_point(first, last, [&](Offset i) { return before[i + 1] <= unit; });
    for (int64_t i = done; i > place; i--) drawn[i] = drawn[i - 1];
    drawn[place] = entry;
    units_left -= before[entry + 1] - before[entry];
    INVARIANT(units_left > 0 && (place == done || entry < drawn[place + 1]));
  }
}

Array<Offset> draw_distinct_by_weight(const DrawRules &rules, const Array<Node> &nodes,
                                      const Segments &draws, int64_t fanout) {
  const Array<uint8_t> one_by_one = rules.sampling->draws_one_by_one;
  if (one_by_one.empty() || fanout < 0 || fanout > most_one_by_one)
    return draw_by_race(rules, nodes, draws);

  const Array<Node> racers = tabulate<Node>(nodes.size(), [=] DEVICE(int64_t i) {
    return nodes[i] == no_node || one_by_one[nodes[i]] != 0 ? no_node : nodes[i];
  });
  const Segments races = count_draws(rules, racers, fanout, false);
  const Array<Offset> winners =
      races.total > 0 ? draw_by_race(rules, racers, races) : Array<Offset>();

  const Array<Offset> offsets = rules.adjacency.csr.offsets;
  Array<Offset> entries(draws.total);
  const Array<int64_t> before = rules.sampling->units_before;
  const uint64_t seed = rules.seed;
  auto fill = [=] DEVICE(int64_t i) {
    const Node node = nodes[i];
    Offset *drawn = entries.data() + draws.offsets[i];
    const int64_t count = draws.offsets[i + 1] - draws.offsets[i];
    if (racers[i] == node) {
      for (int64_t k = 0; k < count; k++) drawn[k] = winners[races.offsets[i] + k];
    } else {
      draw_one_by_one(before, offsets[node], offsets[node + 1], Random(seed, node), drawn, count);
    }
  };
  for_each(nodes.size(), fill, default_grain / most_one_by_one);
  return entries;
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
  return {draws, replace ? draw_by_weight(rules, nodes, draws)
                         : draw_distinct_by_weight(rules, nodes, draws, fanout)};
}

}  // namespace gpugraph
