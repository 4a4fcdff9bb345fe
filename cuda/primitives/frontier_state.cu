// The host's side of a frontier: its memory, and its copy of the device's counters.
#include "primitives/frontier_state.h"

#include "runtime/error.h"

namespace gpugraph {

Frontier::Frontier(int64_t capacity, int64_t pile_capacity)
    : capacity_(capacity), items_(2 * capacity), pile_(pile_capacity), counters_(1) {
  restart();
}

void Frontier::restart() {
  counters_.set_bytes(0);
  level_ = -1;
  tally_ = {};
  piled_ = total_edges_ = total_repeated_edges_ = 0;
}

void Frontier::enter(int32_t level, const detail::FrontierCounters &counters) {
  // Leaves room for the levels of one more launch.
  constexpr int32_t most_levels = INT32_MAX - (1 << 16);
  if (level > most_levels)
    throw Error(sqlstate::past_limit, "a search has more than %d levels", most_levels);
  level_ = level;
  tally_ = counters.tallies[level % 3];
  piled_ = counters.piled;
  INVARIANT(tally_.items <= capacity_ && piled_ <= pile_.size());
}

void Frontier::turn() {
  backend::set_bytes(&queues().tally_of(level_ + 2), 0, sizeof(LevelTally));
  enter(level_ + 1, counters_.read(0));
  total_edges_ += static_cast<int64_t>(tally_.edges);
  total_repeated_edges_ += static_cast<int64_t>(tally_.repeated_edges);
}

void Frontier::catch_up() {
  detail::FrontierCounters counters = counters_.read(0);
  enter(counters.level, counters);
  total_edges_ += static_cast<int64_t>(counters.edges);
  total_repeated_edges_ += static_cast<int64_t>(counters.repeated_edges);
}

Array<Node> Frontier::take_pile() {
  Array<Node> taken = pile_.slice(0, counters_.read(0).piled).clone();
  backend::set_bytes(&counters_.data()->piled, 0, sizeof(uint32_t));
  piled_ = 0;
  return taken;
}

}  // namespace gpugraph
