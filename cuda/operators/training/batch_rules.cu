// Choosing the form of the graph that an edge type draws from, and finding the supervision edges in
// it. Each is found by binary search, so a label at a hub costs no more than any other.
//
// A label hides the edges between its two ends, in both directions. In a timed graph it hides only
// those at its own time, since earlier ones are history that a model may use. In a disjoint batch
// it hides them only from its own trees, so that no input's sample depends on the other inputs.
#include "operators/training/batch.h"

#include <algorithm>

#include "forms/timeline.h"
#include "operators/training/draw_plan.h"

namespace gpugraph {
namespace {

// Up to this many edges for each label, listing a repeated label's edges again is cheaper than
// finding the repeats.
constexpr int64_t few_parallel_edges = 8;

// The order of the entries in each row of an Adjacency in one direction, or of its Timeline.
struct RowOrder {
  Adjacency adjacency;
  Array<int64_t> times;  // empty for a plain Adjacency, whose entries ascend by edge
  Timing timing;
  Nullable<int64_t> ids;

  DEVICE bool precedes(Offset entry, Offset edge, Node neighbour) const {
    const Offset own = adjacency.edge(entry);
    if (times.empty()) return own < edge;
    const int64_t time = timing.time(edge, neighbour);
    if (times[entry] != time) return times[entry] < time;
    if (ids.is_null(own) != ids.is_null(edge)) return ids.is_null(edge);
    return ids.size() == 0 || ids.is_null(own) || ids[own] == ids[edge] ? own < edge
                                                                        : ids[own] < ids[edge];
  }

