// Sets of a graph's nodes: one set as a bit for each node, or many as a group for each node.
#pragma once

#include "primitives/for_each.h"

namespace gpugraph {

struct NodeSet {
  Array<uint32_t> words;

  DEVICE bool contains(Node node) const { return (word(node) & bit(node)) != 0; }
  // Of all the threads that add one absent node, returns true to exactly one.
  DEVICE bool add(Node node) const { return (atomic_or(word(node), bit(node)) & bit(node)) == 0; }
  // As add(), but looks first, which spares the atomic where most nodes are present already.
  DEVICE bool claim(Node node) const {
    return (cached_load(word(node)) & bit(node)) == 0 && add(node);
  }
  // The node must be present, and only one thread may remove it.
  DEVICE void remove(Node node) const { atomic_add(word(node), 0U - bit(node)); }

 private:
  DEVICE uint32_t &word(Node node) const { return words[node >> 5]; }
  DEVICE static uint32_t bit(Node node) { return 1U << (node & 31); }
};

inline NodeSet empty_node_set(int64_t node_count) {
  return {zeros<uint32_t>(divide_up(node_count, 32))};
}

// Lists the bits that are set in each word_of(i), ascending. `ranks` has the number before each
// word, and then the total.
template <class WordOf>
void list_bits(const Array<Offset> &ranks, WordOf word_of, const Array<Node> &nodes) {
  for_each(
      ranks.size() - 1,
      [=] DEVICE(int64_t word) {
        int64_t rank = ranks[word];
        for (uint32_t bits = word_of(word); bits != 0; bits &= bits - 1)
          nodes[rank++] = static_cast<Node>(word * 32 + count_ones(~bits & (bits - 1)));
      },
      default_grain / 8);
}

// Renames each group, a number below `group_count`, to its smallest member.
inline Array<Node> named_by_smallest(const Array<Node> &groups, int64_t group_count) {
  Array<Node> smallest = filled<Node>(group_count, INT32_MAX);
  for_each(groups.size(),
           [=] DEVICE(int64_t node) { lower_to(smallest[groups[node]], static_cast<Node>(node)); });
  return gather(smallest, groups);
}

}  // namespace gpugraph
