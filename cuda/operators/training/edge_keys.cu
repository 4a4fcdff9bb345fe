// Matching a graph's edges with their ids. Each id has an edge to its source in one graph and to
// its target in another. Sorted by source, target and time, the ids line up with the graph's own
// edges in that order. Where the graph has weights or features, the ids are read with those too,
// and sorted by them as the graph is. Edges that still tie look alike in a batch, so any match
// among them is right.
#include "forms/timeline.h"
#include "operators/training/batch.h"

namespace gpugraph {
namespace {

constexpr const char *remedy =
    "Give each edge an id of its own, or use a view without that column.";

void require_distinct(const EdgeType &type, const Graph &by_id) {
  const Csr out = by_id.out;
  const int64_t repeated = find_first(
      out.node_count(), [=] DEVICE(int64_t id) { return out.degree(static_cast<Node>(id)) > 1; });
  if (repeated < 0) return;
  const KeyList key =
      key_index(by_id, type.keys.type).keys_at(filled<Node>(1, static_cast<Node>(repeated)));
  throw Error(sqlstate::repeated_key, "column \"id\" of edge type \"%.64s\" has %s more than once",
              type.name.c_str(), key.text(0).c_str())
      .with_hint(remedy);
}

// For each edge of EdgeKeys::to_sources: its id there, and its ends in the type's graph. The target
// is no_node for a row that lacks one.
struct Rows {
  Array<Node> ids;
  Array<Node> sources;
  Array<Node> targets;
};

Rows rows_of(const BatchTypes &types, const EdgeType &type) {
  const Graph &first = *type.keys.to_sources, &second = *type.keys.to_targets;
  const ColumnType src_type = types.nodes[type.stored_src()].key_type;
  const ColumnType dst_type = types.nodes[type.stored_dst()].key_type;
  const KeyIndex first_ids = key_index(first, type.keys.type);
  const KeyIndex second_ids = key_index(second, type.keys.type);
  const KeyIndex first_ends = key_index(first, src_type), second_ends = key_index(second, dst_type);
  const KeyIndex sources = key_index(*type.graph, src_type);
  const KeyIndex targets = key_index(*type.graph, dst_type);
  const Csr to_sources = first.out, to_targets = second.out;

  const int64_t count = to_sources.edge_count();
  Rows rows{to_sources.sources(), Array<Node>(count), Array<Node>(count)};
  for_each(count, [=] DEVICE(int64_t row) {
    const Node id = second_ids.find(first_ids.key(rows.ids[row]));
    rows.sources[row] = sources.find(first_ends.key(to_sources.targets[row]));
    rows.targets[row] =
        to_targets.degree(id) == 0
            ? no_node
            : targets.find(second_ends.key(to_targets.targets[to_targets.offsets[id]]));
  });
  return rows;
}

Order by_attributes(const Order &rows, const Graph &graph) {
  const Array<Offset> edges =
      tabulate<Offset>(rows.size(), [=] DEVICE(int64_t i) { return Offset{rows[i]}; });
  return gather(rows, order_by_attributes(graph.attributes(), edges));
}

struct KeyPositions {
  Array<Node> by_edge;
};

KeyPositions match_ids(const BatchTypes &types, const EdgeType &type) {
  require_distinct(type, *type.keys.to_sources);
  require_distinct(type, *type.keys.to_targets);
  const Rows rows = rows_of(types, type);
  Order order = positions_of<uint32_t>(select(rows.ids.size(), [=] DEVICE(int64_t row) {
    return rows.sources[row] != no_node && rows.targets[row] != no_node;
  }));
  const bool has_columns = type.is_weighted || type.feature_width > 0;
  const PairEdges edges = pair_edges(*type.graph, has_columns ? 0 : type.time_scale);
  if (order.size() != edges.out.edge_count())
    throw Error(sqlstate::null_not_allowed, "column \"id\" of edge type \"%.64s\" has a NULL",
                type.name.c_str())
        .with_hint(remedy);

  const PairPacking ends(edges.out.node_count(), edges.out.node_count());
  if (edges.is_timed()) sort_by_time(order, type.keys.to_sources->times);
  if (has_columns) order = by_attributes(order, *type.keys.to_sources);
  sort_order_by(order, ends.bits(), [=] DEVICE(uint32_t row) {
    return ends.pack(rows.sources[row], rows.targets[row]);
  });
  const Array<Node> by_edge(order.size());
  for_each(order.size(),
           [=] DEVICE(int64_t place) { by_edge[edges.edge(place)] = rows.ids[order[place]]; });
  return {by_edge};
}

}  // namespace

Array<Node> edge_key_positions(const BatchTypes &types, const EdgeType &type) {
  return derived_jointly<KeyPositions>({type.graph, type.keys.to_sources, type.keys.to_targets},
                                       type.time_scale != 0 ? 1 : 0,
                                       [&] { return match_ids(types, type); })
      .by_edge;
}

}  // namespace gpugraph