  // The entry of a node's edge, or the number of entries if it has none.
  DEVICE Offset entry_of(Offset edge, Node node, Node neighbour) const {
    if (!timing.has_time(edge, neighbour)) return adjacency.csr.edge_count();
    return partition_point(adjacency.csr.offsets[node], adjacency.csr.offsets[node + 1],
                           [&](int64_t entry) { return precedes(entry, edge, neighbour); });
  }
};

// Empties the segments of the pairs that repeat an earlier one. Otherwise a label that comes once
// for each of its parallel edges would cost the square of their number.
Expansion without_repeats(const Expansion &edges) {
  const Array<Offset> offsets = edges.segments.offsets;
  const int64_t count = edges.segments.count();
  auto is_empty = [=] DEVICE(int64_t i) { return offsets[i] == offsets[i + 1]; };
  const FirstOccurrences firsts =
      first_occurrences({edges.first_edges, tabulate<uint8_t>(count, is_empty)});
  auto size_of = [=] DEVICE(int64_t i) {
    return firsts.contains(i) ? offsets[i + 1] - offsets[i] : 0;
  };
  return {segments_from_sizes(count, size_of), edges.first_edges};
}

// The ways in which the labels would be drawn: way i is that of label i % labels, and in it
// nodes[i] draws neighbours[i]. A label has two ways if both its ends are of one type.
struct Ways {
  Array<Node> nodes;
  Array<Node> neighbours;
};

Ways ways_of(const EdgeType &type, const EdgeRule &rule, const Labels &labels) {
  std::vector<Array<Node>> nodes, neighbours;
  auto add = [&](const KeyList &src, const KeyList &dst) {
    nodes.push_back(rule.drawing_keys.find_all(dst));
    neighbours.push_back(rule.reached_keys.find_all(src));
  };
  if (type.src == labels.source_type && type.dst == labels.target_type)
    add(labels.sources, labels.targets);
  if (type.src == labels.target_type && type.dst == labels.source_type)
    add(labels.targets, labels.sources);
  return {concatenate(nodes), concatenate(neighbours)};
}

// For each way, the places in `pairs` of the edges that it hides.
Expansion hidden_places(const EdgeType &type, const PairEdges &pairs, const Ways &ways,
                        const Array<int64_t> &label_ticks) {
  const Array<Node> from = type.is_reversed ? ways.nodes : ways.neighbours;
  const Array<Node> to = type.is_reversed ? ways.neighbours : ways.nodes;
  const Array<Offset> firsts(from.size());
  const Segments segments = segments_from_sizes(from.size(), [=] DEVICE(int64_t i) {
    const int64_t ticks = pairs.is_timed() ? label_ticks[i % label_ticks.size()] : 0;
    const PairEdges::Places places = pairs.places(from[i], to[i], ticks);
    firsts[i] = places.first;
    return places.last - places.first;
  });
  return {segments, firsts};
}

// For each label, the base of its group of exclusions. The first place that a label hides tells its
// pair and its time, and so all that it hides. That place is the group, or `none` if there is none.
Array<uint64_t> group_bases(const Expansion &hidden, int64_t labels, int64_t none, int entry_bits) {
  const Array<Offset> offsets = hidden.segments.offsets, firsts = hidden.first_edges;
  return tabulate<uint64_t>(labels, [=] DEVICE(int64_t label) {
    int64_t group = none;
    for (int64_t way = label; way < firsts.size(); way += labels)
      if (offsets[way] < offsets[way + 1]) group = lesser(group, firsts[way]);
    return static_cast<uint64_t>(group) << entry_bits;
  });
}

Exclusions exclude_labels(const EdgeType &type, const RowOrder &order, const Ways &ways,
                          const BatchSeeds &seeds, int64_t labels) {
  const PairEdges pairs = pair_edges(*type.graph, type.time_scale);
  const Expansion all = hidden_places(type, pairs, ways, seeds.input_ticks);
  if (all.size() == 0) return {};
  const Expansion hidden =
      all.size() > few_parallel_edges * ways.nodes.size() ? without_repeats(all) : all;

  const int64_t edge_count = pairs.out.edge_count();
  const int entry_bits = bits_for(edge_count + 1);
  const bool is_disjoint = !seeds.tree_inputs.empty();
  if (is_disjoint && entry_bits > 32)
    throw Error(sqlstate::past_limit, "a disjoint link batch is limited to %u edges of one type",
                UINT32_MAX);
  const Array<uint64_t> bases =
      is_disjoint ? group_bases(all, labels, edge_count, entry_bits) : Array<uint64_t>();
  Array<uint64_t> tagged = tabulate<uint64_t>(hidden.size(), [=] DEVICE(int64_t i) {
    const int64_t way = hidden.owner(i);
    const Offset edge = pairs.edge(hidden.edge(way, i));
    return (bases.empty() ? 0 : bases[way % labels]) +
           order.entry_of(edge, ways.nodes[way], ways.neighbours[way]);
  });

  sort_numbers(tagged, is_disjoint ? 2 * entry_bits : entry_bits);
  const uint64_t mask = (uint64_t{1} << entry_bits) - 1;
  const auto no_entry = static_cast<uint64_t>(order.adjacency.csr.edge_count());
  const Selection kept = select(tagged.size(), [=] DEVICE(int64_t i) {
    return (tagged[i] & mask) != no_entry && (i == 0 || tagged[i] != tagged[i - 1]);
  });
  return {gather(tagged, positions_of(kept)), gather(bases, seeds.tree_inputs), mask};
}

RowOrder row_order(const EdgeType &type, const NodeTimes &neighbours) {
  const Graph &graph = *type.graph;
  if (!neighbours.exist() && type.time_scale == 0)
    return {adjacency(graph, type.direction()), {}, {}, {}};
  const Timeline line = neighbours.exist()
                            ? timeline(graph, type.direction(), type.time_scale, neighbours)
                            : timeline(graph, type.direction());
  return {line.adjacency,
          line.times,
          {times_at(graph, type.time_scale), type.time_scale, line.node_times},
          graph.ids};
}

struct WeightSums {
  Array<double> sums;
};

// The two ends of an edge type may have keys of different types, and its weights have the user's
// name for their column.
EdgeWording wording_of(const BatchTypes &types, const EdgeType &type) {
  auto keys_of = [&](size_t node_type) {
    return [graph = type.graph, key_type = types.nodes[node_type].key_type](Node position) {
      return key_index(*graph, key_type).keys_at(filled<Node>(1, position)).text(0);
    };
  };
  return {type.weight_column, keys_of(type.stored_src()), keys_of(type.stored_dst())};
}

// The sums follow the order of the entries, so they depend on all that row_order does.
Array<double> weight_sums_of(const BatchTypes &types, const EdgeType &type,
                             const NodeTimes &neighbours, const Adjacency &adjacency) {
  std::vector<const Input *> sources = neighbours.sources;
  sources.push_back(type.graph);
  const int variant = (type.is_reversed ? 2 : 0) + (type.time_scale != 0 ? 1 : 0);
  auto build = [&] {
    type.graph->require_proportions(wording_of(types, type));
    return WeightSums{sum_weights(*type.graph, adjacency)};
  };
  return derived_jointly<WeightSums>(sources, variant, build).sums;
}

}  // namespace

EdgeRule edge_rule(const BatchTypes &types, const EdgeType &edge, const BatchSeeds &seeds,
                   const Labels *labels, bool is_induced) {
  EdgeRule rule;
  rule.drawing_type = edge.dst;
  rule.reached_type = edge.src;
  rule.drawing_keys = types.dst_keys(edge);
  rule.reached_keys = types.src_keys(edge);
  rule.fanouts = edge.fanouts;
  const bool draws =
      std::any_of(edge.fanouts.begin(), edge.fanouts.end(), [](int64_t n) { return n != 0; });
  if (!draws && !is_induced) return rule;

  const NodeTimes &neighbours = types.nodes[edge.src].times;
  const RowOrder order = row_order(edge, neighbours);
  rule.adjacency = order.adjacency;
  rule.times = order.times;
  rule.time_scale = neighbours.exist() ? 1 : edge.time_scale;
  if (edge.is_weighted) rule.weight_sums = weight_sums_of(types, edge, neighbours, order.adjacency);
  if (labels != nullptr && edge.holds_labels)
    rule.excluded =
        exclude_labels(edge, order, ways_of(edge, rule, *labels), seeds, labels->sources.size());

  // A foreign key comes to be with its row. Only a seed can be in a batch before that.
  const NodeTimes &own = types.nodes[edge.dst].times;
  if (edge.foreign_key != ForeignKey::none && edge.is_reversed && own.exist())
    rule.seed_times = own.ticks_of(own.index().find_all(seeds.by_type[edge.dst])).values;
  return rule;
}

}  // namespace gpugraph
