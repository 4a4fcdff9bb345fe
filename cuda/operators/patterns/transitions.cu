// Finding the transitions by extending each settled state's best entry once more.
#include "operators/patterns/transitions.h"

#include "primitives/reduce.h"

namespace gpugraph::patterns {
namespace {

// Fetching one list takes about as long as copying this many transitions.
constexpr int64_t transitions_per_fetch = on_gpu ? 4096 : 16;
constexpr int64_t most_copied = 1 << 23;

struct Found {
  std::vector<Array<uint64_t>> states;
  std::vector<Array<Transition>> transitions;
};

void add_transitions(const StateTable &table, const Candidates &candidates, Found &found) {
  for (int64_t first = 0; first < candidates.size(); first += search_tile) {
    const Selection passing =
        select(lesser(search_tile, candidates.size() - first), [=] DEVICE(int64_t i) {
          Entry entry;
          return table.make(candidates, first + i, entry);
        });
    const Array<uint64_t> states(passing.count);
    const Array<Transition> transitions(passing.count);
    for_each_selected(passing, [=] DEVICE(int64_t i, int64_t rank) {
      Entry entry;
      table.make(candidates, first + i, entry);
      const State state = table.find(entry);
      const Entry &best = *table.holder(state);
      const Entry *parent = entry.parent;
      states[rank] = state;
      transitions[rank] = {
          greater(entry.cost - best.cost, 0.0),
          parent == table.machine.root ? no_state : table.find(*parent),
          parent->node,
          entry.node,
          entry.edge,
          entry.step,
          entry.label,
          best.parent == parent && best.edge == entry.edge && best.label == entry.label};
    });
    found.states.push_back(states);
    found.transitions.push_back(transitions);
  }
}

Array<const Entry *> settled_among(const Array<const Entry *> &entries, double horizon) {
  return collect<const Entry *>(
      select(entries.size(), [=] DEVICE(int64_t i) { return entries[i]->cost < horizon; }),
      [=] DEVICE(int64_t i) { return entries[i]; });
}

Array<Goal> goals_among(const StateTable &table, const Array<const Entry *> &entries) {
  const Selection matches =
      select(entries.size(), [=] DEVICE(int64_t i) { return table.machine.is_match(*entries[i]); });
  return collect<Goal>(matches, [=] DEVICE(int64_t i) {
    const Entry *entry = entries[i];
    return Goal{table.find(*entry), Machine::outer_entry(entry, 1)->node, entry->node, 0,
                entry->cost};
  });
}

Array<Offset> offsets_by_state(const Array<uint64_t> &sorted_states, int64_t slots) {
  return offsets_from_sorted(slots, sorted_states.size(),
                             [=] DEVICE(int64_t i) { return sorted_states[i]; });
}

double count_walks(const StateSearch &search, const Array<Offset> &offsets,
                   const Array<Transition> &all) {
  const StateTable table = search.table();
  const Array<double> counts = zeros<double>(table.holders.size());
  for (const Array<Entry> &level : search.levels())
    for_each(level.size(), [=] DEVICE(int64_t i) {
      const State state = table.find(level[i]);
      for (Offset k = offsets[state]; k < offsets[state + 1]; k++)
        if (all[k].detour == 0) counts[state] += all[k].from == no_state ? 1 : counts[all[k].from];
    });
  auto at_goal = [=] DEVICE(int64_t state) {
    const Entry *entry = table.holder(static_cast<State>(state));
    return entry != nullptr && table.machine.is_match(*entry) ? counts[state] : 0.0;
  };
  return reduce(counts.size(), 0.0, at_goal).read(0);
}

}  // namespace

Transitions::Transitions(const StateSearch &search) {
  const StateTable &table = search.table();
  const Array<const Entry *> best = search.best_entries();
  Found found{{{}}, {{}}};
  add_transitions(table, first_candidates(table.machine), found);
  add_transitions(table, candidates_of(table.machine, {{}, settled_among(best, search.horizon())}),
                  found);
  Array<uint64_t> states = concatenate(found.states);
  all_ = concatenate(found.transitions);
  found = {};
  all_ = gather(all_, sort_with_order(states, bits_for(table.holders.size())));
  offsets_ = offsets_by_state(states, table.holders.size());
  goals_ = goals_among(table, best).read_all();
}

const std::vector<Transition> &Transitions::into(State state) {
  const auto known = lists_.find(state);
  if (known != lists_.end()) return known->second;
  const int64_t size = all_.size() + offsets_.size() / 4;
  if (host_offsets_.empty() && size <= most_copied &&
      static_cast<int64_t>(lists_.size()) * transitions_per_fetch > size) {
    host_offsets_ = offsets_.read_all();
    host_all_ = all_.read_all();
  }
  if (!host_offsets_.empty())
    return lists_[state] = {host_all_.begin() + host_offsets_[state],
                            host_all_.begin() + host_offsets_[state + 1]};
  const std::vector<Offset> ends = offsets_.slice(state, 2).read_all();
  return lists_[state] = all_.slice(ends[0], ends[1] - ends[0]).read_all();
}

double Transitions::shortest_walk_count(const StateSearch &search) const {
  return count_walks(search, offsets_, all_);
}

}  // namespace gpugraph::patterns
