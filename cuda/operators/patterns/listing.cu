// The walk is depth first over tiles: the entries that one tile of candidates makes are extended to
// the end before the next tile is tried. So memory follows the depth, and never the number of
// partial matches, and the first rows come soon.
#include "operators/patterns/listing.h"

#include "operators/patterns/folding.h"
#include "operators/patterns/selected_paths.h"
#include "operators/patterns/windows.h"
#include "primitives/reduce.h"

namespace gpugraph::patterns {
namespace {

// The sizes are the same on both engines, so that a LIMIT keeps the same rows on both.
constexpr int64_t largest_tile = 1 << 21;
constexpr int64_t smallest_tile = 1 << 10;
// Tiles shrink as the entries on the way down approach this number.
constexpr int64_t most_entries_held = 4 * largest_tile;
// Up to this many candidates, keeping those that fail costs less than a wait to count the others.
constexpr int64_t few_candidates = on_gpu ? 1 << 16 : 0;

struct Level {
  Machine machine;  // for the pass at hand
  Candidates candidates;
  // The step of all the parents. After a group it is null, since they may be at different ones.
  const Step *step;
  std::vector<SelectedPaths> selected = {};
  int64_t tried = 0;
};

const Step *step_of_candidates(const Program &program, const Level &level) {
  if (level.step == nullptr || level.step->leave != no_step) return nullptr;
  return &program.steps[level.machine.is_second_pass ? level.step->resume : level.step->onward];
}

struct Extend {
  Machine machine;
  Candidates candidates;
  int64_t first;

  DEVICE bool operator()(int64_t i) const {
    Entry entry;
    return make(i, entry);
  }

  DEVICE bool make(int64_t i, Entry &entry) const {
    return candidates.make(machine, first + i, entry) && machine.accepts(entry) &&
           machine.goes_on_in_part(entry);
  }
};

Array<Entry> try_candidates(Level &level, int64_t tile, bool may_keep_failures) {
  const Extend extend{level.machine, level.candidates, level.tried};
  const int64_t count = lesser(tile, level.candidates.size() - level.tried);
  level.tried += count;
  if (may_keep_failures && count <= few_candidates)
    return tabulate<Entry>(count, [=] DEVICE(int64_t i) {
      Entry entry;
      if (!extend.make(i, entry)) entry.step = no_step;
      return entry;
    });
  return collect<Entry>(select(count, extend), [=] DEVICE(int64_t i) {
    Entry entry;
    extend.candidates.make(extend.machine, extend.first + i, entry);
    return entry;
  });
}

// Tiles are folded together for as long as that gains anything, since what is merged now is
// extended only once.
Array<Entry> fold_candidates(const Program &program, Level &level, const Step *step) {
  Folder folder(program, level.machine, step,
                lesser(level.candidates.size() - level.tried, largest_tile));
  do {
    folder.add(try_candidates(level, largest_tile / 2, false));
  } while (level.tried < level.candidates.size() &&
           folder.size() < (folder.has_merged() ? 2 * largest_tile : largest_tile / 2));
  return folder.entries();
}

struct AddMatches {
  DEVICE uint64_t operator()(uint64_t a, uint64_t b) const { return sum_of_counts(a, b); }
};

// For a final step of which nothing is returned: one entry for all that a tile matches, or none.
Array<Entry> sum_candidates(Level &level, int16_t final_step) {
  const Extend extend{level.machine, level.candidates, level.tried};
  const int64_t count = lesser(largest_tile, level.candidates.size() - level.tried);
  level.tried += count;
  auto matches_of = [=] DEVICE(int64_t i) {
    Entry entry;
    return extend.make(i, entry) ? entry.matches : uint64_t{0};
  };
  Entry sum{};
  sum.matches = reduce(count, uint64_t{0}, matches_of, AddMatches{}).read(0);
  sum.step = final_step;
  return filled(sum.matches > 0, sum);
}

// Gives the machine sorted lists first, if testing the level's candidates would cost more.
Level level_after(Program &program, Machine &machine, const Array<Entry> &entries,
                  const Step *step) {
  std::vector<SelectedPaths> selected;
  for (const Step &each : program.steps)
    if (each.starts_replay && (step == nullptr || step == &each))
      selected.push_back(select_paths(program, machine,
                                      static_cast<int16_t>(&each - program.steps.data()), entries));
  const Candidates candidates = candidates_of(machine, {entries, {}});
  const bool is_known = step != nullptr && step->onward != no_step;
  const int32_t first = is_known ? program.steps[step->onward].first_way : 0;
  const auto count =
      is_known ? program.steps[step->onward].way_count : static_cast<int32_t>(program.ways.size());
  const int64_t edges =
      candidates.size() *
      (is_known && program.steps[step->onward].counts ? edges_counted_together : 1);
  bool has_sorted = false;
  for (int32_t way = first; way < first + count; way++)
    has_sorted |= sort_lists_if_due(program, way, edges);
  if (!has_sorted) return {machine, candidates, step, selected};
  machine.ways = program.upload().ways;
  return {machine, candidates_of(machine, {entries, {}}), step, selected};
}

// Levels wait here until there are enough to be worth the launches that make their rows.
class Backlog {
 public:
  explicit Backlog(Answer &answer) : answer_(answer) {}

