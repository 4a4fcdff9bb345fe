// Sorting an adjacency by time, and keeping a timeline that depends on two inputs.
#include "forms/timeline.h"

#include "keys/input.h"

namespace gpugraph {
namespace {

Timeline build_timeline(const Graph &graph, Direction direction, const Timing &timing) {
  const Adjacency all = adjacency(graph, direction);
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

}  // namespace

const Timeline &timeline(const Graph &graph, Direction direction) {
  return graph.derived<Timeline>(direction, [&] {
    return build_timeline(graph, direction, {graph.times, 1, {}});
  });
}

Timeline timeline(const Graph &graph, Direction direction, int64_t edge_scale,
                  const NodeTimes &neighbours) {
  return derived_jointly<Timeline>({&graph, neighbours.input}, static_cast<int>(direction), [&] {
    Timing timing{graph.times, edge_scale, ticks_by_position(graph, neighbours)};
    return build_timeline(graph, direction, timing);
  });
}

}  // namespace gpugraph
