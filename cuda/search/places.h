// Where a search keeps what it knows of a node. Several searches may run side by side, so a place
// stands for a pair: a search, and a node.
//
// Either every pair has a place, or pairs take places in a hash table as they are reached. Then a
// small search costs little however large the graph. A table never grows: once it is full, the
// search starts again with a larger one.
#pragma once

#include "primitives/for_each.h"

namespace gpugraph {

using Place = Node;
constexpr Place no_place = -1;

struct Places {
  struct Pair {
    int32_t search;
    Node node;
  };

  int64_t size = 0;
  Node node_count = 0;
  Array<uint64_t> table;  // empty if every pair has a place; they then ascend with the pairs
  uint64_t seed = 0;

  static Places for_all(int64_t searches, int64_t node_count) {
    return {searches * node_count, static_cast<Node>(node_count), {}, 0};
  }
  static Places hashed(int64_t size, int64_t node_count) {
    return {size, static_cast<Node>(node_count), all_ones<uint64_t>(size), random_seed()};
  }

  HOST_DEVICE bool is_hashed() const { return !table.empty(); }
  // Whether a place is simply its node.
  HOST_DEVICE bool are_nodes() const { return !is_hashed() && size == node_count; }

  DEVICE Pair at(Place place) const {
    if (!is_hashed())
      return place < node_count ? Pair{0, place} : Pair{place / node_count, place % node_count};
    uint64_t packed = atomic_load(table[place]);
    return {static_cast<int32_t>(packed >> 32), static_cast<Node>(packed)};
  }

  // no_place if the pair has none.
  DEVICE Place find(int32_t search, Node node) const {
    return is_hashed() ? probe(search, node, false) : search * node_count + node;
  }
  // no_place if the table is full.
  DEVICE Place add(int32_t search, Node node) const {
    return is_hashed() ? probe(search, node, true) : search * node_count + node;
  }

 private:
  static constexpr uint64_t vacant = UINT64_MAX;
  // A run this long means that the table is about half full.
  static constexpr int most_probes = 48;

  DEVICE Place probe(int32_t search, Node node, bool adds) const {
    const uint64_t packed = static_cast<uint64_t>(search) << 32 | static_cast<uint32_t>(node);
    auto place = static_cast<Place>(multiply_high(mix(packed ^ seed), size));
    for (int probes = 0; probes < most_probes; probes++) {
      uint64_t seen = cached_load(table[place]);
      if (seen == vacant && !adds) break;
      if (seen == vacant) seen = atomic_compare_swap(table[place], vacant, packed);
      if (seen == packed || seen == vacant) return place;
      place = place + 1 == size ? 0 : place + 1;
    }
    return no_place;
  }
};

}  // namespace gpugraph
