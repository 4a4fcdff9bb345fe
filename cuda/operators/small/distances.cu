// `k_hop` and `distances` that reach few nodes.
//
// Weighted distances come from Bellman and Ford's method, in rounds. A breadth-first search along
// the tight edges then finds their parents, as in search/search_nearest_first.cu.
#include <cfloat>

#include "search/search_terms.h"
#include "small/call.h"
#include "small/levels.h"

namespace gpugraph {
namespace {

// Searches apart run one after another.
constexpr int32_t most_searches = 64;

// -1 for a column that the function does not have.
struct Columns {
  int start, node, distance, parent, id;
};
constexpr Columns of_distances{0, 1, 2, 3, 4}, of_k_hop{-1, 0, 1, -1, -1};

// A value in the table of distances. Its lowest bit says that the node's edges are yet to be
// relaxed, so offering the same distance again does not lower it.
struct Known {
  DEVICE static uint64_t waiting(double distance) { return bit_cast<uint64_t>(distance) << 1 | 1; }
  DEVICE static double distance(uint64_t value) { return bit_cast<double>(value >> 1); }
};

struct Distances {
  SmallGraph graph;
  EdgeLists lists;
  SmallList starts;
  SearchTerms terms;
  bool apart;
  Columns columns;

  // One search, which starts from these items of the list.
  struct Search {
    const FoundKeys &found;
    int first_item;
    int items;
    Levels levels;
    NodeTable known;  // only if it is weighted

    DEVICE Node start(int i) const { return found.nodes[first_item + i]; }
    DEVICE double known_distance(Node node) const {
      const int slot = known.find(node);
      return slot < 0 ? INFINITY : Known::distance(known.value(slot));
    }
  };

  DEVICE void operator()(Team &team, ResultWriter &result) const {
    const FoundKeys found(team, graph.nodes, starts);
    const Team::Mark mark = team.mark();
    for (int i = 0; i < (apart ? starts.size : 1) && !team.gave_up(); i++) {
      if (apart && found.is_first[i] == 0) continue;
      Search search{found, i, apart ? 1 : starts.size, Levels(terms.wants_parents),
                    NodeTable(true)};
      if (terms.weighted) find_distances(team, search);
      find_levels(team, search);
      add_rows(team, search, result);
      team.rewind(mark);
    }
  }

  // The entries of those of the nodes that the search passes through.
  template <class NodeOf>
  DEVICE Entries entries_of(Team &team, int count, bool are_starts, const NodeOf &node_of) const {
    auto *nodes = team.borrow<Node>(count);
    team.for_each(count, [&](int i) { nodes[i] = node_of(i); });
    if (!are_starts && terms.max_degree != INT64_MAX) drop_hubs(team, nodes, count);
    return {team, graph, lists, count, [&](int i) { return nodes[i]; }};
  }

  // A node's edges are counted only where its degree in the base leaves a doubt.
  DEVICE void drop_hubs(Team &team, Node *nodes, int count) const {
    auto *degrees = team.borrow<int32_t>(count);
    team.for_each(count, [&](int i) {
      degrees[i] = 0;
      const int64_t least = graph.range(lists, nodes[i], 0).count - graph.nodes.removed.size;
      if (!graph.hides_edges() && least > terms.max_degree) nodes[i] = no_node;
    });
    const Entries entries(team, graph, lists, count, [&](int i) { return nodes[i]; });
    entries.for_each(team, [&](int i, const Entry &) { atomic_add(degrees[i], 1); });
    team.for_each(count, [&](int i) {
      if (degrees[i] > terms.max_degree) nodes[i] = no_node;
    });
  }

  DEVICE void find_distances(Team &team, Search &search) const {
    NodeTable &known = search.known;
    const double farthest = lesser(terms.max_distance, DBL_MAX);
    auto offer = [&](Node node, double distance) {
      const NodeTable::Inserted place = known.insert(node);
      if (place.is_new) team.count();
      lower_to(known.value(place.slot), Known::waiting(distance));
    };
    known.reserve(team, search.items);
    team.for_each(search.items, [&](int i) {
      if (search.start(i) != no_node) offer(search.start(i), 0);
    });

    for (int reached = team.end_count(), round = 0;; reached += team.end_count(), round++) {
      const Team::Mark mark = team.mark();
      auto *nodes = team.borrow<Node>(reached);
      auto *distances = team.borrow<double>(reached);
      team.for_each(known.slots(), [&](int slot) {
        if (known.node(slot) == no_node || known.value(slot) % 2 == 0) return;
        const int i = team.count();
        nodes[i] = known.node(slot);
        distances[i] = Known::distance(--known.value(slot));
      });
      const int waiting = team.end_count();
      if (waiting == 0) return team.give_back(mark);

      const Entries entries =
          entries_of(team, waiting, round == 0, [&](int i) { return nodes[i]; });
      known.reserve(team, int64_t{reached} + entries.most());
      entries.for_each(team, [&](int i, const Entry &entry) {
        const double distance = distances[i] + graph.weight(entry.edge);
        if (distance <= farthest) offer(entry.neighbour, distance);
      });
      team.give_back(mark);
    }
  }

