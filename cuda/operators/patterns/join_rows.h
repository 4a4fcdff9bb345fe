// The partial matches of a join and their totals, and the merging of rows that are equal.
#pragma once

#include "operators/patterns/summary.h"
#include "primitives/select.h"

namespace gpugraph::patterns {

// The most candidates that a join makes into rows at once. On a CPU they should stay in its caches.
constexpr int64_t join_tile = on_gpu ? 1 << 22 : 1 << 17;

// Rows of equally many words.
struct WordRows {
  Array<uint64_t> words;
  int64_t count = 0;
  int width = 0;

  static WordRows uninitialized(int64_t count, int width) {
    return {Array<uint64_t>(count * width), count, width};
  }

  DEVICE uint64_t *operator[](int64_t row) const {
    INVARIANT(row >= 0 && row < count);
    return words.data() + row * width;
  }
};

// For each row: the number of matches that it stands for, and each measure's summary over those.
struct Totals {
  Array<uint64_t> counts;
  std::vector<Array<Summary>> summaries;  // by measure; empty if no row has any value of it
};

// Row numbers. An empty list stands for each row in turn.
struct RowList {
  Array<uint32_t> rows;

  DEVICE int64_t operator[](int64_t i) const { return rows.empty() ? i : int64_t{rows[i]}; }
};

// In a RowList of totals: there are no matches.
constexpr uint32_t no_row = UINT32_MAX;

struct Batch {
  WordRows rows;
  Totals totals;
};

// Each of these keeps the listed rows, in the list's order. The list is not empty.
WordRows pick_rows(const WordRows &rows, const Array<uint32_t> &list);
Batch pick_rows(const Batch &batch, const Array<uint32_t> &list);

// Adds row sources[i] of `from` to row targets[i] of `into`, for each i. The targets ascend.
void add_totals(Totals &into, const Array<uint32_t> &targets, const Totals &from,
                const RowList &sources);

// The number of matches that a part of this kind makes of one, if it has `count` of its own.
DEVICE inline uint64_t matches_through(PartKind kind, uint64_t count) {
  if (kind == PART_MATCH) return count;
  if (kind == PART_OPTIONAL) return greater(count, uint64_t{1});
  return (count > 0) == (kind == PART_EXISTS);
}

// Joins each row i of `into` with the matches that row sources[i] of `by` has of other elements.
void multiply_totals(Totals &into, PartKind kind, const Totals &by, const RowList &sources);

// The rows in ascending order of some of their words, with those that are equal in them together.
struct RowGroups {
  RowList order;
  Selection starts;  // the places in that order at which a group begins

  DEVICE uint32_t group_at(int64_t place) const {
    return static_cast<uint32_t>(starts.rank(place + 1) - 1);
  }
  // The first row of each group.
  Array<uint32_t> firsts() const;
};

// By their first `words` words. There is at least one row. Waits for the device.
RowGroups group_rows(const WordRows &rows, int words);

// The first row of each group, with the totals of all of its rows.
Batch merge_groups(const Batch &batch, const RowGroups &groups);

// Collects batches, and merges their equal rows as it goes. So its memory follows the number of
// distinct rows, and a tile.
class Merger {
 public:
  // Waits for the device.
  void add(const Batch &batch);
  // How many distinct rows there are at least.
  int64_t least_size() const { return merged_; }
  // The distinct rows, ascending. The merger is empty afterwards.
  Batch take();

 private:
  void merge();

  std::vector<Batch> batches_;
  int64_t merged_ = 0, added_ = 0;  // the rows that the last merge left, and those since
};

}  // namespace gpugraph::patterns
