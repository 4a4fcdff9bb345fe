// Unweighted paths between pairs, by a breadth-first search from each end (Pohl, 1971). The side
// with fewer edges ahead goes next.
//
// Where the two meet depends on that order, which is chosen for a whole batch. So the path is not
// joined there: the forward search goes on to the goal, through only those nodes that the backward
// search shows to be on a shortest path. It finds the same parents as it would have alone.
#include "search/search_methods.h"

namespace gpugraph {
namespace {

// One side. It has met the other once it has reached a place that the other has.
struct Side : OverPlaces {
  Array<Step> other_steps;
  // For each search, INT32_MAX until the sides have met: the length of its shortest path, and how
  // many hops this side and the other had taken by then.
  Array<int32_t> lengths;
  Array<int32_t> hops_at_meeting;
  Array<int32_t> other_hops_at_meeting;
  bool goes_on_to_goal;
  int64_t last_level;  // for the searches that have not met

  static DEVICE int32_t hops_in(Step step) { return static_cast<int32_t>(step >> 32); }

  // The level in which the sides meet is completed as if they had not, so that it does not matter
  // when a thread sees the meeting.
  DEVICE bool is_past_meeting(int32_t search, int32_t level) const {
    return level > cached_load(hops_at_meeting[search]);
  }

  DEVICE Visit visit(Place place) const {
    Visit edges = OverPlaces::visit(place);
    const int32_t level = hops_in(steps[place]) + 1;
    const bool is_useful = is_past_meeting(edges.search, level)
                               ? goes_on_to_goal && hops_in(other_steps[place]) > 0
                               : level <= last_level;
    if (!is_useful) edges.count = 0;
    return edges;
  }

  DEVICE Join relax(const Visit &from, Offset edge, int32_t level) const {
    if (is_past_meeting(from.search, level)) {
      Place place = places.find(from.search, csr.targets[edge]);
      return Join::next_if(place != no_place &&
                               hops_in(other_steps[place]) == lengths[from.search] - level &&
                               take_step(place, from.node, level),
                           place);
    }
    Place place = places.add(from.search, csr.targets[edge]);
    if (place == no_place) return Join::halt();
    if (!take_step(place, from.node, level)) return Join::none();
    note_any_meeting(from.search, place, level);
    return Join::next_if(true, place);
  }

  // All meetings within a level are alike: an earlier level would have found any shorter one.
  DEVICE void note_any_meeting(int32_t search, Place place, int32_t level) const {
    if (other_steps[place] == no_step) return;
    atomic_store(lengths[search], level + hops_in(other_steps[place]));
    atomic_store(hops_at_meeting[search], level);
    atomic_store(other_hops_at_meeting[search], hops_in(other_steps[place]));
  }
};

void begin(Frontier &frontier, const Side &side, const Array<Node> &ends) {
  offer(frontier, side, ends.size(), [=] DEVICE(int64_t i) {
    auto search = static_cast<int32_t>(i);
    Join join = side.start(search, ends[i]);
    if (join.kind == Join::Kind::next) side.note_any_meeting(search, join.item, 0);
    return join;
  });
  frontier.turn();
}

}  // namespace

std::optional<Reached> search_from_both_ends(const Graph &graph, const SearchTerms &terms,
                                             const Origins &origins, const Places &places) {
  // Changing sides costs a launch, so a side keeps its turn until it has this many more edges.
  constexpr int64_t slack = on_gpu ? 4096 : 16;
  const int64_t searches = origins.searches(), most = most_hops(terms);
  const Array<Step> steps = filled(2 * places.size, no_step);
  const Array<Step> ahead = steps.slice(0, places.size);
  const Array<Step> behind = steps.slice(places.size, places.size);
  const Array<int32_t> meetings = filled<int32_t>(3 * searches, INT32_MAX);
  auto make_side = [&](Direction direction, bool is_forward) {
    return Side{{adjacency(graph, direction).csr, places, is_forward ? ahead : behind, INT64_MAX},
                is_forward ? behind : ahead,
                meetings.slice(0, searches),
                meetings.slice(is_forward ? searches : 2 * searches, searches),
                meetings.slice(is_forward ? 2 * searches : searches, searches),
                is_forward,
                most};
  };
  Side forward = make_side(terms.direction, true);
  const Side backward = make_side(opposite(terms.direction), false);
  Frontier front(places.size), back(places.size);
  begin(back, backward, origins.goals);
  begin(front, forward, origins.starts);

  while (!front.empty() && !front.halted() && !back.halted()) {
    const int64_t levels_left = most - front.level() - back.level();
    if (!back.empty() && levels_left > 0 && back.edges() < front.edges()) {
      advance(back, backward, {levels_left, 2 * front.edges() + slack});
      // A search that has not met by the time that the backward side ends never will.
      forward.last_level = back.empty() ? 0 : most - back.level();
    } else {
      bool is_alone = back.empty() || levels_left <= 0;
      advance(front, forward, {INT32_MAX, is_alone ? INT64_MAX : 2 * back.edges() + slack});
    }
  }
  if (front.halted() || back.halted()) return std::nullopt;
  return Reached{places, ahead, {}, false, 31, front.total_edges() + back.total_edges()};
}

}  // namespace gpugraph
