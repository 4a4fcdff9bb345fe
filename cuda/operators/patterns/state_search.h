// Searching a pattern's states, in time that follows the edges reached and not the number of paths.
//
// An entry's state is all that its future depends on: its step, its repetition, its node, and the
// live elements that later steps test or return. Of the entries in one state only the cheapest is
// extended, and among equals the one that was made first. Candidates are numbered alike on every
// run and engine, so ties fall alike too.
//
// The search follows walks. It knows nothing of a path's mode, but that ACYCLIC rules out the
// start.
#pragma once

#include "operators/patterns/machine.h"

namespace gpugraph::patterns {

// A state's slot in the table. Slots change as the table grows.
using State = uint32_t;
constexpr State no_state = UINT32_MAX;

// A repeated edge whose only tie to the one before is an order, as in t.at > PREV(t.at). A state
// then need not tell the edges apart. An entry is kept if it arrives earlier than all before it
// did.
struct Arrival {
  int8_t element = NO_ELEMENT;
  int8_t slot = 0;
  bool is_falling = false;  // the later arrival is the better
};

struct StateTable {
  Machine machine;
  // Otherwise each step costs 1. All matches take equally many steps that are no edge, so that
  // orders them by length.
  bool is_weighted;
  // Whether repetitions past a group's least are one state even below a bound. That is right only
  // if the entry which arrives first always has the fewest.
  bool ignores_bounds;
  Arrival arrival;
  uint64_t seed = 0;
  Array<uint64_t> holders = {};  // the address of each state's best entry, or 0

  DEVICE const Entry *holder(State state) const { return bit_cast<const Entry *>(holders[state]); }

  DEVICE uint64_t place_of(const Entry &entry) const {
    const Step &step = machine.steps[entry.step];
    if (!step.is_in_group) return 0;
    const bool is_counted = step.most != UNBOUNDED && !ignores_bounds;
    const int32_t repeats = is_counted ? entry.repeats : lesser(entry.repeats, step.least);
    return static_cast<uint64_t>(repeats) << 32 | static_cast<uint32_t>(entry.node);
  }

  DEVICE uint64_t live_value(const Entry &entry, int32_t i) const {
    const Operand operand = machine.live[machine.steps[entry.step].first_live + i];
    if (operand.element == arrival.element) return 0;
    if (operand.back != 0 && entry.repeats == 1) return UINT64_MAX;
    if (!machine.is_bound(&entry, operand.element)) return UINT64_MAX;
    return machine.scope_of(entry)(operand);
  }

  // Within a later part, an entry still has its open entry to mark.
  DEVICE uint64_t opening_of(const Entry &entry) const {
    const Step &step = machine.steps[entry.step];
    const int16_t open = step.kind == Step::Kind::open ? step.enclosing_open : step.open;
    if (open == no_step || step.ends_part) return 0;
    return bit_cast<uint64_t>(Machine::outer_entry(&entry, open));
  }

  DEVICE bool have_one_state(const Entry &a, const Entry &b) const {
    if (a.step != b.step || place_of(a) != place_of(b) || opening_of(a) != opening_of(b))
      return false;
    for (int32_t i = 0; i < machine.steps[a.step].live_count; i++)
      if (live_value(a, i) != live_value(b, i)) return false;
    return true;
  }

  DEVICE State home(const Entry &entry) const {
    uint64_t hash = mix(mix(seed + entry.step + 256 * opening_of(entry)) + place_of(entry));
    for (int32_t i = 0; i < machine.steps[entry.step].live_count; i++)
      hash = mix(hash + live_value(entry, i));
    return static_cast<State>(multiply_high(hash, holders.size()));
  }

  DEVICE State next(State state) const { return state + 1 == holders.size() ? 0 : state + 1; }

  DEVICE State find(const Entry &entry) const {
    for (State state = home(entry); holders[state] != 0; state = next(state))
      if (have_one_state(*holder(state), entry)) return state;
    return no_state;
  }

  // An entry whose state is new becomes its holder. An earlier kernel must have written the entry.
  DEVICE State insert(const Entry *entry) const {
    for (State state = home(*entry);; state = next(state)) {
      uint64_t found = atomic_load(holders[state]);
      if (found == 0)
        found = atomic_compare_swap(holders[state], uint64_t{0}, bit_cast<uint64_t>(entry));
      if (found == 0 || have_one_state(*bit_cast<const Entry *>(found), *entry)) return state;
    }
  }

