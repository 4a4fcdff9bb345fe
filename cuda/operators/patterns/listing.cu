// The walk is depth first over tiles: the entries that one tile of candidates makes are extended to
// the end before the next tile is tried. So memory follows the depth, and never the number of
// partial matches, and the first rows come soon.
#include "operators/patterns/listing.h"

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
  Candidates candidates;
  int64_t tried = 0;
};

struct Extend {
  Machine machine;
  Candidates candidates;
  int64_t first;

  DEVICE bool operator()(int64_t i) const {
    Entry entry;
    return make(i, entry);
  }

  DEVICE bool make(int64_t i, Entry &entry) const {
    return candidates.make(machine, first + i, entry) && machine.passes_tests(entry) &&
           machine.keeps_mode(entry);
  }
};

Array<Entry> try_candidates(const Extend &extend, int64_t count, bool may_keep_failures) {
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
    if (!waiting_.empty()) kept_.push_back(entries);
  }

  // Whether they are many, or might be all that the answer still wants.
  bool is_due() const { return count_ >= lesser(largest_tile, answer_.rows_wanted()); }

  void flush() {
    answer_.add(addresses_of(waiting_));
    waiting_.clear();
    kept_.clear();
    count_ = 0;
  }

 private:
  Answer &answer_;
  std::vector<Array<Entry>> waiting_, kept_;
  int64_t count_ = 0;
};

}  // namespace

void list_matches(const Machine &machine, Answer &answer) {
  std::vector<Level> levels{{first_candidates(machine)}};
  Backlog backlog(answer);
  int64_t held = 0;
  const bool is_limited = answer.rows_wanted() < Answer::most_words;
  // With a LIMIT, tiles start small and grow with the work that did not fill the answer.
  int64_t allowance = is_limited ? answer.rows_wanted() : largest_tile;

  while (!levels.empty() && !answer.is_full()) {
    Level &level = levels.back();
    if (level.tried == level.candidates.size()) {
      held -= level.candidates.parents.size();
      allowance = lesser(allowance + level.tried / 4, largest_tile);
      backlog.keep(level.candidates.parents.items);
      levels.pop_back();
      continue;
    }
    const int64_t tile = greater(smallest_tile, lesser(allowance, (most_entries_held - held) / 4));
    const int64_t count = lesser(tile, level.candidates.size() - level.tried);
    const Array<Entry> entries =
        try_candidates({machine, level.candidates, level.tried}, count, !is_limited);
    level.tried += count;
    if (entries.empty()) {
      allowance = lesser(allowance + count / 4, largest_tile);
      continue;
    }

    backlog.add(entries);
    held += entries.size();
    levels.push_back({candidates_of(machine, {entries, {}})});
    if (backlog.is_due()) backlog.flush();
  }
  backlog.flush();
}

}  // namespace gpugraph::patterns
