// Choosing the form of the graph that an edge type draws from, and finding the supervision edges in
// it. Each is found by binary search, so a label at a hub costs no more than any other.
#include "operators/training/batch_rules.h"

#include <algorithm>

#include "forms/timeline.h"

namespace gpugraph {
namespace {

// Up to this many for each label, listing a repeated label's edges again is cheaper than finding
// it.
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

// Ascending and distinct: the entries of all edges by which nodes[i] would draw neighbours[i].
Array<Offset> entries_between(const EdgeType &type, const RowOrder &order, const Array<Node> &nodes,
                              const Array<Node> &neighbours) {
  const Csr out = type.graph->out;
  const Array<Node> from = type.is_reversed ? nodes : neighbours;
  const Array<Node> to = type.is_reversed ? neighbours : nodes;
  const Array<Offset> first_edges(from.size());
  const Segments parallel = segments_from_sizes(from.size(), [=] DEVICE(int64_t i) {
    if (from[i] == no_node || to[i] == no_node) return int64_t{0};
    const Offset end = out.offsets[from[i] + 1];
    first_edges[i] = lower_bound(out.targets, out.offsets[from[i]], end, to[i]);
    return lower_bound(out.targets, first_edges[i], end, to[i] + 1) - first_edges[i];
  });
  const Expansion all{parallel, first_edges};
  const Expansion edges =
      all.size() > few_parallel_edges * from.size() ? without_repeats(all) : all;
  Array<uint64_t> entries = tabulate<uint64_t>(edges.size(), [=] DEVICE(int64_t i) {
    const int64_t pair = edges.owner(i);
    return order.entry_of(edges.edge(pair, i), nodes[pair], neighbours[pair]);
  });

  const int64_t none = order.adjacency.csr.edge_count();
  sort_numbers(entries, bits_for(none + 1));
  const Array<Offset> sorted = entries.as<Offset>();
  return gather(sorted, positions_of(select(sorted.size(), [=] DEVICE(int64_t i) {
                  return sorted[i] != none && (i == 0 || sorted[i] != sorted[i - 1]);
                })));
}

Array<Offset> label_entries(const EdgeType &type, const EdgeRule &rule, const RowOrder &order,
                            const Labels &labels) {
  std::vector<Array<Node>> nodes, neighbours;
  auto add = [&](const KeyList &src, const KeyList &dst) {
    nodes.push_back(rule.drawing_keys.find_all(dst));
    neighbours.push_back(rule.reached_keys.find_all(src));
  };
  if (type.src == labels.source_type && type.dst == labels.target_type)
    add(labels.sources, labels.targets);
  if (type.src == labels.target_type && type.dst == labels.source_type)
    add(labels.targets, labels.sources);
  return entries_between(type, order, concatenate(nodes), concatenate(neighbours));
}

RowOrder row_order(const EdgeType &type, const NodeTimes &neighbours) {
  const Graph &graph = *type.graph;
  if (neighbours.input == nullptr && type.time_scale == 0)
    return {adjacency(graph, type.direction()), {}, {}, {}};
  const Timeline line = neighbours.input == nullptr
                            ? timeline(graph, type.direction())
                            : timeline(graph, type.direction(), type.time_scale, neighbours);
  return {line.adjacency, line.times, {graph.times, type.time_scale, line.node_times}, graph.ids};
}

}  // namespace

EdgeRule edge_rule(const BatchTypes &types, const EdgeType &edge, const Labels *labels) {
  EdgeRule rule;
  rule.drawing_type = edge.dst;
  rule.reached_type = edge.src;
  rule.drawing_keys = types.dst_keys(edge);
  rule.reached_keys = types.src_keys(edge);
  rule.fanouts = edge.fanouts;
  if (std::all_of(edge.fanouts.begin(), edge.fanouts.end(), [](int64_t n) { return n == 0; }))
    return rule;

  const NodeTimes &neighbours = types.nodes[edge.src].times;
  const RowOrder order = row_order(edge, neighbours);
  rule.adjacency = order.adjacency;
  rule.times = order.times;
  rule.time_scale = neighbours.input == nullptr ? edge.time_scale : 1;
  if (labels != nullptr && edge.holds_labels)
    rule.excluded = label_entries(edge, rule, order, *labels);
  return rule;
}

}  // namespace gpugraph
