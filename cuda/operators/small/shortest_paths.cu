// Unweighted `shortest_paths` for a few pairs that are near each other.
//
// Searches from both ends grow, the cheaper one first, until they meet. The forward search then
// goes on through the backward one's levels, which hold the rest of every shortest path. So each
// node of the path has the smallest parent, as it would in a search from the start alone.
#include "search/search_terms.h"
#include "small/call.h"
#include "small/levels.h"

namespace gpugraph {
namespace {

// Pairs are searched one after another.
constexpr int32_t most_pairs = 16;

enum PathColumn : int {
  pair_column,
  start_column,
  goal_column,
  step_column,
  node_column,
  edge_id_column,
  distance_column
};

struct ShortestPaths {
  SmallGraph graph;
  EdgeLists outward;
  EdgeLists inward;
  SmallList starts;
  SmallList goals;
  double max_distance;

  DEVICE void operator()(Team &team, ResultWriter &result) const {
    auto *ends = team.take<Node>(2 * int64_t{starts.size});
    team.for_each(2 * starts.size, [&](int i) {
      const SmallList &list = i % 2 == 0 ? starts : goals;
      ends[i] = list.is_null(team, i / 2) ? no_node : graph.nodes.find(list.key(team, i / 2));
    });
    const Team::Mark mark = team.mark();
    for (int pair = 0; pair < starts.size && !team.gave_up(); pair++) {
      if (starts.is_null(team, pair) || goals.is_null(team, pair)) continue;
      const int first = 2 * pair;
      const Node start = ends[first], goal = ends[first + 1];
      Levels forward(true);
      // A pair of equal keys has a path of one node, even if the graph lacks it.
      if (graph.nodes.base.compare_keys(starts.key(team, pair), goals.key(team, pair)) == 0) {
        add_rows(team, pair, forward, no_node, result);
      } else if (start != no_node && goal != no_node && find_path(team, start, goal, forward)) {
        add_rows(team, pair, forward, goal, result);
      }
      team.rewind(mark);
    }
  }

  DEVICE Entries last_entries(Team &team, const Levels &levels, const EdgeLists &lists) const {
    return {team, graph, lists, levels.last_level_size(),
            [&](int i) { return levels.node(levels.last_level() + i); }};
  }

  // If there is a path, the goal ends up in the last level.
  DEVICE bool find_path(Team &team, Node start, Node goal, Levels &forward) const {
    Levels backward(false);
    forward.add_starts(team, 1, [&](int) { return start; });
    backward.add_starts(team, 1, [&](int) { return goal; });
    for (int meetings = 0; meetings == 0; meetings = team.end_count()) {
      if (forward.last_level_size() == 0 || backward.last_level_size() == 0 ||
          forward.depth() + backward.depth() + 1 > max_distance)
        return false;
      const Team::Mark mark = team.mark();
      const Entries ahead = last_entries(team, forward, outward);
      const Entries behind = last_entries(team, backward, inward);
      const bool goes_forward = ahead.most() <= behind.most();
      Levels &growing = goes_forward ? forward : backward;
      const Levels &other = goes_forward ? backward : forward;
      growing.advance(team, goes_forward ? ahead : behind, [](int, const Entry &) { return true; });
      team.give_back(mark);
      team.for_each(growing.last_level_size(), [&](int i) {
        if (other.contains(growing.node(growing.last_level() + i))) team.count();
      });
    }
    for (int depth = backward.depth() - 1; depth >= 0 && !team.gave_up(); depth--)
      enter_level(team, forward, backward, depth);
    return !team.gave_up();
  }

  // Extends `forward` into the backward search's level at this depth. It walks that level's inward
  // edges, as the backward search did, since the outward edges of a meeting point may be a hub's.
  DEVICE void enter_level(Team &team, Levels &forward, const Levels &backward, int depth) const {
    const Team::Mark mark = team.mark();
    const int first = backward.place_of(depth, 0), count = backward.place_of(depth + 1, 0) - first;
    const int before = forward.depth();
    const Entries entries(team, graph, inward, count,
                          [&](int i) { return backward.node(first + i); });
    forward.add_level(team, count, [&](const auto &offer) {
      entries.for_each(team, [&](int i, const Entry &entry) {
        const int parent = forward.row_of(before, entry.neighbour);
        if (parent != Levels::no_row) offer(parent, backward.node(first + i));
      });
    });
    team.give_back(mark);
  }

  DEVICE void add_rows(Team &team, int pair, const Levels &forward, Node goal,
                       ResultWriter &result) const {
    const int length = goal == no_node ? 0 : forward.depth();
    result.add_rows(team, length + 1, [&](int step, const ResultRow &row) {
      row.set(pair_column, pair);
      row.set_key(start_column, team, starts, pair);
      row.set_key(goal_column, team, goals, pair);
      row.set(step_column, step);
      row.set(distance_column, static_cast<double>(step));
      if (step == 0) {
        row.set_key(node_column, team, starts, pair);
        return row.set_null(edge_id_column);
      }
      int at = forward.row_of(length, goal);
      while (forward.depth(at) > step) at = forward.parent(at);
      row.set_key(node_column, graph.nodes.key(forward.node(at)));
      if (!row.wants(edge_id_column)) return;
      const Node parent = forward.node(forward.parent(at));
      graph.write(row, edge_id_column,
                  graph.best_edge(team, outward, false, parent, forward.node(at)), Attributes::id);
    });
  }
};

}  // namespace

SMALL_OPERATOR(shortest_paths)(SmallCall &call) {
  const Arguments &arguments = call.arguments;
  const SmallList starts = call.list("src"), goals = call.list("dst");
  if (starts.size != goals.size || starts.size > most_pairs || arguments.flag("weighted"))
    throw NotSmall{};
  call.input("graph");
  const auto direction = arguments.choice<Direction>("direction");
  return call.run(
      {{TYPE_INT32},
       call.keys(),
       call.keys(),
       {TYPE_INT32},
       call.keys(),
       call.ids(),
       {TYPE_FLOAT64}},
      ShortestPaths{call.graph(), call.lists(direction), call.lists(opposite(direction)), starts,
                    goals, arguments.number("max_distance")});
}

}  // namespace gpugraph
