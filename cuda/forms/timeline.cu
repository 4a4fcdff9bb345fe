// Sorting edges by time, and keeping a timeline that depends on several inputs.
#include "forms/timeline.h"

#include "keys/input.h"

namespace gpugraph {
namespace {

Timeline build_timeline(const Graph &graph, const Adjacency &all, const Timing &timing) {
  const Csr csr = all.csr;
  const Nullable<int64_t> ids = graph.ids;
  Order order = identity_order(csr.edge_count());
  const Selection timed = select(csr.edge_count(), [=] DEVICE(int64_t entry) {
    return timing.has_time(all.edge(entry), csr.targets[entry]);
  });
  if (timed.count < order.size()) order = positions_of<uint32_t>(timed);

  if (ids.size() > 0)
    sort_order_by(order, 64, [=] DEVICE(uint32_t entry) {
      return ids.is_null(all.edge(entry)) ? 0 : sortable(ids[all.edge(entry)]);
    });
  if (!ids.nulls.empty())
    sort_order_by(order, 1,
                  [=] DEVICE(uint32_t entry) { return uint64_t{ids.nulls[all.edge(entry)]}; });
  auto time = [=] DEVICE(int64_t entry) {
    return timing.time(all.edge(entry), csr.targets[entry]);
  };
  sort_order_by(order, 64, [=] DEVICE(uint32_t entry) { return sortable(time(entry)); });
  const Segments rows = csr.rows();
  sort_order_by(order, bits_for(csr.node_count()),
                [=] DEVICE(uint32_t entry) { return rows.owner(entry); });

  Array<Offset> offsets = tabulate<Offset>(
      csr.offsets.size(), [=] DEVICE(int64_t node) { return timed.rank(csr.offsets[node]); });
  return {
      {{offsets, gather(csr.targets, order)}, all.edges.empty() ? order : gather(all.edges, order)},
      tabulate<int64_t>(order.size(), [=] DEVICE(int64_t i) { return time(order[i]); }),
      timing.of_nodes};
}

Nullable<int64_t> ticks_by_position(const Graph &graph, const NodeTimes &times) {
  const KeyIndex own = key_index(graph, times.key_type), theirs = times.index();
  return times.ticks_of(tabulate<Node>(own.size(), [=] DEVICE(int64_t node) {
    return theirs.find(own.key(static_cast<Node>(node)));
  }));
}

// Parallel edges ascend by id, and ids usually rise with time, so most graphs need no sort.
PairOrder order_pairs(const Graph &graph) {
  const Array<Node> targets = graph.out.targets;
  const Nullable<int64_t> times = graph.times;
  const Segments rows = graph.out.rows();
  auto follows_a_later_edge = [=] DEVICE(int64_t edge) {
    if (edge == 0 || targets[edge] != targets[edge - 1] || times.is_null(edge)) return false;
    return (times.is_null(edge - 1) || times[edge - 1] > times[edge]) &&
           rows.owner(edge) == rows.owner(edge - 1);
  };
  if (find_first(targets.size(), follows_a_later_edge) < 0) return {};

  const PairPacking ends(graph.nodes.size(), graph.nodes.size());
  Order order = identity_order(targets.size());
  sort_by_time(order, times);
  sort_order_by(order, ends.bits(),
                [=] DEVICE(uint32_t edge) { return ends.pack(rows.owner(edge), targets[edge]); });
  return {order};
}

}  // namespace

void sort_by_time(Order &order, const Nullable<int64_t> &times) {
  sort_order_by(order, 64,
                [=] DEVICE(uint32_t i) { return times.is_null(i) ? 0 : sortable(times[i]); });
  if (!times.nulls.empty())
    sort_order_by(order, 1, [=] DEVICE(uint32_t i) { return uint64_t{times.nulls[i]}; });
}

PairEdges pair_edges(const Graph &graph, int64_t edge_scale) {
  if (times_at(graph, edge_scale).size() == 0) return {graph.out, {}, {}, 1};
  const auto &form = graph.derived<PairOrder>([&] { return order_pairs(graph); });
  return {graph.out, form.order, graph.times, edge_scale};
}

const Timeline &timeline(const Graph &graph, Direction direction) {
  return graph.derived<Timeline>(direction, [&] {
    return build_timeline(graph, entries_of(graph, direction), {graph.times, 1, {}});
  });
}

Timeline timeline(const Graph &graph, Direction direction, int64_t edge_scale,
                  const NodeTimes &neighbours) {
  std::vector<const Input *> sources = neighbours.sources;
  sources.push_back(&graph);
  const int variant = 2 * static_cast<int>(direction) + (edge_scale != 0 ? 1 : 0);
  return derived_jointly<Timeline>(sources, variant, [&] {
    Timing timing{times_at(graph, edge_scale), edge_scale, ticks_by_position(graph, neighbours)};
    return build_timeline(graph, adjacency(graph, direction), timing);
  });
}

}  // namespace gpugraph
