// What a frontier holds, and what both engines' ways of advancing it share. See frontier.h.
#pragma once

#include "primitives/for_each.h"

namespace gpugraph {

// What becomes of an item. It may join a level once, and be on the pile once.
struct Join {
  enum class Kind : int32_t { none, next, again, later, halt };
  Kind kind;
  Node item;

  static DEVICE Join none() { return {Kind::none, no_node}; }
  static DEVICE Join next_if(bool joins, int64_t item) {
    return {joins ? Kind::next : Kind::none, static_cast<Node>(item)};
  }
  // As next_if, for an item whose edges have been followed before. They are counted apart.
  static DEVICE Join again(Node item) { return {Kind::again, item}; }
  // Onto the pile, which only the caller empties.
  static DEVICE Join later(Node item) { return {Kind::later, item}; }
  // The search ends with this level, which may be left unfinished.
  static DEVICE Join halt() { return {Kind::halt, no_node}; }
};

// Tells a CPU that items[first, last) will soon be read. It follows a long run by itself.
template <class T>
DEVICE void prefetch([[maybe_unused]] const Array<T> &items, [[maybe_unused]] int64_t first,
                     [[maybe_unused]] int64_t last) {
#ifndef __CUDACC__
  constexpr int64_t per_line = 64 / sizeof(T);
  __builtin_prefetch(items.data() + first);
  __builtin_prefetch(items.data() + lesser(last, first + per_line));
#endif
}

// The size of a level. The sums only guide choices: a degree counts as at most `widest_counted`.
struct LevelTally {
  static constexpr int64_t widest_counted = 1 << 23;

  uint32_t items;
  uint32_t widest;  // the largest degree
  uint32_t halted;
  uint64_t edges;
  uint64_t repeated_edges;  // those of the items that joined `again`
};

// A call of advance() takes one level. It may take more, up to `levels` in all, while the next
// level has at most `edges` edges.
struct Stride {
  int64_t levels = INT32_MAX;
  int64_t edges = INT64_MAX;
};

namespace detail {

// Level l is counted in tallies[l % 3]. While it is read and the next is filled, the third can be
// cleared, so a level needs only one barrier.
struct FrontierCounters {
  LevelTally tallies[3];
  uint32_t piled;
  // Written by a launch that takes several levels: the last of them, and sums over them all.
  int32_t level;
  uint64_t edges;
  uint64_t repeated_edges;
};

struct FrontierQueues {
  Node *items;  // even levels in one half and odd levels in the other
  int64_t capacity;
  Node *pile;
  FrontierCounters *counters;

  HOST_DEVICE Node *items_of(int32_t level) const { return items + (level & 1) * capacity; }
  HOST_DEVICE LevelTally &tally_of(int32_t level) const { return counters->tallies[level % 3]; }
};

}  // namespace detail

class Frontier {
 public:
  // Room for that many items in a level, and on the pile.
  explicit Frontier(int64_t capacity, int64_t pile_capacity = 0);

  // Forgets everything. The first turn() then makes level 0.
  void restart();
  // What has been offered becomes the current level. Waits for the device.
  void turn();
  // Returns the pile's items, and begins an empty pile. Waits for the device.
  Array<Node> take_pile();

  int32_t level() const { return level_; }
  bool empty() const { return tally_.items == 0; }
  bool halted() const { return tally_.halted != 0; }
  // In no order, and valid until the level after the next is filled.
  Array<Node> items() const { return items_.slice((level_ & 1) * capacity_, tally_.items); }
  const LevelTally &tally() const { return tally_; }
  int64_t edges() const { return static_cast<int64_t>(tally_.edges); }
  int64_t piled() const { return piled_; }
  // Over all levels so far, the current one included.
  int64_t total_edges() const { return total_edges_; }
  int64_t total_repeated_edges() const { return total_repeated_edges_; }

  // For the engines' code. After a launch that took several levels, catch_up() replaces turn().
  detail::FrontierQueues queues() const {
    return {items_.data(), capacity_, pile_.data(), counters_.data()};
  }
  void catch_up();

 private:
  void enter(int32_t level, const detail::FrontierCounters &counters);

  int64_t capacity_;
  Array<Node> items_;
  Array<Node> pile_;
  Array<detail::FrontierCounters> counters_;
  int32_t level_ = -1;
  LevelTally tally_{};
  int64_t piled_ = 0;
  int64_t total_edges_ = 0;
  int64_t total_repeated_edges_ = 0;
};

}  // namespace gpugraph
