// Unweighted paths between pairs, by a breadth-first search from each end (Pohl, 1971). The side
// with fewer edges ahead goes next. That is chosen for the whole batch, or for each search alone
// when a hub lies ahead. So a search's hops are read from its steps, and not from the level.
//
// Where the sides meet depends on that order. So the path is not joined there: the forward search
// goes on to the goal, through only those nodes that the backward search shows to be on a shortest
// path. It finds the same parents as it would have alone.
#include "search/hubs.h"
#include "search/search_methods.h"

namespace gpugraph {
namespace {

DEVICE int32_t hops_in(Step step) { return static_cast<int32_t>(step >> 32); }

// One side. The sides meet when one reaches a place that the other has reached.
struct Side : OverPlaces {
  struct Visit : OverPlaces::Visit {
    int32_t hops;
  };

  Array<Step> other_steps;
  // For each search: how many levels each side has taken, and the most edges that a path may have.
  // A meeting lowers that limit to its own length. The level of the meeting is then still within
  // the limit, so it does not matter when a thread sees the change, and no later level is.
  Array<int32_t> depths;
  Array<int32_t> other_depths;
  Array<int32_t> limits;

  DEVICE Visit visit(Place place) const {
    Visit from{OverPlaces::visit(place), hops_in(atomic_load(steps[place]))};
    if (int64_t{from.hops} + other_depths[from.search] >= cached_load(limits[from.search]))
      from.count = 0;
    return from;
  }
  DEVICE int64_t degree(Place place) const { return visit(place).count; }

  DEVICE Join relax(const Visit &from, Offset edge, int32_t) const {
    if (!follows(edge)) return Join::none();
    const Place place = places.add(from.search, csr.targets[edge]);
    if (place == no_place) return Join::halt();
    const int32_t hops = from.hops + 1;
    if (!take_step(place, from.node, hops)) return Join::none();
    if (cached_load(depths[from.search]) != hops) atomic_store(depths[from.search], hops);
    return meet_or_join(from.search, place, hops);
  }

  // All meetings within a level are equally long: an earlier level would have found a shorter one.
  DEVICE Join meet_or_join(int32_t search, Place place, int32_t hops) const {
    if (other_steps[place] == no_step) return Join::next_if(true, place);
    atomic_store(limits[search], hops + hops_in(other_steps[place]));
    return Join::none();
  }
};

void begin(Frontier &frontier, const Side &side, const Array<Node> &ends) {
  offer(frontier, side, ends.size(), [=] DEVICE(int64_t i) {
    auto search = static_cast<int32_t>(i);
    const Join join = side.start(search, ends[i]);
    return join.kind == Join::Kind::next ? side.meet_or_join(search, join.item, 0) : join;
  });
  frontier.turn();
}

// For each search, the edges of the side's current level.
Array<int64_t> edges_ahead(const Frontier &frontier, const Side &side) {
  const Array<Place> items = frontier.items();
  Array<int64_t> edges = zeros<int64_t>(side.limits.size());
  for_each(items.size(), [=] DEVICE(int64_t i) {
    const Side::Visit from = side.visit(items[i]);
    if (from.count > 0) atomic_add(edges[from.search], from.count);
  });
  return edges;
}

enum class Move : uint8_t { end, wait, go };

// Takes a level in each search in which this side is the cheaper. The other searches' items wait
// for the next level, unless a side has no edges left and so their search is over.
//
// `waited` counts the items that each search has kept waiting. A side goes anyway once that has
// cost as much as its edges would, so waiting can only double the work.
void advance_where_cheaper(Frontier &frontier, const Side &side, const Array<int64_t> &own_edges,
                           const Array<int64_t> &other_edges, const Array<int64_t> &waited) {
  const Array<Move> moves = tabulate<Move>(waited.size(), [=] DEVICE(int64_t search) {
    if (own_edges[search] == 0 || other_edges[search] == 0) return Move::end;
    return own_edges[search] > other_edges[search] + waited[search] ? Move::wait : Move::go;
  });
  const Array<Place> items = frontier.items().clone();
  offer(frontier, side, items.size(), [=] DEVICE(int64_t i) {
    return Join::next_if(moves[side.places.at(items[i]).search] == Move::go, items[i]);
  });
  frontier.turn();
  offer(frontier, side, items.size(), [=] DEVICE(int64_t i) {
    const int32_t search = side.places.at(items[i]).search;
    if (moves[search] == Move::wait) atomic_add(waited[search], int64_t{1});
    return Join::next_if(moves[search] == Move::wait, items[i]);
  });
  if (frontier.empty()) {
    frontier.turn();
  } else {
    advance(frontier, side, {1});
  }
}

// Returns false if the table fills.
bool search_until_met(Frontier &front, const Side &forward, Frontier &back, const Side &backward) {
  // Changing sides costs a launch, so a side keeps its turn until it has this many more edges.
  constexpr int64_t slack = on_gpu ? 4096 : 16;
  const int64_t searches = forward.limits.size();
  const Array<int64_t> waited = zeros<int64_t>(searches > 1 ? searches : 0);
  while (!front.halted() && !back.halted()) {
    if (front.edges() == 0 || back.edges() == 0) return true;
    const bool goes_forward = front.edges() <= back.edges();
    Frontier &cheaper = goes_forward ? front : back, &dearer = goes_forward ? back : front;
    if (searches > 1 && cheaper.tally().widest > hub_degree) {
      const Array<int64_t> ahead = edges_ahead(front, forward),
                           behind = edges_ahead(back, backward);
      advance_where_cheaper(front, forward, ahead, behind, waited);
      if (!front.halted()) advance_where_cheaper(back, backward, behind, ahead, waited);
    } else {
      advance(cheaper, goes_forward ? forward : backward, {INT32_MAX, 2 * dearer.edges() + slack});
    }
  }
  return false;
}

// The forward search after the meeting. Each step must be one hop nearer to the goal.
struct TowardsGoal : OverPlaces {
  struct Visit : OverPlaces::Visit {
    int32_t hops;
    int32_t hops_left;
    bool walks_shortlist;
  };

