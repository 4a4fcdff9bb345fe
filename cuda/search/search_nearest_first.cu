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
#include <cfloat>

#include "forms/edge_lengths.h"
#include "graph/node_sets.h"
#include "primitives/reduce.h"
#include "search/search_methods.h"

namespace gpugraph {
// Named, as nvcc otherwise warns of the members that only the CPU engine calls.
inline namespace nearest_first {

struct OverLengths : OverPlaces {
  struct Visit : OverPlaces::Visit {
    double distance;
    double farthest;
  };

  Array<double> lengths;
  double hop_length;
  Array<uint64_t> distances;  // as bits
  double max_distance;
  Array<Place> goals;  // may be empty

  DEVICE double distance(Place place) const {
    return bit_cast<double>(cached_load(distances[place]));
  }
  // Nothing beyond this is of use to the search.
  DEVICE double farthest(int32_t search) const {
    return goals.empty() ? max_distance : lesser(max_distance, distance(goals[search]));
  }
  DEVICE Visit visit(Place place) const {
    Visit from{OverPlaces::visit(place), distance(place), 0};
    from.farthest = farthest(from.search);
    if (from.distance > from.farthest) from.count = 0;
    return from;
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
    return places.is_hashed() ||
           distance_by(from, edge) <= distance(places.find(from.search, csr.targets[edge]));
  }
};

struct NearAndFar : OverLengths {
  double threshold;
  Array<int32_t> last_levels;  // negated: the last level that each place joined by improving
  NodeSet piled;

  DEVICE Join relax(const Visit &from, Offset edge, int32_t level) const {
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
           (rule.goals.empty() || distance <= rule.farthest(rule.places.at(places[i]).search));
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
                    Window window) {
  const Places &places = over.places;
  NearAndFar rule{over, window.threshold_from(0), filled<int32_t>(places.size, 0),
                  empty_node_set(places.size)};
  offer_starts(frontier, rule, origins);
  frontier.turn();
  while (!frontier.halted()) {
    if (frontier.empty() && frontier.piled() == 0) return true;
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

  DEVICE Join relax(const Visit &from, Offset edge, int32_t level) const {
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

}  // namespace nearest_first

std::optional<Reached> search_nearest_first(const Graph &graph, const SearchTerms &terms,
                                            const Origins &origins, const Places &places) {
  const EdgeLengths &all = edge_lengths(graph, terms.direction);
  const OverLengths over{{all.csr, places, filled(places.size, no_step), terms.max_degree},
                         all.lengths,
                         all.hop_length,
                         filled(places.size, Reached::infinite_length),
                         limit_of(terms, all),
                         Array<Place>(origins.goals.size())};
  Frontier frontier(places.size, places.size);
  if (!find_distances(frontier, over, origins, Window(all))) return std::nullopt;
  const int64_t edges_followed = frontier.total_edges();
  if (terms.wants_parents) find_parents(frontier, over);
  const bool is_whole = all.hop_length > 0;
  return Reached{
      places, over.steps, over.distances, is_whole, is_whole ? all.whole_bits : 63, edges_followed};
}

}  // namespace gpugraph
