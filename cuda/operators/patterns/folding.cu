// The first entry of a new state is kept, and all the entries of that state add their matches to
// it.
#include "operators/patterns/folding.h"

namespace gpugraph::patterns {
namespace {

// In place of a winner: the state's matches are too many to count.
constexpr uint32_t has_overflowed = UINT32_MAX - 1;

constexpr int64_t most_slots_per_entry = 16;

DEVICE Entry &holder_of(const StateTable &table, State state) {
  return *bit_cast<Entry *>(table.holders[state]);
}

Array<Entry> keep_firsts(const StateTable &table, int8_t sole_node, const Array<uint32_t> &winners,
                         const Array<Entry> &entries, const Array<State> &states) {
  for_each(entries.size(), [=] DEVICE(int64_t i) {
    if (sole_node != NO_ELEMENT) {
      states[i] = table.machine.outer_node(&entries[i], sole_node);
      if (table.holders[states[i]] == 0) lower_to(winners[states[i]], static_cast<uint32_t>(i));
      return;
    }
    states[i] = table.machine.steps[entries[i].step].merges ? table.insert(&entries[i]) : no_state;
    if (states[i] == no_state) return;
    const uint64_t offset =
        atomic_load(table.holders[states[i]]) - bit_cast<uint64_t>(entries.data());
    if (offset < entries.size() * sizeof(Entry))
      lower_to(winners[states[i]], static_cast<uint32_t>(i));
  });
  const Selection firsts = select(entries.size(), [=] DEVICE(int64_t i) {
    return states[i] == no_state || winners[states[i]] == i;
  });
  Array<Entry> kept(firsts.count);
  for_each_selected(firsts, [=] DEVICE(int64_t i, int64_t rank) {
    kept[rank] = entries[i];
    if (states[i] == no_state) return;
    kept[rank].matches = 0;
    table.holders[states[i]] = bit_cast<uint64_t>(&kept[rank]);
    winners[states[i]] = UINT32_MAX;
  });
  return kept;
}

// No term exceeds most_matches, so the first sum that does has not wrapped yet.
void add_matches(const StateTable &table, const Array<uint32_t> &winners,
                 const Array<Entry> &entries, const Array<State> &states) {
  for_each(entries.size(), [=] DEVICE(int64_t i) {
    const uint64_t matches = entries[i].matches;
    if (states[i] != no_state &&
        atomic_add(holder_of(table, states[i]).matches, matches) + matches > most_matches)
      atomic_store(winners[states[i]], uint32_t{has_overflowed});
  });
  for_each(entries.size(), [=] DEVICE(int64_t i) {
    if (states[i] != no_state && winners[states[i]] == has_overflowed)
      atomic_store(holder_of(table, states[i]).matches, uint64_t{most_matches});
  });
}

}  // namespace

Folder::Folder(const Program &program, const Machine &machine, const Step *step, int64_t expected)
    : table_{machine, false, false, {}, random_seed()} {
  if (step == nullptr || step->live_count != 1 || step->open != no_step) return;
  const int8_t element = program.live[step->first_live].element;
  if (program.bindings[element].is_edge || program.bindings[element].is_optional ||
      program.live[step->first_live].slot == exists_slot)
    return;
  const int64_t slots = program.space_of(element).size();
  if (slots > most_slots_per_entry * expected) return;
  sole_node_ = element;
  table_.holders = zeros<uint64_t>(slots);
  winners_ = all_ones<uint32_t>(slots);
}

void Folder::add(const Array<Entry> &entries) {
  const int64_t needed = 2 * (size_ + entries.size()) + 1;
  if (sole_node_ == NO_ELEMENT && needed > table_.holders.size()) {
    const StateTable old = table_;
    table_.holders = zeros<uint64_t>(kept_.empty() ? needed : 2 * needed);
    winners_ = all_ones<uint32_t>(table_.holders.size());
    rehash(old, table_, {});
  }
  const Array<State> states(entries.size());
  kept_.push_back(keep_firsts(table_, sole_node_, winners_, entries, states));
  add_matches(table_, winners_, entries, states);
  size_ += kept_.back().size();
  added_ += entries.size();
}

}  // namespace gpugraph::patterns
