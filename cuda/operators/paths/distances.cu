// `distances` and `k_hop`: how far each node is from a list of starts, and the last step of its
// shortest path. The searches are in search/. Only the columns that the query reads are computed.
#include "dispatch/filters.h"
#include "forms/edge_lengths.h"
#include "operators/paths/reached_rows.h"

namespace gpugraph {
namespace {

enum ResultColumn : size_t { start_column, node_column, distance_column, parent_column, id_column };

// For each reached place, the start that its parents lead back to. By pointer jumping, so a long
// path takes few passes.
Array<Place> find_roots(const ReachedRows &rows) {
  Array<Place> ancestors(rows.reached.places.size);
  for_each(rows.size(), [=] DEVICE(int64_t row) {
    if (!rows.is_in_graph(row)) return;
    const Place place = rows.places[row], parent = rows.reached.parent_place(place);
    ancestors[place] = parent == no_place ? place : parent;
  });
  auto jump = [=] DEVICE(int64_t row) {
    if (!rows.is_in_graph(row)) return false;
    const Place old = atomic_load(ancestors[rows.places[row]]);
    const Place further = atomic_load(ancestors[old]);
    if (further != old) atomic_store(ancestors[rows.places[row]], further);
    return further != old;
  };
  while (find_first(rows.size(), jump) >= 0) {
  }
  return ancestors;
}

bool starts_compete(const Origins &origins) { return !origins.apart && origins.starts.size() > 1; }

Column starts_of(const ReachedRows &rows, const Origins &origins) {
  const Array<Place> roots = starts_compete(origins) ? find_roots(rows) : Array<Place>();
  return tabulate<Key>(rows.size(), [=] DEVICE(int64_t row) {
    if (!rows.is_in_graph(row)) return rows.key(row);
    const Places &places = rows.reached.places;
    return roots.empty() ? rows.start_keys[places.at(rows.places[row]).search]
                         : rows.graph_keys[places.at(roots[rows.places[row]]).node];
  });
}

Column nodes_of(const ReachedRows &rows) {
  return tabulate<Key>(rows.size(), [=] DEVICE(int64_t row) { return rows.key(row); });
}

Column distances_of(const ReachedRows &rows) {
  return tabulate<double>(rows.size(), [=] DEVICE(int64_t row) { return rows.distance(row); });
}

DEVICE Node parent_of(const ReachedRows &rows, int64_t row) {
  return rows.is_in_graph(row) ? rows.reached.parent(rows.places[row]) : no_node;
}

Column parents_of(const ReachedRows &rows) {
  Nullable<Key> keys{Array<Key>(rows.size()), Array<uint8_t>(rows.size())};
  for_each(rows.size(), [=] DEVICE(int64_t row) {
    const Node parent = parent_of(rows, row);
    keys.nulls[row] = parent == no_node;
    keys.values[row] = parent == no_node ? 0 : rows.graph_keys[parent];
  });
  return keys;
}

Column last_edges_of(const ReachedRows &rows, const Graph &graph, const SearchTerms &terms) {
  const Array<Node> parents(rows.size()), nodes(rows.size());
  for_each(rows.size(), [=] DEVICE(int64_t row) {
    parents[row] = parent_of(rows, row);
    nodes[row] = rows.node(row);
  });
  return ids_of(graph, best_edges(graph, terms.direction, terms.weighted, parents, nodes));
}

SearchTerms terms_of_distances(const Arguments &arguments) {
  const int64_t max_degree = arguments.integer("max_degree");
  return {arguments.choice<Direction>("direction"), arguments.flag("weighted"),
          arguments.number("max_distance"), max_degree < 0 ? INT64_MAX : max_degree};
}

}  // namespace

TESTS_EDGES(distances)(const Arguments &arguments, const Graph &shared) {
  return can_test_edges(shared, terms_of_distances(arguments));
}

OPERATOR(distances)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  const bool apart = arguments.flag("per_start");
  const Nullable<Key> list = arguments.list("nodes");
  const Array<Key> keys = (apart ? number_by_first_occurrence(list) : number_ascending(list)).keys;
  const Origins origins{graph.nodes.find_all({keys, {}}), apart, {}, {}};

  const bool wants_ids = arguments.wants(id_column) && graph.ids.size() > 0;
  SearchTerms terms = terms_of_distances(arguments);
  terms.wants_parents = wants_ids || arguments.wants(parent_column) ||
                        (arguments.wants(start_column) && starts_compete(origins));

  std::vector<std::vector<Column>> parts;
  auto add_rows = [&](int64_t first, const Origins &batch, const Reached &reached) {
    const ReachedRows rows = rows_of(graph, keys.slice(first, batch.starts.size()), batch, reached);
    const Column unread = Column::absent(rows.size());
    parts.push_back({arguments.wants(start_column) ? starts_of(rows, batch) : unread,
                     arguments.wants(node_column) ? nodes_of(rows) : unread,
                     arguments.wants(distance_column) ? distances_of(rows) : unread,
                     arguments.wants(parent_column) ? parents_of(rows) : unread,
                     wants_ids ? last_edges_of(rows, graph, terms) : unread});
  };
  search_in_batches(graph, terms, origins, add_rows);
  return table_of(concatenate_rows(parts));
}

TESTS_EDGES(k_hop)(const Arguments &, const Graph &shared) { return can_test_edges(shared, {}); }

// An unweighted search from the whole list, without its parents.
OPERATOR(k_hop)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  SearchTerms terms{arguments.choice<Direction>("direction")};
  if (arguments.integer("hops") >= 0)
    terms.max_distance = static_cast<double>(arguments.integer("hops"));

  const Array<Key> keys = number_ascending(arguments.list("nodes")).keys;
  const Origins origins{graph.nodes.find_all({keys, {}}), false, {}, {}};
  const ReachedRows rows = rows_of(graph, keys, origins, search(graph, terms, origins));
  const Array<Key> nodes(rows.size());
  const Array<Node> hops(rows.size());
  for_each(rows.size(), [=] DEVICE(int64_t row) {
    nodes[row] = rows.key(row);
    hops[row] = static_cast<Node>(rows.distance(row));
  });
  return table_of({nodes, hops});
}

}  // namespace gpugraph
