// Items that are numbered in the order of their first arrival, a list at a time. The work follows
// the items that arrive, and the numbers do not depend on how threads are scheduled.
#pragma once

#include "primitives/select.h"

namespace gpugraph {

class Arrivals {
 public:
  // These take the first numbers, repeats included. A later equal gets the first one's number.
  explicit Arrivals(const Array<uint64_t> &first) : items_(first), count_(first.size()) {}

  // By number.
  Array<uint64_t> items() const { return items_.slice(0, count_); }
  int64_t count() const { return count_; }

  // Returns each one's number. Call settle() before anything else. There may be at most max_nodes,
  // with those that are already here.
  Array<Node> add(const Array<uint64_t> &arriving);
  // Counts the new items, and waits for the device. Apart, so that several can share one wait.
  void settle();

 private:
  void make_room(int64_t count);

  Array<uint64_t> items_;  // with room for more
  int64_t count_;
  Array<uint32_t> slots_;  // a hash table of numbers, at most half full
  uint64_t seed_ = random_seed();
  Marks unsettled_;
};

}  // namespace gpugraph
