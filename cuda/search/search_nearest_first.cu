// Weighted distances, by near and far sets (Davidson, Baxter, Garland and Owens, "Work-efficient
// parallel GPU methods for single-source shortest paths", 2014).
//
// Nodes nearer than a threshold are relaxed level by level until none improves, while the others
// wait on the pile. That is a phase; the next moves the threshold on by a window. A wide window
// wastes work on nodes that later improve, and a narrow one makes many small levels, so the window
// adapts to what the last levels cost. It has no effect on the distances.
//
// Parents are found afterwards, among the tight edges: those whose length is exactly the
// difference between their ends' distances.
//
// In a graph with hubs, a search for a goal first looks backwards from the goal as far as the
// nearest hub, so that it can pass that hub by a shortlist (hubs.h).
#include <cfloat>

#include "forms/edge_lengths.h"
#include "graph/node_sets.h"
#include "primitives/reduce.h"
#include "search/hubs.h"
#include "search/search_methods.h"

namespace gpugraph {
// Named, as nvcc otherwise warns of the members that only the CPU engine calls.
inline namespace nearest_first {

// What small searches backwards from the goals have found. Each stops at hubs, and ends at its
// horizon, which lies a little past its nearest hub. It has missed only ways that pass through a
// hub or are longer than the horizon.
struct GoalSide {
  Reached reached;
  Shortlists shortlists;
  NearestHubs hubs;
  Array<uint64_t> horizons;  // by search, as bits
  double rounding = 0;       // a bound on the relative error of a path's length, several times over

  // Whether every way from `node` to the goal that was missed is longer than one that was found,
  // however the sums round. Only edges to the shortlist can then lie on a shortest path.
  DEVICE bool knows_best_ways(int32_t search, Node node, double distance_so_far,
                              double least_length) const {
    const double missed = lesser(bit_cast<double>(horizons[search]),
                                 hubs.distance_avoiding(search, &node, 1) + least_length);
    if (missed == INFINITY) return true;
    const Place place = reached.places.find(search, node);
    return place != no_place && missed - bit_cast<double>(reached.lengths[place]) >
                                    rounding * (distance_so_far + missed);
  }
};

struct OverLengths : OverPlaces {
  struct Visit : OverPlaces::Visit {
    double distance;
    double farthest;
    bool walks_shortlist;
  };

  Array<double> lengths;
  double hop_length;
  double least_length;        // with the hop_length
  Array<uint64_t> distances;  // as bits
  double max_distance;
  Array<Place> goals;       // may be empty
  GoalSide goal_side = {};  // may be empty, even if there are goals
  // Only searches with targets have these, and those that make a GoalSide. For the latter, a
  // horizon lies `past_hub` beyond a hub.
  Array<uint64_t> horizons = {};
  double past_hub = 0;

  DEVICE double distance(Place place) const {
    return bit_cast<double>(cached_load(distances[place]));
  }
  // Nothing beyond this is of use to the search.
  DEVICE double farthest(int32_t search) const {
    if (!horizons.empty())
      return lesser(max_distance, bit_cast<double>(cached_load(horizons[search])));
    return goals.empty() ? max_distance : lesser(max_distance, distance(goals[search]));
  }

  // For a hub: replaces its edges by the search's shortlist where that will do, and drops a goal's.
  // Their count never rises as the hub gets nearer.
  DEVICE void spare_edges(Place hub, Visit &from) const {
    if (hub == goals[from.search]) from.count = 0;
    if (goal_side.shortlists.is_quicker(from.search, from.count) &&
        goal_side.knows_best_ways(from.search, from.node, distance(hub), least_length)) {
      from.first = goal_side.shortlists.offsets[from.search];
      from.count = goal_side.shortlists.size(from.search);
      from.walks_shortlist = true;
    }
  }
  DEVICE Visit entries_of(Place place) const {
    Visit from{OverPlaces::visit(place), 0, 0, false};
    if (from.count > hub_degree && !goals.empty()) spare_edges(place, from);
    return from;
  }
  DEVICE int64_t degree(Place place) const {
    const int64_t edges = OverPlaces::degree(place);
    return edges > hub_degree ? entries_of(place).count : edges;
  }
  DEVICE Visit visit(Place place) const {
    Visit from = entries_of(place);
    from.distance = distance(place);
    if (!horizons.empty() && csr.degree(from.node) > max_degree)
      lower_to(horizons[from.search], bit_cast<uint64_t>(from.distance + past_hub));
    from.farthest = farthest(from.search);
    if (from.distance + least_length > from.farthest) from.count = 0;
    return from;
  }

  // The edge that an entry of the visit stands for, or -1.
  DEVICE Offset edge_of(const Visit &from, Offset entry) const {
    if (from.walks_shortlist) return shortest_edge(from.node, goal_side.shortlists.nodes[entry]);
    return follows(entry) ? entry : -1;
  }
  // -1 if there is no such edge, or so many that they make `next` a hub. That bounds the loop, and
  // knows_best_ways() has ruled out the ways through other hubs.
  DEVICE Offset shortest_edge(Node hub, Node next) const {
    const Offset first = find_edge(csr, hub, next), last = csr.offsets[hub + 1];
    if (first < 0 || (first + hub_degree < last && csr.targets[first + hub_degree] == next))
      return -1;
    Offset shortest = first;
    for (Offset edge = first + 1; edge < last && csr.targets[edge] == next; edge++)
      if (lengths[edge] < lengths[shortest]) shortest = edge;
    return shortest;
  }
  DEVICE double distance_by(const Visit &from, Offset edge) const {
    return from.distance + (lengths[edge] + hop_length);
  }
  DEVICE void prefetch_edges(Offset first, Offset last) const {
    OverPlaces::prefetch_edges(first, last);
    prefetch(lengths, first, last);
  }
  // Whether the edge may be, or tie with, the best way to its end.
  DEVICE bool is_promising(const Visit &from, Offset edge, int32_t) const {
    return places.is_hashed() ||  // as they always are with a shortlist
           distance_by(from, edge) <= distance(places.find(from.search, csr.targets[edge]));
  }
};

struct NearAndFar : OverLengths {
  double threshold;
  Array<int32_t> last_levels;  // negated: the last level that each place joined by improving
  NodeSet piled;

  DEVICE Join relax(const Visit &from, Offset entry, int32_t level) const {
    const Offset edge = edge_of(from, entry);
    if (edge < 0) return Join::none();
    const double offered = distance_by(from, edge);
    if (offered > from.farthest) return Join::none();
    const Place place = places.add(from.search, csr.targets[edge]);
    if (place == no_place) return Join::halt();
    if (offered >= distance(place)) return Join::none();
    const auto old = bit_cast<double>(atomic_min(distances[place], bit_cast<uint64_t>(offered)));
    if (offered >= old) return Join::none();
    if (offered >= threshold) return piled.claim(place) ? Join::later(place) : Join::none();
    if (atomic_min(last_levels[place], -level) == -level) return Join::none();
    return old < threshold ? Join::again(place) : Join::next_if(true, place);
  }
};

// Decides when a phase ends, and how wide the next is. Costs are in edges.
class Window {
 public:
  explicit Window(const EdgeLengths &edges) {
    auto degree = static_cast<double>(greater<int64_t>(edges.csr.edge_count(), 1)) /
                  static_cast<double>(edges.csr.node_count());
    width_ = usual_width_ = edges.mean_length / degree * (on_gpu ? 1 : 0.5) + edges.hop_length;
  }

  // Whether to give up the phase and put its current level back on the pile.
  bool is_too_wide(const Frontier &frontier) const {
    return waste(frontier) > allowance(frontier) ||
           (frontier.edges() > plenty(frontier) && width_ > 2 * usual_width_ && can_narrow_);
  }

  // Returns the next threshold. `nearest` is the least distance that waits, and `farthest` the
  // greatest in the level that was given up, if any.
  double move_on(const Frontier &frontier, double nearest, double farthest) {
    if (!frontier.empty()) {
      width_ = (farthest > nearest ? lesser(width_, farthest - nearest) : width_) / 2;
    } else if (4 * waste(frontier) < allowance(frontier) && work(frontier) < plenty(frontier)) {
      width_ *= 2;
    }
    first_level_ = frontier.level();
    edges_before_ = frontier.total_edges();
    waste_before_ = frontier.total_repeated_edges();
    return threshold_from(nearest);
  }

  double threshold_from(double nearest) {
    const double least = std::nextafter(nearest, INFINITY);
    const double threshold = greater(nearest + width_, least);
    can_narrow_ = threshold > least;
    width_ = lesser(threshold - nearest, DBL_MAX);
    return threshold;
  }

  // Often enough to notice waste early.
  static constexpr int64_t levels_between_checks = 64;

 private:
  static constexpr int64_t cost_of_level = on_gpu ? 1 << 14 : 1 << 8;
  static constexpr int64_t levels_per_move = 8;
  static constexpr int64_t edges_that_fill_device = on_gpu ? 1 << 22 : 1 << 17;

  int64_t work(const Frontier &frontier) const { return frontier.total_edges() - edges_before_; }
  int64_t waste(const Frontier &frontier) const {
    return frontier.total_repeated_edges() - waste_before_;
  }
  // What the phase would cost anyway.
  int64_t allowance(const Frontier &frontier) const {
    return (work(frontier) - waste(frontier)) / (on_gpu ? 1 : 2) + frontier.piled() +
           (frontier.level() - first_level_ + levels_per_move) * cost_of_level;
  }
  // With more work than this, a wider window gains nothing.
  static int64_t plenty(const Frontier &frontier) {
    return edges_that_fill_device + 4 * frontier.piled();
  }

  double width_;
  double usual_width_;
  bool can_narrow_ = true;
  int64_t first_level_ = 0;
  int64_t edges_before_ = 0;
  int64_t waste_before_ = 0;
};

struct Span {
  double nearest;
  double farthest;
};

struct JoinSpans {
  DEVICE Span operator()(Span a, Span b) const {
    return {lesser(a.nearest, b.nearest), greater(a.farthest, b.farthest)};
  }
};

// The places that may still need relaxing between two phases.
struct Waiting {
  Array<Place> places;  // the pile, then the level that was given up
  int64_t piled;
  double old_threshold;

  // A piled place that came under the threshold has joined a level since.
  DEVICE bool needs_relaxing(const NearAndFar &rule, int64_t i) const {
    const double distance = rule.distance(places[i]);
    return (i >= piled || distance >= old_threshold) &&
           ((rule.goals.empty() && rule.horizons.empty()) ||
            distance <= rule.farthest(rule.places.at(places[i]).search));
  }
};

// Also takes those that no longer wait out of `rule.piled`.
Span span_of(const Waiting &waiting, const NearAndFar &rule) {
  auto span_of_one = [=] DEVICE(int64_t i) {
    const Place place = waiting.places[i];
    const bool was_piled = i < waiting.piled;
    if (waiting.needs_relaxing(rule, i))
      return Span{rule.distance(place), was_piled ? 0 : rule.distance(place)};
    if (was_piled) rule.piled.remove(place);
    return Span{INFINITY, 0};
  };
  return reduce(waiting.places.size(), Span{INFINITY, 0}, span_of_one, JoinSpans{}).read(0);
}

void split(const Frontier &frontier, const Waiting &waiting, const NearAndFar &rule) {
  offer(frontier, rule, waiting.places.size(), [=] DEVICE(int64_t i) {
    const Place place = waiting.places[i];
    if (!waiting.needs_relaxing(rule, i)) return Join::none();
    const bool is_near = rule.distance(place) < rule.threshold, was_piled = i < waiting.piled;
    if (is_near && was_piled) rule.piled.remove(place);
    if (!is_near && !was_piled) rule.piled.add(place);
    return is_near ? Join::next_if(true, place) : Join::later(place);
  });
}

// A large pile then reads its distances, and the next level its edges, with fewer cache misses.
void put_in_order(const Array<Place> &pile, const NodeSet &piled) {
  const Array<uint32_t> words = piled.words;
  auto members = [=] DEVICE(int64_t i) { return count_ones(words[i]); };
  list_bits(offsets_from_sizes(words.size(), members), Items<uint32_t>{words}, pile);
}

void begin_next_phase(Frontier &frontier, NearAndFar &rule, Window &window) {
  const Frontier ended = frontier;
  const Array<Place> pile = frontier.take_pile();
  if (pile.size() > rule.piled.words.size()) put_in_order(pile, rule.piled);
  const Waiting waiting{frontier.empty() ? pile : concatenate<Place>({pile, frontier.items()}),
                        pile.size(), rule.threshold};
  const Span span = span_of(waiting, rule);
  if (span.nearest < INFINITY) {
    rule.threshold = window.move_on(ended, span.nearest, span.farthest);
    split(frontier, waiting, rule);
  }
  frontier.turn();
}

void offer_starts(const Frontier &frontier, const NearAndFar &rule, const Origins &origins) {
  offer(frontier, rule, origins.starts.size(), [=] DEVICE(int64_t i) {
    const Join join = rule.start(origins.search_of(i), origins.starts[i]);
    if (join.kind != Join::Kind::next) return join;
    rule.distances[join.item] = 0;
    if (rule.goals.empty()) return join;
    rule.goals[i] = rule.places.add(origins.search_of(i), origins.goals[i]);
    return rule.goals[i] == no_place ? Join::halt() : join;
  });
}

// False if the table fills.
bool find_distances(Frontier &frontier, const OverLengths &over, const Origins &origins,
                    Window window, const Array<Node> &targets = {}) {
  const Places &places = over.places;
  NearAndFar rule{over, window.threshold_from(0), filled<int32_t>(places.size, 0),
                  empty_node_set(places.size)};
  offer_starts(frontier, rule, origins);
  frontier.turn();
  TargetWatch watch(targets);
  while (!frontier.halted()) {
    if (frontier.empty() && frontier.piled() == 0) return true;
    watch.look(frontier, places, rule.distances, Reached::infinite_length, rule.horizons);
    if (frontier.empty() || window.is_too_wide(frontier)) {
      begin_next_phase(frontier, rule, window);
    } else {
      advance(frontier, rule, {Window::levels_between_checks});
    }
  }
  return false;
}

struct AlongTightEdges : OverLengths {
  // With `none`, all places are in one level and each takes its smallest parent. With `halt`, a
  // place that has a choice also halts the search. With `next` it is a breadth-first search.
  Join::Kind mode;

  DEVICE Join relax(const Visit &from, Offset entry, int32_t level) const {
    const Offset edge = edge_of(from, entry);
    if (edge < 0) return Join::none();
    const double offered = distance_by(from, edge);
    if (offered > from.farthest || csr.targets[edge] == from.node) return Join::none();
    const Place place = places.find(from.search, csr.targets[edge]);
    if (place == no_place || offered != distance(place)) return Join::none();
    const Step step = step_from(from.node, level), old = atomic_min(steps[place], step);
    if (mode == Join::Kind::next) return Join::next_if(old == no_step, place);
    bool has_choice = old != no_step && old != step && old != at_start;
    return has_choice && mode == Join::Kind::halt ? Join::halt() : Join::none();
  }
};

// One pass over the edges settles it if the lengths count hops, or if no node has two parents.
// Only otherwise must hops be counted, which takes a level for each.
void find_parents(Frontier &frontier, const OverLengths &over) {
  AlongTightEdges rule{over, over.hop_length > 0 ? Join::Kind::none : Join::Kind::halt};
  spread(frontier, rule, over.places.size, [=] DEVICE(int64_t place) {
    return Join::next_if(over.distances[place] != Reached::infinite_length, place);
  });
  if (!frontier.halted()) return;
  rule.mode = Join::Kind::next;
  spread(frontier, rule, over.places.size, [=] DEVICE(int64_t place) {
    const bool is_start = over.steps[place] == at_start;
    if (!is_start) over.steps[place] = no_step;
    return Join::next_if(is_start, place);
  });
}

// The limit in the terms of the search: finite, and with room for the hops' fractions.
double limit_of(const SearchTerms &terms, const EdgeLengths &edges) {
  if (edges.hop_length == 0) return lesser(terms.max_distance, DBL_MAX);
  return std::nextafter(std::floor(terms.max_distance) + 1, 0);
}

OverLengths rule_over(const EdgeLengths &edges, const SearchTerms &terms, const Places &places) {
  const OverPlaces base{edges.csr, places, filled(places.size, no_step), terms.max_degree};
  return {base,
          edges.lengths,
          edges.hop_length,
          edges.least_length + edges.hop_length,
          filled(places.size, Reached::infinite_length),
          limit_of(terms, edges),
          {}};
}

// Empty if the searches do not fit in as many places as the forward searches have.
GoalSide search_from_goals(const EdgeLengths &inward, const Array<Node> &goals,
                           int64_t table_size) {
  const Csr csr = inward.csr;
  const Places places = Places::hashed(table_size, csr.node_count());
  OverLengths over = rule_over(inward, {Direction::in, true, INFINITY, hub_degree}, places);
  const Array<uint64_t> horizons = over.horizons = Array<uint64_t>(goals.size());
  over.past_hub = inward.mean_length + inward.hop_length;
  // A goal that is itself a hub gets no search, and a horizon of 0.
  const Array<Node> starts = tabulate<Node>(goals.size(), [=] DEVICE(int64_t search) {
    const bool is_hub = csr.degree(goals[search]) > hub_degree;
    horizons[search] = is_hub ? 0 : Reached::infinite_length;
    return is_hub ? no_node : goals[search];
  });

  Frontier frontier(places.size, places.size);
  if (!find_distances(frontier, over, {starts, true, {}, {}}, Window(inward))) return {};
  const Reached reached{places, over.steps, over.distances};
  // Sums of whole lengths are exact. Otherwise each edge of a path adds an error of up to 2^-53.
  const double rounding =
      inward.hop_length > 0 ? 0 : static_cast<double>(csr.node_count()) * 0x1p-49;
  return {reached, shortlists_of(reached, goals.size()), nearest_hubs(reached, goals.size(), csr),
          horizons, rounding};
}

// A GoalSide only saves time, so the search does without one that it has no memory for.
GoalSide goal_side_if_useful(const Graph &graph, const SearchTerms &terms, const Origins &origins,
                             const Places &places) {
  // A shortlist's edges are looked up, and not tested.
  if (!graph.test.passes_all()) return {};
  // With a place for every node, clearing the places has already cost more than any hub will.
  if (origins.goals.empty() || !places.is_hashed() || !has_hubs(graph, terms.direction)) return {};
  // A sum might overflow in one order of addition and not in the other.
  const EdgeLengths &outward = edge_lengths(graph, terms.direction);
  if (outward.mean_length * static_cast<double>(outward.csr.edge_count()) > DBL_MAX / 4) return {};
  try {
    return search_from_goals(edge_lengths(graph, opposite(terms.direction)), origins.goals,
                             places.size);
  } catch (const Error &error) {
    if (strcmp(error.failure.sqlstate, sqlstate::out_of_memory) != 0) throw;
    return {};
  }
}

}  // namespace nearest_first

std::optional<Reached> search_nearest_first(const Graph &graph, const SearchTerms &terms,
                                            const Origins &origins, const Places &places) {
  const EdgeLengths &all = edge_lengths(graph, terms.direction);
  OverLengths over = rule_over(all, terms, places);
  over.follows = entry_test(graph, terms.direction);
  over.goals = Array<Place>(origins.goals.size());
  over.goal_side = goal_side_if_useful(graph, terms, origins, places);
  over.horizons = filled(terms.targets.empty() ? 0 : origins.searches(), Reached::infinite_length);
  Frontier frontier(places.size, places.size);
  if (!find_distances(frontier, over, origins, Window(all), terms.targets)) return std::nullopt;
  const int64_t edges_followed = frontier.total_edges();
  if (terms.wants_parents) find_parents(frontier, over);
  const bool is_whole = all.hop_length > 0;
  return Reached{
      places, over.steps, over.distances, is_whole, is_whole ? all.whole_bits : 63, edges_followed};
}

}  // namespace gpugraph
