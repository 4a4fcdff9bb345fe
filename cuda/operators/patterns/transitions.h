// The steps between the states that a search has settled, listed by the state that they lead to.
//
// The device finds and holds them all. The host fetches only the lists that it comes to, since the
// few best paths mostly touch very few.
#pragma once

#include <unordered_map>

#include "operators/patterns/state_search.h"

namespace gpugraph::patterns {

// The host reads these two. They have no padding, which initcheck would find uninitialized.
struct Transition {
  double detour;  // how much more it costs than the best way to its state
  State from;     // no_state for the first step
  Node from_node, node;
  uint32_t edge;
  int16_t step, label;
  int32_t is_best;  // it made the state's best entry
};

// A final state: a pair of a path's ends.
struct Goal {
  State state;
  Node start, end;
  int32_t unused;
  double cost;
};

class Transitions {
 public:
  // Waits for the device.
  explicit Transitions(const StateSearch &search);

  // In an order that is the same on every run. The list lasts as long as this object.
  const std::vector<Transition> &into(State state);

  // Likewise in a fixed order.
  const std::vector<Goal> &goals() const { return goals_; }

  // For a search without weights: how many shortest walks lead to all the goals.
  double shortest_walk_count(const StateSearch &search) const;

 private:
  Array<Offset> offsets_;  // by state
  Array<Transition> all_;
  std::vector<Goal> goals_;
  // Copies of the arrays, once so many lists have been fetched that one transfer costs less.
  std::vector<Offset> host_offsets_;
  std::vector<Transition> host_all_;
  std::unordered_map<State, std::vector<Transition>> lists_;
};

}  // namespace gpugraph::patterns
