// Items that are numbered in the order of their first arrival, a list at a time. The work follows
// the items that arrive, and the numbers do not depend on how threads are scheduled.
#pragma once

#include "primitives/select.h"

namespace gpugraph {

class Arrivals {
 public:
  // Pads a list of arriving items whose length the host does not know. It gets no_node.
  static constexpr uint64_t padding = UINT64_MAX;

  // These take the first numbers, repeats included. A later equal gets the first one's number.
  explicit Arrivals(const Array<uint64_t> &first) : items_(first), count_(first.size()) {}

  // By number.
  Array<uint64_t> items() const { return items_.slice(0, count_); }
  int64_t count() const { return count_; }

  // Returns each one's number. Call settle() before anything else. There may be at most max_nodes,
  // with those that are already here.
  Array<Node> add(const Array<uint64_t> &arriving);
  // One number on the device: how many items of the last add() were new. The caller reads it, so
  // that several can share one wait, and passes it to settle().
  const Array<int64_t> &new_count() const { return new_count_; }
  void settle(int64_t new_count) { count_ += new_count; }

 private:
  void make_room(int64_t count);

  Array<uint64_t> items_;  // with room for more
  int64_t count_;
  Array<uint32_t> slots_;  // a hash table of numbers, at most half full
  uint64_t seed_ = random_seed();
  Array<int64_t> new_count_;
};

}  // namespace gpugraph
