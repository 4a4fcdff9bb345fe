// Finding one graph's nodes and pairs in another. Both keep them in the order of their keys, so
// neither has to be renumbered or sorted again.
#pragma once

#include "graph/graph.h"

namespace gpugraph {

// Where an item is in a sorted list, or would be inserted.
struct SortedPlace {
  int64_t rank;
  bool found;
};

// For each node of one graph, its place among the nodes of another.
struct NodePlaces {
  Array<Node> ranks;  // complemented where the node is absent

  DEVICE SortedPlace operator[](int64_t node) const {
    Node rank = ranks[node];
    return {rank < 0 ? ~rank : rank, rank >= 0};
  }
};

// Searching in key order stays in cache, which probing the hash map would not.
inline NodePlaces place_nodes(const Graph &own, const Graph &other) {
  const Array<Key> keys = own.nodes.keys, sorted = other.nodes.keys;
  return {tabulate<Node>(keys.size(), [=] DEVICE(int64_t node) {
    auto rank = static_cast<Node>(lower_bound(sorted, 0, sorted.size(), keys[node]));
    return rank < sorted.size() && sorted[rank] == keys[node] ? rank : ~rank;
  })};
}

// For each entry of one matrix, its place among the entries of another. Neither repeats a pair.
struct PairPlaces {
  // The first entry of each tile is placed in advance. The rest then search a few cache lines
  // between two such places, however long their row is.
  static constexpr int64_t tile = 32;

  Csr own;
  Csr other;
  Segments rows;  // of `own`
  NodePlaces nodes;
  Array<Offset> tile_ranks;

  // `row` is rows.owner(entry).
  DEVICE SortedPlace find(int64_t row, Offset entry) const {
    return find_between(row, entry, tile_ranks[entry / tile], tile_ranks[entry / tile + 1]);
  }

  DEVICE SortedPlace find_between(int64_t row, Offset entry, Offset first, Offset last) const {
    SortedPlace source = nodes[row];
    SortedPlace target = nodes[own.targets[entry]];
    if (!source.found) return {other.offsets[source.rank], false};
    first = greater(first, other.offsets[source.rank]);
    last = lesser(last, other.offsets[source.rank + 1]);
    Offset rank = lower_bound(other.targets, first, last, static_cast<Node>(target.rank));
    return {rank, target.found && rank < last && other.targets[rank] == target.rank};
  }
};

inline PairPlaces place_pairs(const Csr &own, const Csr &other, const NodePlaces &nodes) {
  const PairPlaces places{own, other, own.rows(), nodes, {}};
  int64_t tiles = divide_up(own.edge_count(), PairPlaces::tile);
  Array<Offset> tile_ranks = tabulate<Offset>(tiles + 1, [=] DEVICE(int64_t tile) {
    Offset entry = tile * PairPlaces::tile, end = places.other.edge_count();
    return tile == tiles ? end : places.find_between(places.rows.owner(entry), entry, 0, end).rank;
  });
  return {own, other, places.rows, nodes, tile_ranks};
}

}  // namespace gpugraph