  DEVICE void find_levels(Team &team, Search &search) const {
    Levels &levels = search.levels;
    levels.add_starts(team, search.items, [&](int i) { return search.start(i); });
    while (levels.last_level_size() > 0 &&
           (terms.weighted || levels.depth() + 1 <= terms.max_distance)) {
      const Team::Mark mark = team.mark();
      const int first = levels.last_level();
      const Entries entries = entries_of(team, levels.last_level_size(), levels.depth() == 0,
                                         [&](int i) { return levels.node(first + i); });
      levels.advance(team, entries, [&](int row, const Entry &entry) {
        if (!terms.weighted) return true;
        const double distance = search.known_distance(levels.node(row)) + graph.weight(entry.edge);
        return distance < INFINITY && distance == search.known_distance(entry.neighbour);
      });
      team.give_back(mark);
    }
  }

  // A line of the result is a row of the levels, or the complement of an item that the graph lacks.
  DEVICE WordKey key_of(const Team &team, const Search &search, int line) const {
    return line < 0 ? starts.key(team, ~line) : graph.nodes.key(search.levels.node(line));
  }
  DEVICE double distance_of(const Search &search, int line) const {
    if (line < 0) return 0;
    return terms.weighted ? search.known_distance(search.levels.node(line))
                          : search.levels.depth(line);
  }

  DEVICE void add_rows(Team &team, const Search &search, ResultWriter &result) const {
    const Levels &levels = search.levels;
    auto *absent = team.take<int32_t>(search.items);
    team.for_each(search.items, [&](int i) {
      const int item = search.first_item + i;
      if (search.found.is_first[item] != 0 && search.start(i) == no_node)
        absent[team.count()] = ~item;
    });
    const int count = levels.rows() + team.end_count();

    // The levels are in the result's order already, if they are all that there is to it.
    const bool is_in_order = !terms.weighted && count == levels.rows();
    auto *lines = is_in_order ? nullptr : team.take<int32_t>(count);
    if (!is_in_order) {
      team.for_each(count,
                    [&](int i) { lines[i] = i < levels.rows() ? i : absent[i - levels.rows()]; });
      team.sort(lines, count, [&](int a, int b) {
        const double left = distance_of(search, a), right = distance_of(search, b);
        if (left != right) return left < right;
        if (a >= 0 && b >= 0) return levels.node(a) < levels.node(b);
        return graph.nodes.base.compare_keys(key_of(team, search, a), key_of(team, search, b)) < 0;
      });
    }
    result.add_rows(team, count, [&](int i, const ResultRow &row) {
      write(team, search, is_in_order ? i : lines[i], row);
    });
  }

  DEVICE void write(const Team &team, const Search &search, int line, const ResultRow &row) const {
    const Levels &levels = search.levels;
    if (row.wants(columns.node)) row.set_key(columns.node, key_of(team, search, line));
    if (columns.start < 0)
      return row.set(columns.distance, static_cast<int32_t>(distance_of(search, line)));

    row.set(columns.distance, distance_of(search, line));
    if (row.wants(columns.start)) {
      // Without parents there is only one start, and so row 0 is the root of all.
      int root = terms.wants_parents || line < 0 ? line : 0;
      while (root >= 0 && levels.parent(root) != Levels::no_row) root = levels.parent(root);
      row.set_key(columns.start, key_of(team, search, root));
    }
    const int parent = line < 0 ? Levels::no_row : levels.parent(line);
    if (parent == Levels::no_row) {
      row.set_null(columns.parent, true);
      return row.set_null(columns.id);
    }
    if (row.wants(columns.parent)) row.set_key(columns.parent, key_of(team, search, parent));
    if (row.wants(columns.id))
      graph.write(
          row, columns.id,
          graph.best_edge(team, lists, terms.weighted, levels.node(parent), levels.node(line)),
          Attributes::id);
  }
};

}  // namespace

SMALL_OPERATOR(distances)(SmallCall &call) {
  const Arguments &arguments = call.arguments;
  const SmallList starts = call.list("nodes");
  const bool apart = arguments.flag("per_start");
  if (apart && starts.size > most_searches) throw NotSmall{};

  const SmallInput &input = call.input("graph");
  const int64_t max_degree = arguments.integer("max_degree");
  SearchTerms terms{arguments.choice<Direction>("direction"),
                    arguments.flag("weighted") && input.graph().weights.size() > 0,
                    arguments.number("max_distance"), max_degree < 0 ? INT64_MAX : max_degree};
  // Any other weight is an error or no edge, wherever in the graph it is.
  if (terms.weighted && (!has_plain_lengths(input.graph()) ||
                         (input.changes != nullptr && !input.changes->has_plain_lengths())))
    throw NotSmall{};
  terms.wants_parents = (arguments.wants(of_distances.id) && input.has_ids()) ||
                        arguments.wants(of_distances.parent) ||
                        (arguments.wants(of_distances.start) && !apart && starts.size > 1);
  return call.run(
      {call.keys(), call.keys(), {TYPE_FLOAT64}, call.keys(true), call.ids()},
      Distances{call.graph(), call.lists(terms.direction), starts, terms, apart, of_distances});
}

SMALL_OPERATOR(k_hop)(SmallCall &call) {
  const SmallList starts = call.list("nodes");
  call.input("graph");
  SearchTerms terms{call.arguments.choice<Direction>("direction")};
  terms.wants_parents = false;
  if (call.arguments.integer("hops") >= 0)
    terms.max_distance = static_cast<double>(call.arguments.integer("hops"));
  return call.run({call.keys(), {TYPE_INT32}}, Distances{call.graph(), call.lists(terms.direction),
                                                         starts, terms, false, of_k_hop});
}

}  // namespace gpugraph
