// Personalized PageRank for many starts, by local pushes (Andersen, Chung and Lang, "Local graph
// partitioning using PageRank vectors", 2006).
//
// A start begins with a residual of 1. A node whose residual exceeds its threshold takes all of it,
// and passes on the part `damping` along its edges, or to the start if it is a dead end. A node's
// value is 1 - damping times all that has arrived there, whether it was taken or not.
//
// All such nodes take in one level of a frontier, and push in the next. Residuals are fixed-point
// integers, so their sums depend neither on the threads' order nor on which starts run together.
#include <optional>

#include "forms/multiplier.h"
#include "operators/sparse/matrix_rows.h"
#include "primitives/frontier.h"
#include "primitives/reduce.h"
#include "search/search_terms.h"

namespace gpugraph {
// Named, as nvcc otherwise warns of the members that only the CPU engine calls.
inline namespace local_pushes {

using Mass = uint64_t;
constexpr double whole_mass = 0x1p62;

// A place takes 40 bytes. A table grows until it has `most_places`, and beyond only for one start.
constexpr int64_t least_places = on_gpu ? 1 << 18 : 1 << 10;
constexpr int64_t most_places = on_gpu ? 1 << 25 : 1 << 19;
constexpr int64_t growth = 4;

struct Side {
  Adjacency edges;
  Array<double> totals;  // of each node's weights; empty if the walk is unweighted
};

// In a bipartite walk a node has two stops: its own number on the near side, where starts are, and
// that plus node_count on the far side. Any other walk has only the near side.
struct PushedWalk {
  Side near;
  Side far;
  bool is_bipartite;
  Node node_count;
  Array<double> weights;
  double damping;
  double tolerance;  // as a Mass

  HOST_DEVICE int64_t stop_count() const { return (is_bipartite ? 2 : 1) * int64_t{node_count}; }
  DEVICE bool is_far(Node stop) const { return stop >= node_count; }
  DEVICE Node node_of(Node stop) const { return is_far(stop) ? stop - node_count : stop; }
  DEVICE int64_t degree(Node stop) const {
    return is_far(stop) ? far.edges.csr.degree(stop - node_count) : near.edges.csr.degree(stop);
  }
  DEVICE Mass threshold(Node stop) const {
    const auto edges = static_cast<double>(greater<int64_t>(degree(stop), 1));
    return static_cast<Mass>(lesser(tolerance * edges, double{whole_mass}));
  }
};

// The frontier's item 2p is place p about to take its residual, and 2p + 1 about to push it.
struct Pushes {
  enum class Task { take, push_near, push_far, push_to_start };
  struct Visit {
    Offset first;
    int64_t count;
    Task task;
    Place place;
    int32_t search;
    double mass;   // for all its edges together
    double total;  // of their weights
  };

  PushedWalk walk;
  Array<Node> starts;
  Places places;
  Array<Mass> residuals;
  Array<Mass> leaving;  // what each place took last
  Array<double> taken;  // all that it has taken, which may be more than a Mass holds

  DEVICE int64_t degree(Node item) const {
    return item % 2 == 0 ? 1 : greater<int64_t>(walk.degree(places.at(item / 2).node), 1);
  }

  DEVICE Visit visit(Node item) const {
    const Place place = item / 2;
    if (item % 2 == 0) return {0, 1, Task::take, place, 0, 0, 0};
    const Places::Pair pair = places.at(place);
    const double mass = walk.damping * static_cast<double>(leaving[place]);
    auto along = [&](const Side &side, Task task) -> Visit {
      const Node node = walk.node_of(pair.node);
      const int64_t count = side.edges.csr.degree(node);
      const double total = side.totals.empty() ? static_cast<double>(count) : side.totals[node];
      if (total == 0) return {0, 1, Task::push_to_start, place, pair.search, mass, 1};
      return {side.edges.csr.offsets[node], count, task, place, pair.search, mass, total};
    };
    return walk.is_far(pair.node) ? along(walk.far, Task::push_far)
                                  : along(walk.near, Task::push_near);
  }

  DEVICE Join relax(const Visit &from, Offset entry, int32_t) const {
    if (from.task == Task::take) return take(from.place);
    if (from.task == Task::push_to_start) return give(from.search, starts[from.search], from.mass);
    if (from.task == Task::push_far) return push(from, walk.far.edges, entry, 0);
    return push(from, walk.near.edges, entry, walk.is_bipartite ? walk.node_count : 0);
  }

  DEVICE Join take(Place place) const {
    leaving[place] = residuals[place];
    taken[place] += static_cast<double>(residuals[place]);
    residuals[place] = 0;
    return Join::next_if(true, 2 * place + 1);
  }

  DEVICE Join push(const Visit &from, const Adjacency &edges, Offset entry, Node first_stop) const {
    const double weight = walk.weights.empty() ? 1 : walk.weights[edges.edge(entry)];
    return give(from.search, first_stop + edges.csr.targets[entry],
                from.mass * (weight / from.total));
  }

  // Of all that give to one place in a level, exactly one lifts it over its threshold.
  DEVICE Join give(int32_t search, Node stop, double amount) const {
    const auto mass = static_cast<Mass>(amount);
    if (mass == 0) return Join::none();
    const Mass threshold = walk.threshold(stop);
    const Place place = places.add(search, stop);
    if (place == no_place) return Join::halt();
    const Mass old = atomic_add(residuals[place], mass);
    return Join::next_if(old <= threshold && old + mass > threshold, 2 * place);
  }

  DEVICE double value(int64_t place) const {
    const double arrived = taken[place] + static_cast<double>(residuals[place]);
    return arrived / whole_mass * (1 - walk.damping);
  }
};

// Nothing if the table fills. A start pushes even if it is under its threshold, as a hub may be.
std::optional<Pushes> push_from(const PushedWalk &walk, const Array<Node> &starts, int64_t size) {
  if (size > max_nodes / 2)
    throw Error(sqlstate::past_limit, "personalized_pagerank reaches too many nodes from one start")
        .with_hint("Raise tolerance.");
  const Places places = starts.size() * walk.stop_count() <= size
                            ? Places::for_all(starts.size(), walk.stop_count())
                            : Places::hashed(size, walk.stop_count());
  const Pushes pushes{walk,
                      starts,
                      places,
                      zeros<Mass>(places.size),
                      Array<Mass>(places.size),
                      zeros<double>(places.size)};
  Frontier frontier(places.size);
  spread(frontier, pushes, starts.size(), [=] DEVICE(int64_t search) {
    if (starts[search] == no_node) return Join::none();
    const Place place = places.add(static_cast<int32_t>(search), starts[search]);
    if (place == no_place) return Join::halt();
    pushes.leaving[place] = 0;
    // A start that is a dead end would only push to itself, for as many rounds as any start takes.
    const bool is_dead_end = pushes.visit(2 * place + 1).task == Pushes::Task::push_to_start;
    if (is_dead_end) pushes.taken[place] = whole_mass / (1 - walk.damping);
    if (!is_dead_end) pushes.residuals[place] = static_cast<Mass>(whole_mass);
    return Join::next_if(!is_dead_end, 2 * place);
  });
  if (frontier.halted()) return std::nullopt;
  return pushes;
}

struct Wanted {
  int64_t top;
  bool excludes_neighbours;
};

DEVICE inline bool is_eligible(const Pushes &pushes, Places::Pair pair, Wanted wanted) {
  const PushedWalk &walk = pushes.walk;
  if (walk.is_bipartite && !walk.is_far(pair.node)) return false;
  if (!wanted.excludes_neighbours) return true;
  const Csr &csr = walk.near.edges.csr;
  const Node start = pushes.starts[pair.search];
  return pair.node != start && find_sorted(csr.targets, csr.offsets[start], csr.offsets[start + 1],
                                           walk.node_of(pair.node)) < 0;
}

// For each start, a value that its best rows all reach, so that few places need sorting. The nodes
// are dealt into `top` buckets, and the least of the buckets' highest values is such a value.
Array<double> least_values(const Pushes &pushes, Wanted wanted) {
  const int64_t searches = pushes.starts.size(), top = wanted.top;
  if (top > pushes.places.size / searches) return zeros<double>(searches);
  // The complemented bits of a value fall as the value rises.
  const Array<uint64_t> highest = all_ones<uint64_t>(searches * top);
  for_each(pushes.places.size, [=] DEVICE(int64_t place) {
    const double value = pushes.value(place);
    if (value == 0) return;
    const Places::Pair pair = pushes.places.at(static_cast<Place>(place));
    if (is_eligible(pushes, pair, wanted))
      lower_to(highest[pair.search * top + multiply_high(mix(pair.node), top)],
               ~bit_cast<uint64_t>(value));
  });
  const Array<Offset> offsets =
      tabulate<Offset>(searches + 1, [=] DEVICE(int64_t search) { return search * top; });
  return reduce_segments(
      offsets, 0.0, [=] DEVICE(int64_t i) { return bit_cast<double>(~highest[i]); }, Least{});
}

Array<Scored> best_places(const Pushes &pushes, Wanted wanted) {
  const Array<double> least = least_values(pushes, wanted);
  const Selection kept = select(pushes.places.size, [=] DEVICE(int64_t place) {
    const double value = pushes.value(place);
    if (value == 0) return false;
    const Places::Pair pair = pushes.places.at(static_cast<Place>(place));
    return value >= least[pair.search] && is_eligible(pushes, pair, wanted);
  });
  const Array<Scored> items = collect<Scored>(kept, [=] DEVICE(int64_t place) {
    const Places::Pair pair = pushes.places.at(static_cast<Place>(place));
    return Scored{pair.search, pushes.walk.node_of(pair.node), pushes.value(place)};
  });
  return best_of_rows(items, {pushes.starts.size(), pushes.walk.node_count}, wanted.top);
}

// A start that the graph lacks is an isolated node, which keeps all its rank.
void append_rows(MatrixRows &result, const Pushes &pushes, Wanted wanted,
                 const Array<Key> &start_keys, const Array<Key> &graph_keys) {
  const Array<Scored> best = best_places(pushes, wanted);
  const Array<Node> starts = pushes.starts;
  const bool lists_starts = !pushes.walk.is_bipartite && !wanted.excludes_neighbours;
  const Selection absent =
      select(starts.size(), [=] DEVICE(int64_t i) { return lists_starts && starts[i] == no_node; });
  const int64_t count = best.size() + absent.count;
  const Array<Key> src(count), dst(count);
  const Array<double> values(count);
  for_each(best.size(), [=] DEVICE(int64_t i) {
    const int64_t row = i + absent.rank(best[i].row);
    src[row] = start_keys[best[i].row];
    dst[row] = graph_keys[best[i].node];
    values[row] = best[i].score;
  });
  for_each_selected(absent, [=] DEVICE(int64_t start, int64_t rank) {
    const int64_t row =
        rank + partition_point(0, best.size(), [&](int64_t i) { return best[i].row < start; });
    src[row] = dst[row] = start_keys[start];
    values[row] = 1;
  });
  result.append(src, dst, values);
}

// How many starts like these would fill a third of a table of this size.
int64_t starts_that_fit(const Pushes &pushes, int64_t size) {
  auto is_used = [=] DEVICE(int64_t place) { return pushes.value(place) > 0; };
  const int64_t used = select(pushes.places.size, is_used).count, count = pushes.starts.size();
  return greater(lesser(count * size / (3 * used + 1), growth * count),
                 greater<int64_t>(size / greater<int64_t>(pushes.walk.stop_count(), 1), 1));
}

PushedWalk walk_of(const Graph &graph, const Arguments &arguments) {
  const bool is_bipartite = arguments.flag("bipartite");
  const bool weighted = arguments.flag("weighted") && graph.weights.size() > 0;
  if (is_bipartite && graph.nodes.size() > max_nodes / 2)
    throw Error(sqlstate::past_limit, "a bipartite graph may have at most %" PRId64 " keys",
                max_nodes / 2);
  auto side = [&](Direction direction) {
    return Side{adjacency(graph, direction),
                weighted ? weight_totals(graph, direction) : Array<double>()};
  };
  auto direction = arguments.choice<Direction>("direction");
  if (is_bipartite && direction == Direction::both) direction = Direction::out;
  return {side(direction),
          is_bipartite ? side(opposite(direction)) : Side{},
          is_bipartite,
          static_cast<Node>(graph.nodes.size()),
          weighted ? graph.weights.values : Array<double>(),
          arguments.number("damping"),
          arguments.number("tolerance") * whole_mass};
}

}  // namespace local_pushes

OPERATOR(personalized_pagerank)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  const PushedWalk walk = walk_of(graph, arguments);
  const int64_t top = arguments.integer("top");
  const Wanted wanted{top < 0 ? INT64_MAX : top, arguments.flag("exclude_neighbours")};
  const Array<Key> keys = number_by_first_occurrence(arguments.list("nodes")).keys;
  const Array<Node> starts = graph.nodes.find_all({keys, {}});

  MatrixRows result;
  int64_t size = least_places, largest = most_places, count = on_gpu ? 64 : 4;
  for (int64_t first = 0; first < starts.size() && top != 0;) {
    count = lesser(count, starts.size() - first);
    std::optional<Pushes> pushes;
    try {
      pushes = push_from(walk, starts.slice(first, count), size);
    } catch (const Error &error) {
      // A large table only saves time, unless a single start needs it.
      const bool is_optional = size > least_places && size <= largest;
      if (!is_optional || strcmp(error.failure.sqlstate, sqlstate::out_of_memory) != 0) throw;
      size = largest = size / growth;
      continue;
    }
    if (pushes) {
      append_rows(result, *pushes, wanted, keys.slice(first, count), graph.nodes.keys);
      first += count;
      size = lesser(size * growth, largest);
      if (first < starts.size()) count = starts_that_fit(*pushes, size);
    } else if (size < largest) {
      size = lesser(size * growth, largest);
    } else if (count > 1) {
      count = divide_up(count, 2);
    } else {
      size *= growth;
    }
  }
  return result.finish();
}

}  // namespace gpugraph
