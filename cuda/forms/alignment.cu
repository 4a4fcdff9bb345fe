// Placing one graph's nodes and pairs in another, by binary search. See alignment.h.
#include "forms/alignment.h"

namespace gpugraph {

// Searching in key order stays in cache, which probing the hash map would not.
NodePlaces place_nodes(const Graph &own, const Graph &other) {
  const Array<Key> keys = own.nodes.keys, sorted = other.nodes.keys;
  return {tabulate<Node>(keys.size(), [=] DEVICE(int64_t node) {
    auto rank = static_cast<Node>(lower_bound(sorted, 0, sorted.size(), keys[node]));
    return rank < sorted.size() && sorted[rank] == keys[node] ? rank : ~rank;
  })};
}

PairPlaces place_pairs(const Csr &own, const Csr &other, const NodePlaces &nodes) {
  const PairPlaces places{own, other, own.rows(), nodes, {}};
  int64_t tiles = divide_up(own.edge_count(), PairPlaces::tile);
  Array<Offset> tile_ranks = tabulate<Offset>(tiles + 1, [=] DEVICE(int64_t tile) {
    Offset entry = tile * PairPlaces::tile, end = places.other.edge_count();
    return tile == tiles ? end : places.find_between(places.rows.owner(entry), entry, 0, end).rank;
  });
  return {own, other, places.rows, nodes, tile_ranks};
}

}  // namespace gpugraph