  HOST_DEVICE bool has_scores() const { return is_weighted || arrival.element != NO_ELEMENT; }

  // An entry takes the place of its state's holder only with a lower score.
  DEVICE uint64_t score_of(const Entry &entry) const {
    if (is_weighted) return bit_cast<uint64_t>(entry.cost);
    if (arrival.element == NO_ELEMENT || entry.step != machine.bindings[arrival.element].step)
      return 0;
    const Cell cell = machine.cell_in(&entry, arrival.element, arrival.slot);
    if (cell.property == nullptr) return UINT64_MAX;
    return arrival.is_falling ? ~sortable(cell.word(0)) : sortable(cell.word(0));
  }

  DEVICE bool is_best(const Entry *entry) const {
    return !is_weighted || holder(find(*entry)) == entry;
  }

  // Gives the entry its cost. Returns false if the cost is infinite.
  DEVICE bool add_cost(Entry &entry) const {
    const Step &step = machine.steps[entry.step];
    if (!is_weighted) {
      entry.cost += 1;
    } else if (step.kind == Step::Kind::edge) {
      // The code of a number that is not negative is its bits. Any other fails the edge's tests.
      const AttributeView costs =
          machine.properties[machine.labels[entry.label].first_property + step.cost_slot].values;
      if (costs.is_null(entry.edge)) return false;
      entry.cost += bit_cast<double>(costs.words[entry.edge]);
    }
    return entry.cost < INFINITY;
  }

  DEVICE bool returns_to_start(const Entry &entry) const {
    const Step &step = machine.steps[entry.step];
    return step.mode == MODE_ACYCLIC && step.kind == Step::Kind::edge &&
           step.key_type == machine.bindings[step.origin].key_type &&
           entry.node == machine.outer_node(&entry, step.origin);
  }

  // Makes the candidate with its cost, and returns whether it passes.
  DEVICE bool make(const Candidates &candidates, int64_t i, Entry &entry) const {
    return candidates.make(machine, i, entry) && machine.passes_tests(entry) &&
           !returns_to_start(entry) && add_cost(entry);
  }
};

// Moves the states to an empty table. That needs `least_scores` only if it has scores.
void rehash(const StateTable &from, const StateTable &to, const Array<uint64_t> &least_scores);

// The most candidates that a search tries at once.
constexpr int64_t search_tile = 1 << 21;

class StateSearch {
 public:
  StateSearch(const Machine &machine, bool is_weighted, bool ignores_bounds, Arrival arrival = {});

  // Extends the cheapest of the entries that have yet to be extended. Waits for the device.
  void advance();

  bool is_finished() const { return horizon_ == INFINITY; }
  // Every state that can be reached for less than this has its best entry, which has been extended.
  double horizon() const { return horizon_; }

  int64_t entry_count() const { return entry_count_; }
  // The final states so far, and a cost that none of their entries exceeds.
  int64_t match_count() const { return match_count_; }
  double highest_match_cost() const { return highest_match_cost_; }

  const StateTable &table() const { return table_; }
  // The entries that each advance has kept. A weighted search may have bettered some since.
  const std::vector<Array<Entry>> &levels() const { return levels_; }
  // The best entry of each state, in the order in which they were made.
  Array<const Entry *> best_entries() const;

  // Of the entries that one advance leaves. Costs are their bits, and the highest are complemented.
  struct Tally {
    uint64_t least_waiting, not_highest_waiting, not_highest_match;
    int64_t new_matches;
  };

 private:
  void make_room(int64_t more_entries);

  StateTable table_;
  Array<uint64_t> least_scores_;  // by state
  Array<uint32_t> winners_;       // by state: scratch for choosing among a tile's candidates
  std::vector<Array<Entry>> levels_;
  Array<const Entry *> waiting_;
  double horizon_ = 0, threshold_ = 0, highest_match_cost_ = 0;
  int64_t entry_count_ = 0, match_count_ = 0;
  bool has_begun_ = false;
};

}  // namespace gpugraph::patterns
