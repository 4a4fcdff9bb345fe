// Passing through a hub without reading all of its edges.
//
// A search with a goal often knows, from a small search backwards, the few nodes that can be the
// next step. Those are its shortlist. At a hub it then walks the shortlist, and looks each node up
// in the hub's sorted list. On a star, a path between two leaves takes a few binary searches.
#pragma once

#include "forms/matrix.h"
#include "search/search_terms.h"

namespace gpugraph {

// A hub has more edges than this.
constexpr int64_t hub_degree = 256;

// The answer is kept with the graph.
bool has_hubs(const Graph &graph, Direction direction);

// The first entry from `node` to `target`, or -1.
DEVICE inline Offset find_edge(const Csr &csr, Node node, Node target) {
  return find_sorted(csr.targets, csr.offsets[node], csr.offsets[node + 1], target);
}

struct Shortlists {
  Array<Offset> offsets;  // by search; empty if there are no shortlists
  Array<Node> nodes;      // ascending within each search

  HOST_DEVICE bool empty() const { return offsets.empty(); }
  DEVICE int64_t size(int32_t search) const { return offsets[search + 1] - offsets[search]; }
  // Whether to walk the search's shortlist in place of this many edges.
  DEVICE bool is_quicker(int32_t search, int64_t edges) const {
    return edges > hub_degree && !empty() && edges > 4 * size(search);
  }
};

// The nodes that each search has reached. Waits for the device.
Shortlists shortlists_of(const Reached &reached, int64_t searches);

// The hubs at which searches with a max_degree of hub_degree have stopped. The searches have missed
// only ways that pass through those. A simple path passes a hub once, so for a path that has been
// to the nearest hub, it is the second nearest that bounds what they have missed.
struct NearestHubs {
  // By search. The distances are bits of doubles, as in Reached::lengths, and infinite for no hub.
  Array<Node> nearest;
  Array<uint64_t> nearest_distances;
  Array<uint64_t> second_distances;

  HOST_DEVICE bool empty() const { return nearest.empty(); }
  // The distance of the search's nearest hub that is none of the `count` nodes in `passed`.
  DEVICE double distance_avoiding(int32_t search, const Node *passed, int count) const {
    for (int i = 0; i < count; i++)
      if (passed[i] == nearest[search]) return bit_cast<double>(second_distances[search]);
    return bit_cast<double>(nearest_distances[search]);
  }
};

// `csr` has the edges that the searches followed.
NearestHubs nearest_hubs(const Reached &reached, int64_t searches, const Csr &csr);

// Whether the searches have stopped at this place. They pass through a start, whatever its degree.
DEVICE inline bool stopped_at_hub(const Reached &reached, const Csr &csr, Place place) {
  return reached.contains(place) && reached.steps[place] != at_start &&
         csr.degree(reached.places.at(place).node) > hub_degree;
}

}  // namespace gpugraph
