// A shortest path for each pair. The pairs are searched side by side (search/search_terms.h),
// and each path is then read backwards from its goal: once to count its nodes, and once to list
// them.
#include "dispatch/filters.h"
#include "forms/edge_lengths.h"
#include "operators/paths/reached_rows.h"

namespace gpugraph {
namespace {

constexpr size_t edge_id_column = 5;

struct Pairs {
  Nullable<Key> src;
  Nullable<Key> dst;

  DEVICE bool is_null(int64_t i) const { return src.is_null(i) || dst.is_null(i); }
  // Such a pair has a path of one node, even if the graph lacks it.
  DEVICE bool is_one_node(int64_t i) const { return !is_null(i) && src[i] == dst[i]; }
};

Origins origins_of(const Graph &graph, const Pairs &pairs) {
  const KeyMap nodes = graph.nodes;
  Origins origins{Array<Node>(pairs.src.size()), true, Array<Node>(pairs.src.size()), {}};
  for_each(pairs.src.size(), [=] DEVICE(int64_t i) {
    const Node start = pairs.is_null(i) ? no_node : nodes.find(pairs.src[i]);
    const Node goal = start == no_node ? no_node : nodes.find(pairs.dst[i]);
    origins.starts[i] = goal == no_node ? no_node : start;
    origins.goals[i] = goal;
  });
  return origins;
}

// Calls visit(search, k, place) for the place k steps before each goal that was reached. A thread
// follows one path, for a bounded number of steps in a launch. Waits for the device.
template <class Visit>
void walk_back(const Origins &batch, const Reached &reached, Visit visit) {
  constexpr int64_t steps_per_launch = 1 << 13;
  const Array<Place> cursors(batch.searches());
  for (int64_t done = 0;; done += steps_per_launch) {
    auto has_more = [=] DEVICE(int64_t search) {
      Place place = done > 0 ? cursors[search] : no_place;
      if (done == 0 && batch.goals[search] != no_node) {
        place = reached.places.find(static_cast<int32_t>(search), batch.goals[search]);
        if (!reached.contains(place)) place = no_place;
      }
      for (int64_t k = 0; k < steps_per_launch && place != no_place; k++) {
        visit(search, done + k, place);
        place = reached.parent_place(place);
      }
      cursors[search] = place;
      return place != no_place;
    };
    if (find_first(cursors.size(), has_more) < 0) return;
  }
}

struct FoundPaths {
  Segments rows;        // one segment for each search
  Array<Place> places;  // by row; no_place for a node that the graph lacks
};

FoundPaths list_paths(const Pairs &pairs, int64_t first, const Origins &batch,
                      const Reached &reached) {
  const Array<int64_t> sizes = zeros<int64_t>(batch.searches());
  walk_back(batch, reached,
            [=] DEVICE(int64_t search, int64_t k, Place) { sizes[search] = k + 1; });
  const Segments rows = segments_from_sizes(sizes.size(), [=] DEVICE(int64_t search) {
    return pairs.is_one_node(first + search) ? 1 : sizes[search];
  });
  const Array<Place> places = all_ones<Place>(rows.total);
  walk_back(batch, reached, [=] DEVICE(int64_t search, int64_t k, Place place) {
    places[rows.offsets[search + 1] - 1 - k] = place;
  });
  return {rows, places};
}

Column edges_of(const Graph &graph, const SearchTerms &terms, const Array<Place> &places,
                const Reached &reached) {
  const Array<Node> parents(places.size()), nodes(places.size());
  for_each(places.size(), [=] DEVICE(int64_t row) {
    parents[row] = places[row] == no_place ? no_node : reached.parent(places[row]);
    nodes[row] = places[row] == no_place ? no_node : reached.places.at(places[row]).node;
  });
  return ids_of(graph, best_edges(graph, terms.direction, terms.weighted, parents, nodes));
}

// Without the ids.
std::vector<Column> columns_of(const FoundPaths &paths, const Pairs &pairs, int64_t first,
                               const Array<Key> &keys, const Reached &reached) {
  const int64_t count = paths.rows.total;
  const Array<int64_t> positions(count), steps(count);
  const Array<Key> src(count), dst(count), nodes(count);
  const Array<double> distances(count);
  for_each(count, [=] DEVICE(int64_t row) {
    const int64_t search = paths.rows.owner(row), pair = first + search;
    const Place place = paths.places[row];
    positions[row] = pair;
    src[row] = pairs.src[pair];
    dst[row] = pairs.dst[pair];
    steps[row] = row - paths.rows.offsets[search];
    nodes[row] = place == no_place ? src[row] : keys[reached.places.at(place).node];
    distances[row] = place == no_place ? 0 : reached.distance(place);
  });
  return {positions, src, dst, steps, nodes, Column::absent(count), distances};
}

SearchTerms terms_of(const Arguments &arguments) {
  return {arguments.choice<Direction>("direction"), arguments.flag("weighted"),
          arguments.number("max_distance")};
}

}  // namespace

TESTS_EDGES(shortest_paths)(const Arguments &arguments, const Graph &shared) {
  return can_test_edges(shared, terms_of(arguments));
}

OPERATOR(shortest_paths)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  const Pairs pairs{arguments.list("src"), arguments.list("dst")};
  const SearchTerms terms = terms_of(arguments);

  std::vector<std::vector<Column>> parts;
  auto add_rows = [&](int64_t first, const Origins &batch, const Reached &reached) {
    const FoundPaths paths = list_paths(pairs, first, batch, reached);
    parts.push_back(columns_of(paths, pairs, first, graph.nodes.keys, reached));
    if (arguments.wants(edge_id_column) && graph.ids.size() > 0)
      parts.back()[edge_id_column] = edges_of(graph, terms, paths.places, reached);
  };
  search_in_batches(graph, terms, origins_of(graph, pairs), add_rows);
  return table_of(concatenate_rows(parts));
}

}  // namespace gpugraph