  void add(const Array<Entry> &entries) {
    waiting_.push_back(entries);
    count_ += entries.size();
  }

  // A level's ancestors must live as long as it waits.
  void keep(const Array<Entry> &entries) {
    if (waiting_.empty()) return;
    kept_.push_back(entries);
    kept_count_ += entries.size();
  }

  // Whether they are many, or might be all that the answer still wants.
  bool is_due() const {
    return count_ + kept_count_ >= largest_tile || count_ >= answer_.rows_wanted();
  }

  void flush() {
    answer_.add(addresses_of(waiting_));
    waiting_.clear();
    kept_.clear();
    count_ = kept_count_ = 0;
  }

 private:
  Answer &answer_;
  std::vector<Array<Entry>> waiting_, kept_;
  int64_t count_ = 0, kept_count_ = 0;
};

}  // namespace

void list_matches(Program &program, Machine machine, Answer &answer) {
  std::vector<Level> levels{{machine, first_candidates(machine), program.steps.data()}};
  Backlog backlog(answer);
  int64_t held = 0;
  const bool is_limited = answer.rows_wanted() < Answer::most_words;
  // With a LIMIT, tiles start small and grow with the work that did not fill the answer.
  int64_t allowance = is_limited ? answer.rows_wanted() : largest_tile;

  while (!levels.empty() && !answer.is_full()) {
    Level &level = levels.back();
    const bool is_done = level.tried == level.candidates.size();
    const bool may_resume = level.step != nullptr ? level.step->kind == Step::Kind::open
                                                  : program.pattern.parts.size() > 1;
    if (is_done && may_resume && !level.machine.is_second_pass) {
      level.machine.is_second_pass = true;
      level = {level.machine, candidates_of(level.machine, level.candidates.parents), level.step};
      continue;
    }
    if (is_done) {
      held -= level.candidates.parents.size();
      allowance = lesser(allowance + level.tried / 4, largest_tile);
      backlog.keep(level.candidates.parents.items);
      levels.pop_back();
      if (backlog.is_due()) backlog.flush();
      continue;
    }
    const int64_t tile = greater(smallest_tile, lesser(allowance, (most_entries_held - held) / 4));
    const Step *step = step_of_candidates(program, level);
    Array<Entry> entries;
    if (!machine.is_folded || (step != nullptr && !step->merges)) {
      entries = try_candidates(level, tile, !is_limited);
    } else if (step != nullptr && step->is_final && machine.field_count == 0) {
      entries = sum_candidates(level, static_cast<int16_t>(program.steps.size() - 1));
    } else {
      entries = fold_candidates(program, level, step);
    }
    if (entries.empty()) {
      allowance = lesser(allowance + tile / 4, largest_tile);
      continue;
    }

    if (step == nullptr || step->is_final) backlog.add(entries);
    if (step == nullptr || !step->is_final) {
      held += entries.size();
      levels.push_back(level_after(program, machine, entries, step));
    }
    if (backlog.is_due()) backlog.flush();
  }
  backlog.flush();
}

}  // namespace gpugraph::patterns
