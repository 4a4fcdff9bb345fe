// Unweighted `shortest_paths` for a few pairs that are near each other.
#include "search/search_terms.h"
#include "small/call.h"
#include "small/pair_search.h"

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

struct ShortestPaths : PairSearch {
  SmallList starts;
  SmallList goals;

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
      } else if (start != no_node && goal != no_node &&
                 find_path(team, start, goal, forward, [](EdgeRef) { return true; })) {
        add_rows(team, pair, forward, goal, result);
      }
      team.rewind(mark);
    }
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
  return call.run({{TYPE_INT32},
                   call.keys(),
                   call.keys(),
                   {TYPE_INT32},
                   call.keys(),
                   call.ids(),
                   {TYPE_FLOAT64}},
                  ShortestPaths{{call.graph(), call.lists(direction),
                                 call.lists(opposite(direction)), arguments.number("max_distance")},
                                starts,
                                goals});
}

}  // namespace gpugraph
