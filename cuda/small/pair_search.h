// A team's search for a path with the fewest edges between two nodes.
//
// Searches from both ends grow, the cheaper one first, until they meet. The forward search then
// goes on through the backward one's levels, which hold the rest of every shortest path. So each
// node of the path has the smallest parent, as it would in a search from the start alone.
#pragma once

#include "small/levels.h"

namespace gpugraph {

struct PairSearch {
  SmallGraph graph;
  EdgeLists outward;
  EdgeLists inward;
  double max_distance;

  DEVICE Entries last_entries(Team &team, const Levels &levels, const EdgeLists &lists) const {
    return {team, graph, lists, levels.last_level_size(),
            [&](int i) { return levels.node(levels.last_level() + i); }};
  }

  // If there is a path, the goal ends up in the last level. Only the edges are taken for which
  // follows(edge) is true.
  template <class Follows>
  DEVICE bool find_path(Team &team, Node start, Node goal, Levels &forward,
                        const Follows &follows) const {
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
      growing.advance(team, goes_forward ? ahead : behind,
                      [&](int, const Entry &entry) { return follows(entry.edge); });
      team.give_back(mark);
      team.for_each(growing.last_level_size(), [&](int i) {
        if (other.contains(growing.node(growing.last_level() + i))) team.count();
      });
    }
    for (int depth = backward.depth() - 1; depth >= 0 && !team.gave_up(); depth--)
      enter_level(team, forward, backward, depth, follows);
    return !team.gave_up();
  }

  // Extends `forward` into the backward search's level at this depth. It walks that level's inward
  // edges, as the backward search did, since the outward edges of a meeting point may be a hub's.
  template <class Follows>
  DEVICE void enter_level(Team &team, Levels &forward, const Levels &backward, int depth,
                          const Follows &follows) const {
    const Team::Mark mark = team.mark();
    const int first = backward.place_of(depth, 0), count = backward.place_of(depth + 1, 0) - first;
    const int before = forward.depth();
    const Entries entries(team, graph, inward, count,
                          [&](int i) { return backward.node(first + i); });
    forward.add_level(team, count, [&](const auto &offer) {
      entries.for_each(team, [&](int i, const Entry &entry) {
        const int parent = forward.row_of(before, entry.neighbour);
        if (parent != Levels::no_row && follows(entry.edge))
          offer(parent, backward.node(first + i));
      });
    });
    team.give_back(mark);
  }
};

}  // namespace gpugraph
