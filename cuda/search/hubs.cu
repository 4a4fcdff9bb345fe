// Reading shortlists and the nearest hubs off a search's places. See hubs.h.
#include "search/hubs.h"

namespace gpugraph {
namespace {

struct HasHubs {
  bool answer;
};

bool finds_hub(const Csr &csr) {
  return find_first(csr.node_count(), [=] DEVICE(int64_t node) {
           return csr.degree(static_cast<Node>(node)) > hub_degree;
         }) >= 0;
}

// The passes of nearest_hubs(). Each needs what the pass before has found.
enum class Pass { nearest_distance, nearest_node, second_distance };

}  // namespace

bool has_hubs(const Graph &graph, Direction direction) {
  const Csr &csr = adjacency(graph, direction).csr;
  return graph.derived<HasHubs>(direction, [&] { return HasHubs{finds_hub(csr)}; }).answer;
}

Shortlists shortlists_of(const Reached &reached, int64_t searches) {
  const Places places = reached.places;
  const PairPacking packing(searches, places.node_count);
  const Selection listed = select(places.size, [=] DEVICE(int64_t place) {
    return reached.contains(static_cast<Place>(place));
  });
  Array<uint64_t> pairs = collect<uint64_t>(listed, [=] DEVICE(int64_t place) {
    const Places::Pair pair = places.at(static_cast<Place>(place));
    return packing.pack(pair.search, pair.node);
  });
  if (places.is_hashed()) sort_numbers(pairs, packing.bits());
  Shortlists lists{
      offsets_from_sorted(searches, pairs.size(),
                          [=] DEVICE(int64_t i) { return packing.high(pairs[i]); }),
      tabulate<Node>(pairs.size(), [=] DEVICE(int64_t i) { return packing.low(pairs[i]); })};
  verify_lists(lists.offsets, lists.nodes, places.node_count, Repeats::forbidden);
  return lists;
}

NearestHubs nearest_hubs(const Reached &reached, int64_t searches, const Csr &csr) {
  NearestHubs hubs{filled<Node>(searches, INT32_MAX), filled(searches, Reached::infinite_length),
                   filled(searches, Reached::infinite_length)};
  for (Pass pass : {Pass::nearest_distance, Pass::nearest_node, Pass::second_distance})
    for_each(reached.places.size, [=] DEVICE(int64_t i) {
      const auto place = static_cast<Place>(i);
      if (!stopped_at_hub(reached, csr, place)) return;
      const Places::Pair hub = reached.places.at(place);
      const uint64_t distance = reached.lengths.empty()
                                    ? bit_cast<uint64_t>(reached.distance(place))
                                    : reached.lengths[place];
      if (pass == Pass::nearest_distance) {
        lower_to(hubs.nearest_distances[hub.search], distance);
      } else if (pass == Pass::nearest_node) {
        if (distance == hubs.nearest_distances[hub.search])
          lower_to(hubs.nearest[hub.search], hub.node);
      } else if (hub.node != hubs.nearest[hub.search]) {
        lower_to(hubs.second_distances[hub.search], distance);
      }
    });
  return hubs;
}

}  // namespace gpugraph