  Array<Step> steps_from_goal;
  Shortlists shortlists;

  DEVICE Visit visit(Place place) const {
    Visit from{OverPlaces::visit(place), hops_in(atomic_load(steps[place])),
               hops_in(steps_from_goal[place]), false};
    if (from.hops_left == 0) from.count = 0;
    if (shortlists.is_quicker(from.search, from.count)) {
      from.first = shortlists.offsets[from.search];
      from.count = shortlists.size(from.search);
      from.walks_shortlist = true;
    }
    return from;
  }
  DEVICE int64_t degree(Place place) const { return visit(place).count; }

  DEVICE Join relax(const Visit &from, Offset entry, int32_t) const {
    const Node next = from.walks_shortlist ? shortlists.nodes[entry] : csr.targets[entry];
    const Place place = places.find(from.search, next);
    if (place == no_place || hops_in(steps_from_goal[place]) != from.hops_left - 1)
      return Join::none();
    if (from.walks_shortlist ? find_edge(csr, from.node, next) < 0 : !follows(entry))
      return Join::none();
    return Join::next_if(take_step(place, from.node, from.hops + 1), place);
  }
};

void go_on_to_goals(Frontier &frontier, TowardsGoal rule, int64_t searches) {
  frontier.restart();
  offer(frontier, rule, rule.places.size, [=] DEVICE(int64_t place) {
    return Join::next_if(rule.steps[place] != no_step && rule.steps_from_goal[place] != no_step,
                         place);
  });
  frontier.turn();

  // Making the shortlists takes a pass over the places, which a level of this many edges repays.
  // They are of no use where edges are tested, since find_edge() tests none.
  int64_t worth_shortlists = rule.follows.test.passes_all() ? rule.places.size / 4 : INT64_MAX;
  while (frontier.edges() > 0) {
    if (frontier.edges() <= worth_shortlists || frontier.tally().widest <= hub_degree) {
      advance(frontier, rule, {INT32_MAX, worth_shortlists});
      continue;
    }
    rule.shortlists = shortlists_of({rule.places, rule.steps_from_goal, {}}, searches);
    worth_shortlists = INT64_MAX;
    // The same level again, so that its tally no longer counts all of a hub's edges.
    const Array<Place> items = frontier.items();
    offer(frontier, rule, items.size(),
          [=] DEVICE(int64_t i) { return Join::next_if(true, items[i]); });
    frontier.turn();
  }
}

}  // namespace

std::optional<Reached> search_from_both_ends(const Graph &graph, const SearchTerms &terms,
                                             const Origins &origins, const Places &places) {
  const int64_t searches = origins.searches();
  const Array<Step> steps = filled(2 * places.size, no_step);
  const Array<Step> ahead = steps.slice(0, places.size);
  const Array<Step> behind = steps.slice(places.size, places.size);
  const Array<int32_t> depths = zeros<int32_t>(2 * searches);
  const Array<int32_t> limits = filled(searches, static_cast<int32_t>(most_hops(terms)));
  auto make_side = [&](Direction direction, bool is_forward) {
    return Side{{adjacency(graph, direction).csr, places, is_forward ? ahead : behind, INT64_MAX,
                 entry_test(graph, direction)},
                is_forward ? behind : ahead,
                depths.slice(is_forward ? 0 : searches, searches),
                depths.slice(is_forward ? searches : 0, searches),
                limits};
  };
  const Side forward = make_side(terms.direction, true);
  const Side backward = make_side(opposite(terms.direction), false);
  Frontier front(places.size), back(places.size);
  begin(back, backward, origins.goals);
  begin(front, forward, origins.starts);
  if (!search_until_met(front, forward, back, backward)) return std::nullopt;

  const int64_t edges_followed =
      front.total_edges() - front.edges() + back.total_edges() - back.edges();
  go_on_to_goals(front, {{forward.csr, places, ahead, INT64_MAX, forward.follows}, behind, {}},
                 searches);
  return Reached{places, ahead, {}, false, 31, edges_followed};
}

}  // namespace gpugraph
