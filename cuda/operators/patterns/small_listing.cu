// The team extends all of a level's entries at once, and keeps the levels end to end in one array.
#include "operators/patterns/small_listing.h"

#include "small/call.h"

namespace gpugraph::patterns {
namespace {

// Two offsets for each fit the shared memory of any GPU.
constexpr int most_candidates = 6000;
constexpr int most_words = 1 << 15;
// Each candidate is counted, tested and made, and each entry is measured and written.
constexpr int most_steps = 8 * most_candidates;

struct SmallListing {
  RowWriter writer;
  Entry *entries;
  int64_t *words;
  int first_element;

  // Makes the next level at `made`, and returns its size.
  DEVICE int extend(Team &team, const Entry *parents, int count, Entry *made, int32_t *offsets,
                    int32_t *ranks) const {
    const Machine &machine = writer.machine;
    const int total = team.offsets_from_sizes(
        offsets, count, [&](int i) { return machine.candidate_count(parents + i); });
    if (total > most_candidates) team.give_up();
    auto make = [&](int i, Entry &entry) {
      const int64_t owner =
          partition_point(0, count, [&](int64_t j) { return offsets[j + 1] <= i; });
      return machine.make_candidate(parents + owner, i - offsets[owner], entry);
    };
    const int kept = team.offsets_from_sizes(ranks, total, [&](int i) {
      Entry entry;
      return make(i, entry) && machine.accepts(entry);
    });
    if (made - entries + kept > most_candidates) team.give_up();
    team.for_each(total, [&](int i) {
      if (ranks[i + 1] > ranks[i]) make(i, made[ranks[i]]);
    });
    return team.gave_up() ? 0 : kept;
  }

  DEVICE int32_t operator()(Team &team) const {
    auto *offsets = team.take<int32_t>(most_candidates + 1);
    auto *ranks = team.take<int32_t>(most_candidates + 1);
    const Entry *parents = writer.machine.root;
    int used = 0;
    for (int count = 1; count > 0; used += count) {
      count = extend(team, parents, count, entries + used, offsets, ranks);
      parents = entries + used;
    }

    const int size = team.offsets_from_sizes(offsets, used, [&](int i) {
      return writer.machine.is_match(entries[i]) ? writer.write_row(entries + i, nullptr) : 0;
    });
    if (size > most_words) team.give_up();
    team.for_each(used + 1, [&](int i) {
      if (i == used) {
        words[0] = writer.machine.is_folded ? METHOD_FOLDING : METHOD_LISTING;
        words[1] = first_element;
      } else if (offsets[i + 1] > offsets[i]) {
        writer.write_row(entries + i, words + RESULT_HEADER_WORDS + offsets[i]);
      }
    });
    return RESULT_HEADER_WORDS + size;
  }
};

}  // namespace

Array<int64_t> try_small_listing(const RowWriter &writer, int first_element) {
  constexpr int32_t bytes = 2 * (most_candidates + 4) * sizeof(int32_t);
  if (writer.machine.seed_count > most_candidates || small_budget() == 0) return {};
  const Array<Entry> entries(most_candidates);
  const Array<int64_t> words(RESULT_HEADER_WORDS + most_words);
  const int32_t size = run_team(SmallListing{writer, entries.data(), words.data(), first_element},
                                {bytes, most_steps});
  return size < 0 ? Array<int64_t>() : words.slice(0, size);
}

}  // namespace gpugraph::patterns
