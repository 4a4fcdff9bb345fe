// The nodes that a walk outwards has reached: the start nodes, then each hop's new ones, ascending.
#pragma once

#include "graph/graph.h"
#include "graph/node_sets.h"
#include "primitives/sort.h"

namespace gpugraph {

struct Reach {
  Array<Key> start_keys;
  Array<Node> order;  // has room for every node; no_node for a start that the graph lacks
  NodeSet seen;
  // The last hop's nodes are order[first, count).
  int64_t first = 0;
  int64_t count = 0;

  Array<Node> frontier() const { return order.slice(first, count - first); }

  DEVICE Key key(const Array<Key> &graph_keys, int64_t i) const {
    return i < start_keys.size() ? start_keys[i] : graph_keys[order[i]];
  }
};

// The keys must be distinct.
inline Reach start_at(const KeyMap &nodes, const Array<Key> &keys) {
  Reach reach{keys, Array<Node>(nodes.size() + keys.size()), empty_node_set(nodes.size()), 0,
              keys.size()};
  for_each(keys.size(), [=] DEVICE(int64_t i) {
    Node node = reach.order[i] = nodes.find(keys[i]);
    if (node != no_node) reach.seen.add(node);
  });
  return reach;
}

namespace detail {

// Reading the new nodes off the bits puts them in order, but visits every word.
template <class NodeOf>
int64_t append_from_bits(const Reach &reach, int64_t candidates, NodeOf node_of) {
  const NodeSet seen = reach.seen;
  const Array<uint32_t> before = seen.words.clone(), after = seen.words;
  for_each(candidates, [=] DEVICE(int64_t i) { seen.claim(node_of(i)); });
  Array<Offset> ranks = offsets_from_sizes(
      after.size(), [=] DEVICE(int64_t word) { return count_ones(after[word] ^ before[word]); });
  Array<Node> added = reach.order.slice(reach.count, ranks.read(after.size()));
  list_bits(
      ranks, [=] DEVICE(int64_t word) { return after[word] ^ before[word]; }, added);
  return added.size();
}

template <class NodeOf>
int64_t append_by_sorting(const Reach &reach, int64_t candidates, NodeOf node_of) {
  const NodeSet seen = reach.seen;
  Selection claimed = select(candidates, [=] DEVICE(int64_t i) { return seen.claim(node_of(i)); });
  Array<uint64_t> nodes = collect<uint64_t>(claimed, node_of);
  sort_numbers(nodes, bits_for(seen.words.size() * 32));
  Array<Node> added = reach.order.slice(reach.count, nodes.size());
  for_each(added.size(), [=] DEVICE(int64_t i) { added[i] = static_cast<Node>(nodes[i]); });
  return added.size();
}

}  // namespace detail

// Takes a hop: those of node_of(i) that are new become the frontier. The work follows the
// candidates, however large the graph. Waits for the device.
template <class NodeOf>
void advance(Reach &reach, int64_t candidates, NodeOf node_of) {
  constexpr int64_t words_per_candidate = on_gpu ? 32 : 8;
  int64_t added = 0;
  if (candidates > 0)
    added = reach.seen.words.size() / words_per_candidate < candidates
                ? detail::append_from_bits(reach, candidates, node_of)
                : detail::append_by_sorting(reach, candidates, node_of);
  reach.first = reach.count;
  reach.count += added;
  if (reach.count > max_nodes)
    throw Error(sqlstate::past_limit, "more than %" PRId64 " nodes are listed or reached",
                max_nodes);
}

// For each item, the number of its hop, given where each hop's items end.
inline Array<Node> hops_from_ends(const std::vector<int64_t> &hop_ends) {
  Array<int64_t> ends = to_device(hop_ends);
  return tabulate<Node>(hop_ends.back(), [=] DEVICE(int64_t i) {
    return static_cast<Node>(lower_bound(ends, 0, ends.size(), i + 1));
  });
}

}  // namespace gpugraph
