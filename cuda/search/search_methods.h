// The ways of searching that path_search.cu chooses among, and what they share.
#pragma once

#include <optional>

#include "forms/matrix.h"
#include "primitives/frontier.h"
#include "search/search_terms.h"

namespace gpugraph {

// Each returns nothing if the places' table fills.
using SearchMethod = std::optional<Reached>(const Graph &, const SearchTerms &, const Origins &,
                                            const Places &);
SearchMethod search_breadth_first;
SearchMethod search_from_both_ends;  // unweighted, with goals
SearchMethod search_nearest_first;   // weighted

// Graph::test, for the entries of an adjacency.
struct EntryTest {
  EdgeTest test;
  Array<uint32_t> edges;  // as in Adjacency

  DEVICE bool operator()(Offset entry) const {
    return test.passes_all() || test(edges.empty() ? entry : edges[entry]);
  }
};

inline EntryTest entry_test(const Graph &graph, Direction direction) {
  if (graph.test.passes_all()) return {};
  return {graph.test, adjacency(graph, direction).edges};
}

// The part of a frontier's rule that all methods have: the items are places.
//
// Give a derived rule this base as a variable, and not in nested braces, if a later member
// allocates. When that allocation throws, GCC 12 destroys a base in nested braces twice.
struct OverPlaces {
  struct Visit {
    Offset first;
    int64_t count;
    int32_t search;
    Node node;
  };

  Csr csr;
  Places places;
  Array<Step> steps;
  int64_t max_degree;
  EntryTest follows = {};  // a rule must skip the entries that fail this

  DEVICE Visit visit(Place place) const {
    const Places::Pair pair = places.at(place);
    const Offset first = csr.offsets[pair.node];
    const int64_t count = csr.offsets[pair.node + 1] - first;
    bool passes = count <= max_degree || atomic_load(steps[place]) == at_start;
    return {first, passes ? count : 0, pair.search, pair.node};
  }
  DEVICE int64_t degree(Place place) const { return visit(place).count; }
  DEVICE void prefetch_edges(Offset first, Offset last) const {
    prefetch(csr.targets, first, last);
  }

  // Keeps the better of this step and the place's own. True for the first to reach the place.
  DEVICE bool take_step(Place place, Node parent, int32_t hops) const {
    const Step step = step_from(parent, hops);
    return step < cached_load(steps[place]) && atomic_min(steps[place], step) == no_step;
  }

  DEVICE Join start(int32_t search, Node node) const {
    if (node == no_node) return Join::none();
    Place place = places.add(search, node);
    if (place == no_place) return Join::halt();
    atomic_store(steps[place], at_start);
    return Join::next_if(true, place);
  }
};

// Finds out, now and then, how far each search has to go for the last of SearchTerms::targets. A
// look reads every pair of a search and a target, so it waits until the searches have done about as
// much work since the last.
class TargetWatch {
 public:
  explicit TargetWatch(const Array<Node> &targets) : targets_(targets) {}

  // Sets each search's horizon to the greatest of its targets' `distances`, which are by place. A
  // target without a place counts as `unreached`. Returns whether it looked.
  bool look(const Frontier &frontier, const Places &places, const Array<uint64_t> &distances,
            uint64_t unreached, const Array<uint64_t> &horizons) {
    const Array<Node> targets = targets_;
    const int64_t pairs = horizons.size() * targets.size();
    if (pairs == 0 || 2 * (frontier.total_edges() - edges_before_) < pairs) return false;
    edges_before_ = frontier.total_edges();
    horizons.set_bytes(0xff);
    // Complements, so that lower_to() finds the greatest.
    for_each(pairs, [=] DEVICE(int64_t i) {
      const auto search = static_cast<int32_t>(i / targets.size());
      const Place place = places.find(search, targets[i % targets.size()]);
      lower_to(horizons[search], ~(place == no_place ? unreached : distances[place]));
    });
    for_each(horizons.size(), [=] DEVICE(int64_t search) { horizons[search] = ~horizons[search]; });
    return true;
  }

 private:
  Array<Node> targets_;
  int64_t edges_before_ = 0;
};

inline int64_t most_hops(const SearchTerms &terms) {
  return static_cast<int64_t>(lesser<double>(terms.max_distance, max_nodes));
}

}  // namespace gpugraph
