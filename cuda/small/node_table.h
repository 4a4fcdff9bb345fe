// A hash table of nodes in a team's scratch memory, with a word for each if that is asked for.
#pragma once

#include "primitives/team.h"

namespace gpugraph {

class NodeTable {
 public:
  static constexpr uint64_t no_value = UINT64_MAX;

  DEVICE explicit NodeTable(bool has_values = false) : has_values_(has_values) {}

  // Outside a loop: makes room for this many nodes in all. It must precede the first use.
  DEVICE void reserve(Team &team, int64_t nodes) {
    const int64_t needed = nodes + nodes / 2 + 1;
    if (needed <= slots_) return;
    const NodeTable old = *this;
    // Spare room spares a search with many small levels most of its copying.
    const int64_t slots = greater<int64_t>(greater<int64_t>(needed, 2 * int64_t{slots_}), 512);
    nodes_ = team.take<Node>(slots);
    values_ = has_values_ ? team.take<uint64_t>(slots) : nullptr;
    slots_ = team.gave_up() ? 0 : static_cast<int>(slots);
    team.for_each(slots_, [&](int slot) {
      nodes_[slot] = no_node;
      if (has_values_) values_[slot] = no_value;
    });
    if (old.slots_ == 0) return;
    team.for_each(old.slots_, [&](int slot) {
      if (old.nodes_[slot] == no_node) return;
      const int moved = insert(old.nodes_[slot]).slot;
      if (has_values_) values_[moved] = old.values_[slot];
    });
  }

  struct Inserted {
    int slot;
    bool is_new;
  };

  DEVICE Inserted insert(Node node) const {
    for (int slot = home(node);; slot = next(slot)) {
      Node held = atomic_load(nodes_[slot]);
      if (held == no_node) held = atomic_compare_swap(nodes_[slot], no_node, node);
      if (held == no_node || held == node) return {slot, held == no_node};
    }
  }

  // The node's slot, or -1. Not for a loop that inserts.
  DEVICE int find(Node node) const {
    for (int slot = home(node);; slot = next(slot))
      if (nodes_[slot] == node || nodes_[slot] == no_node) return nodes_[slot] == node ? slot : -1;
  }

  DEVICE int slots() const { return slots_; }
  DEVICE Node node(int slot) const { return nodes_[slot]; }
  DEVICE uint64_t &value(int slot) const { return values_[slot]; }

 private:
  DEVICE int home(Node node) const {
    const uint32_t hash = static_cast<uint32_t>(node) * 0x9e3779b1U;
    return static_cast<int>(uint64_t{hash} * static_cast<uint32_t>(slots_) >> 32);
  }
  DEVICE int next(int slot) const { return slot + 1 == slots_ ? 0 : slot + 1; }

  bool has_values_;
  int slots_ = 0;
  Node *nodes_ = nullptr;
  uint64_t *values_ = nullptr;
};

}  // namespace gpugraph
