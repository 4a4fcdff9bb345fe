// Without weights this is a breadth-first search. With them it corrects labels: each advance
// extends the waiting entries in the cheapest part of their range of costs, and a state whose entry
// is bettered later is extended again.
#include "operators/patterns/state_search.h"

namespace gpugraph::patterns {
namespace {

using Tally = StateSearch::Tally;

constexpr int64_t least_slots = 1 << 10;
constexpr double share_of_range_extended = 0.25;

// The candidates that pass, and that score better than what their state has.
Array<Entry> promising(const StateTable &table, const Array<uint64_t> &least_scores,
                       const Candidates &candidates, int64_t first, int64_t count) {
  const Selection found = select(count, [=] DEVICE(int64_t i) {
    Entry entry;
    if (!table.make(candidates, first + i, entry)) return false;
    const State state = table.find(entry);
    return state == no_state || (table.has_scores() && table.score_of(entry) < least_scores[state]);
  });
  return collect<Entry>(found, [=] DEVICE(int64_t i) {
    Entry entry;
    candidates.make(table.machine, first + i, entry);
    table.add_cost(entry);
    return entry;
  });
}

// Keeps the best of the entries for each state, and makes those the states' holders.
Array<Entry> keep_best(const StateTable &table, const Array<uint64_t> &least_scores,
                       const Array<uint32_t> &winners, const Array<Entry> &entries,
                       const Array<Tally> &tally) {
  const Array<State> states = tabulate<State>(entries.size(), [=] DEVICE(int64_t i) {
    const State state = table.insert(entries.data() + i);
    if (table.has_scores()) {
      lower_to(least_scores[state], table.score_of(entries[i]));
    } else {
      lower_to(winners[state], static_cast<uint32_t>(i));
    }
    return state;
  });
  for_each(table.has_scores() ? entries.size() : 0, [=] DEVICE(int64_t i) {
    if (table.score_of(entries[i]) == least_scores[states[i]])
      lower_to(winners[states[i]], static_cast<uint32_t>(i));
  });
  const Selection best =
      select(entries.size(), [=] DEVICE(int64_t i) { return winners[states[i]] == i; });
  Array<Entry> kept(best.count);
  for_each_selected(best, [=] DEVICE(int64_t i, int64_t rank) {
    const State state = states[i];
    if (table.machine.is_match(entries[i])) {
      const uint64_t offset = table.holders[state] - bit_cast<uint64_t>(entries.data());
      if (offset < entries.size() * sizeof(Entry)) atomic_add(tally[0].new_matches, int64_t{1});
      lower_to(tally[0].not_highest_match, ~bit_cast<uint64_t>(entries[i].cost));
    }
    kept[rank] = entries[i];
    table.holders[state] = bit_cast<uint64_t>(kept.data() + rank);
    winners[state] = UINT32_MAX;
  });
  return kept;
}

Array<const Entry *> pick(const Array<const Entry *> &entries, const Selection &selection) {
  return collect<const Entry *>(selection, [=] DEVICE(int64_t i) { return entries[i]; });
}

// Those that are still their states' best, and that have a next step.
Array<const Entry *> waiting_within(const StateTable &table, const Array<const Entry *> &entries,
                                    double above, double up_to) {
  return pick(entries, select(entries.size(), [=] DEVICE(int64_t i) {
                const Entry *entry = entries[i];
                return entry->cost > above && entry->cost <= up_to &&
                       !table.machine.is_match(*entry) && table.is_best(entry);
              }));
}

Array<Tally> new_tally() { return filled(1, Tally{UINT64_MAX, UINT64_MAX, UINT64_MAX, 0}); }

Tally tally_waiting(const Machine &machine, const Array<const Entry *> &entries,
                    const Array<Tally> &tally) {
  for_each(entries.size(), [=] DEVICE(int64_t i) {
    if (machine.is_match(*entries[i])) return;
    const auto cost = bit_cast<uint64_t>(entries[i]->cost);
    lower_to(tally[0].least_waiting, cost);
    lower_to(tally[0].not_highest_waiting, ~cost);
  });
  return tally.read(0);
}

Array<const Entry *> best_among(const StateTable &table, const Array<const Entry *> &entries) {
  return pick(entries,
              select(entries.size(), [=] DEVICE(int64_t i) { return table.is_best(entries[i]); }));
}

}  // namespace

void rehash(const StateTable &from, const StateTable &to, const Array<uint64_t> &least_scores) {
  for_each(from.holders.size(), [=] DEVICE(int64_t old) {
    const Entry *entry = from.holder(static_cast<State>(old));
    if (entry == nullptr) return;
    const State state = to.insert(entry);
    if (to.has_scores()) least_scores[state] = to.score_of(*entry);
  });
}

StateSearch::StateSearch(const Machine &machine, bool is_weighted, bool ignores_bounds,
                         Arrival arrival)
    : table_{machine, is_weighted, ignores_bounds, arrival, random_seed()} {
  make_room(0);
}

// The table stays under half full even if each entry has a state of its own.
void StateSearch::make_room(int64_t more_entries) {
  const int64_t needed = 2 * (entry_count_ + more_entries) + 1;
  if (needed <= table_.holders.size()) return;
  if (needed >= no_state / 2)
    throw Error(sqlstate::past_limit, "the search for the pattern reaches too many states")
        .with_hint("Start from fewer nodes, or add conditions.");
  const StateTable old = table_;
  const int64_t slots = greater(2 * needed, least_slots);
  winners_ = {};
  least_scores_ = {};
  table_.holders = zeros<uint64_t>(slots);
  winners_ = all_ones<uint32_t>(slots);
  if (table_.has_scores()) least_scores_ = all_ones<uint64_t>(slots);
  rehash(old, table_, least_scores_);
}

void StateSearch::advance() {
  Array<const Entry *> ready = waiting_, left;
  if (table_.is_weighted && has_begun_) {
    ready = waiting_within(table_, waiting_, -1, threshold_);
    left = waiting_within(table_, waiting_, threshold_, INFINITY);
  }
  const Candidates candidates =
      has_begun_ ? candidates_of(table_.machine, {{}, ready}) : first_candidates(table_.machine);
  has_begun_ = true;

  const Array<Tally> tally = new_tally();
  std::vector<Array<Entry>> made;
  for (int64_t first = 0; first < candidates.size(); first += search_tile) {
    const Array<Entry> entries = promising(table_, least_scores_, candidates, first,
                                           lesser(search_tile, candidates.size() - first));
    if (entries.empty()) continue;
    make_room(entries.size());
    made.push_back(keep_best(table_, least_scores_, winners_, entries, tally));
    entry_count_ += made.back().size();
  }
  levels_.insert(levels_.end(), made.begin(), made.end());
  waiting_ = addresses_of(made);
  if (!left.empty()) waiting_ = concatenate<const Entry *>({left, waiting_});

  const Tally found = tally_waiting(table_.machine, waiting_, tally);
  match_count_ += found.new_matches;
  highest_match_cost_ = greater(highest_match_cost_, bit_cast<double>(~found.not_highest_match));
  horizon_ = found.least_waiting == UINT64_MAX ? INFINITY : bit_cast<double>(found.least_waiting);
  threshold_ = horizon_ +
               share_of_range_extended * (bit_cast<double>(~found.not_highest_waiting) - horizon_);
}

Array<const Entry *> StateSearch::best_entries() const {
  const Array<const Entry *> all = addresses_of(levels_);
  return table_.is_weighted ? best_among(table_, all) : all;
}

}  // namespace gpugraph::patterns
