// Counting the candidates of entries, and gathering the addresses of entries. See machine.h.
#include "operators/patterns/machine.h"

namespace gpugraph::patterns {
namespace {

// As many arrays as one launch takes.
struct SomeLevels {
  static constexpr int most = 32;

  const Entry *firsts[most];
  int64_t ends[most];
};

}  // namespace

Candidates candidates_of(const Machine &machine, const Entries &parents) {
  if (parents.size() == 0) return {};
  auto count = [=] DEVICE(int64_t i) { return machine.candidate_count(parents[i]); };
  return {parents, spread_over(offsets_from_sizes(parents.size(), count))};
}

Array<const Entry *> addresses_of(const std::vector<Array<Entry>> &levels) {
  int64_t total = 0;
  for (const Array<Entry> &level : levels) total += level.size();
  Array<const Entry *> addresses(total);
  int64_t done = 0;
  for (size_t first = 0; first < levels.size(); first += SomeLevels::most) {
    SomeLevels some{};
    int64_t count = 0;
    for (size_t i = 0; i < SomeLevels::most && first + i < levels.size(); i++) {
      some.firsts[i] = levels[first + i].data();
      some.ends[i] = count += levels[first + i].size();
    }
    for_each(count, [=] DEVICE(int64_t i) {
      int level = 0;
      while (i >= some.ends[level]) level++;
      addresses[done + i] = some.firsts[level] + (i - (level > 0 ? some.ends[level - 1] : 0));
    });
    done += count;
  }
  return addresses;
}

}  // namespace gpugraph::patterns
