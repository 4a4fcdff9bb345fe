// Shortest-path searches: what is asked of them, what they find, and the functions that run them.
//
// All kinds break ties in one way, by fewest edges and then smallest parent. So an answer depends
// neither on the threads' order nor on which searches ran together.
#pragma once

#include <functional>

#include "graph/graph.h"
#include "runtime/enums.h"
#include "search/places.h"

namespace gpugraph {

inline Direction opposite(Direction direction) {
  if (direction == Direction::both) return direction;
  return direction == Direction::out ? Direction::in : Direction::out;
}

struct SearchTerms {
  Direction direction = Direction::out;
  bool weighted = false;
  double max_distance = INFINITY;
  int64_t max_degree = INT64_MAX;  // a node with more edges is not passed through, unless a start
  bool wants_parents = true;
  // If there are any, a search may end once it has found them all, and then only their distances
  // are sure to be right. None is no_node. Not for searches with goals or a max_degree.
  Array<Node> targets = {};
  // For search_in_batches(). The default is enough to keep the device busy. More would only take
  // memory, and miss the caches.
  int64_t places_per_batch = on_gpu ? 1 << 24 : 1 << 21;
};

struct Origins {
  Array<Node> starts;  // may hold no_node; distinct unless `apart`
  bool apart = false;  // each start has a search of its own, numbered by its position
  // For searches apart, either or neither:
  Array<Node> goals;   // only the way to this node is wanted; no_node only if the start is
  Array<Node> barred;  // unweighted search i does not enter the first i + 1 of these

  int64_t searches() const { return apart ? starts.size() : 1; }
  DEVICE int32_t search_of(int64_t start) const { return apart ? static_cast<int32_t>(start) : 0; }
};

// The last step to a place, as one word whose order is that of the tie-breaking rule.
using Step = uint64_t;
constexpr Step at_start = 0;
constexpr Step no_step = UINT64_MAX;
DEVICE inline Step step_from(Node parent, int32_t hops) {
  return static_cast<Step>(hops) << 32 | static_cast<uint32_t>(parent);
}

struct Reached {
  Places places;
  Array<Step> steps;  // by place; in a weighted search the hops in them mean nothing
  // By place, in a weighted search: a distance's bits, which order as the distances do.
  Array<uint64_t> lengths;
  bool counts_hops_in_lengths = false;  // as a fraction; see edge_lengths.h
  int distance_bits = 0;                // of sortable_distance()
  int64_t edges_followed = 0;

  static constexpr uint64_t infinite_length = uint64_t{0x7ff} << 52;

  DEVICE bool contains(Place place) const {
    if (place == no_place) return false;
    return lengths.empty() ? steps[place] != no_step : lengths[place] != infinite_length;
  }
  DEVICE int32_t hops(Place place) const { return static_cast<int32_t>(steps[place] >> 32); }
  DEVICE double distance(Place place) const {
    if (lengths.empty()) return hops(place);
    auto length = bit_cast<double>(lengths[place]);
    return counts_hops_in_lengths ? floor(length) : length;
  }
  DEVICE uint64_t sortable_distance(Place place) const {
    if (lengths.empty()) return hops(place);
    return counts_hops_in_lengths ? static_cast<uint64_t>(distance(place)) : lengths[place];
  }

  // parent() and parent_place() need `wants_parents`. A start has no_node and no_place.
  DEVICE Node parent(Place place) const {
    return steps[place] == at_start ? no_node : static_cast<Node>(steps[place]);
  }
  DEVICE Place parent_place(Place place) const {
    return steps[place] == at_start ? no_place
                                    : places.find(places.at(place).search, parent(place));
  }
};

// Whether every weight is finite and at least 0.
bool has_plain_lengths(const Graph &graph);

// Whether these searches can obey Graph::test. If so, they find just what they would find in a
// graph of the edges that pass, and a start without such edges reaches only itself.
bool can_test_edges(const Graph &graph, const SearchTerms &terms);

// Throws 22004 or 22023 for a weight that is NULL, negative or NaN, and 54000 if the searches do
// not fit.
Reached search(const Graph &graph, const SearchTerms &terms, const Origins &origins);

// For any number of searches: runs them in batches of bounded size, in order. `use` gets each
// batch's first position among the starts, and its origins. There is at least one batch.
using BatchUser = std::function<void(int64_t first, const Origins &, const Reached &)>;
void search_in_batches(const Graph &graph, const SearchTerms &terms, const Origins &origins,
                       const BatchUser &use);

}  // namespace gpugraph
