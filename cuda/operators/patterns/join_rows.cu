// Adding and multiplying totals, and sorting rows to merge them. See join_rows.h.
#include "operators/patterns/join_rows.h"

#include "primitives/reduce.h"

namespace gpugraph::patterns {
namespace {

// A thread adds this many rows, and needs an atomic only where their target changes.
constexpr int64_t rows_added_together = on_gpu ? 8 : 256;

template <class T>
void add_column(const Array<T> &into, const Array<uint32_t> &targets, const Array<T> &from,
                const RowList &sources) {
  // Where few targets get many rows, longer runs keep the threads from queueing for them.
  const int64_t run =
      targets.size() > 4096 * into.size() ? 8 * rows_added_together : rows_added_together;
  auto add_run = [=] DEVICE(int64_t number) {
    const int64_t last = lesser((number + 1) * run, targets.size());
    T sum{};
    for (int64_t i = number * run; i < last; i++) {
      add_to(sum, from[sources[i]]);
      if (i + 1 < last && targets[i + 1] == targets[i]) continue;
      add_atomically(into[targets[i]], sum);
      sum = T{};
    }
  };
  for_each(divide_up(targets.size(), run), add_run, divide_up(default_grain, run));
}

struct CommonBits {
  DEVICE uint64_t operator()(uint64_t a, uint64_t b) const { return a & b; }
};

// Negative, zero or positive.
DEVICE int compare_rows(const uint64_t *a, const uint64_t *b, int words) {
  for (int i = 0; i < words; i++)
    if (a[i] != b[i]) return a[i] < b[i] ? -1 : 1;
  return 0;
}

// Only the bits in which the rows differ are sorted.
void sort_by_word(Order &order, const WordRows &rows, int word) {
  auto same_bits = [=] DEVICE(int64_t row) { return ~(rows[row][word] ^ rows[0][word]); };
  const uint64_t differing = ~reduce(rows.count, UINT64_MAX, same_bits, CommonBits{}).read(0);
  if (differing != 0)
    sort_order_by(order, 64 - __builtin_clzll(differing),
                  [=] DEVICE(uint32_t row) { return rows[row][word]; });
}

Batch concatenated(const std::vector<Batch> &batches) {
  if (batches.size() == 1) return batches[0];
  Batch whole{{{}, 0, batches[0].rows.width}, {}};
  std::vector<Array<uint64_t>> words, counts;
  for (const Batch &batch : batches) {
    whole.rows.count += batch.rows.count;
    words.push_back(batch.rows.words);
    counts.push_back(batch.totals.counts);
  }
  whole.rows.words = concatenate(words);
  whole.totals.counts = concatenate(counts);
  for (size_t measure = 0; measure < batches[0].totals.summaries.size(); measure++) {
    std::vector<Array<Summary>> parts;
    bool has_values = false;
    for (const Batch &batch : batches) has_values |= !batch.totals.summaries[measure].empty();
    for (size_t i = 0; has_values && i < batches.size(); i++) {
      const Array<Summary> &part = batches[i].totals.summaries[measure];
      parts.push_back(part.empty() ? zeros<Summary>(batches[i].rows.count) : part);
    }
    whole.totals.summaries.push_back(has_values ? concatenate(parts) : Array<Summary>());
  }
  return whole;
}

}  // namespace

WordRows pick_rows(const WordRows &rows, const Array<uint32_t> &list) {
  WordRows picked = WordRows::uninitialized(list.size(), rows.width);
  for_each(rows.width > 0 ? list.size() : 0, [=] DEVICE(int64_t i) {
    for (int k = 0; k < rows.width; k++) picked[i][k] = rows[list[i]][k];
  });
  return picked;
}

Batch pick_rows(const Batch &batch, const Array<uint32_t> &list) {
  Batch picked{pick_rows(batch.rows, list), {gather(batch.totals.counts, list), {}}};
  for (const Array<Summary> &column : batch.totals.summaries)
    picked.totals.summaries.push_back(gather(column, list));
  return picked;
}

void add_totals(Totals &into, const Array<uint32_t> &targets, const Totals &from,
                const RowList &sources) {
  add_column(into.counts, targets, from.counts, sources);
  for (size_t measure = 0; measure < from.summaries.size(); measure++) {
    if (from.summaries[measure].empty()) continue;
    if (into.summaries[measure].empty())
      into.summaries[measure] = zeros<Summary>(into.counts.size());
    add_column(into.summaries[measure], targets, from.summaries[measure], sources);
  }
}

// A measure is of one element, so at most one of the two has its summaries.
void multiply_totals(Totals &into, PartKind kind, const Totals &by, const RowList &sources) {
  const Array<uint64_t> counts = into.counts, others = by.counts;
  auto factor = [=] DEVICE(int64_t i) {
    return matches_through(kind, sources[i] == no_row ? 0 : others[sources[i]]);
  };
  for (size_t measure = 0; measure < into.summaries.size(); measure++) {
    const Array<Summary> own = into.summaries[measure], theirs = by.summaries[measure];
    INVARIANT(own.empty() || theirs.empty());
    for_each(own.size(), [=] DEVICE(int64_t i) { own[i] = own[i].times(factor(i)); });
    if (theirs.empty()) continue;
    into.summaries[measure] = tabulate<Summary>(counts.size(), [=] DEVICE(int64_t i) {
      return sources[i] == no_row ? Summary{} : theirs[sources[i]].times(counts[i]);
    });
  }
  for_each(counts.size(),
           [=] DEVICE(int64_t i) { counts[i] = product_of_counts(counts[i], factor(i)); });
}

Array<uint32_t> RowGroups::firsts() const {
  const RowList rows = order;
  return collect<uint32_t>(starts,
                           [=] DEVICE(int64_t i) { return static_cast<uint32_t>(rows[i]); });
}

RowGroups group_rows(const WordRows &rows, int words) {
  RowList order;
  auto falls = [=] DEVICE(int64_t i) { return compare_rows(rows[i], rows[i + 1], words) > 0; };
  if (find_first(rows.count - 1, falls) >= 0) {
    order.rows = identity_order(rows.count);
    for (int i = words - 1; i >= 0; i--) sort_by_word(order.rows, rows, i);
  }
  return {order, select(rows.count, [=] DEVICE(int64_t i) {
            return i == 0 || compare_rows(rows[order[i - 1]], rows[order[i]], words) != 0;
          })};
}

Batch merge_groups(const Batch &batch, const RowGroups &groups) {
  if (groups.starts.count == batch.rows.count)
    return groups.order.rows.empty() ? batch : pick_rows(batch, groups.order.rows);
  Batch merged{pick_rows(batch.rows, groups.firsts()), {zeros<uint64_t>(groups.starts.count), {}}};
  merged.totals.summaries.resize(batch.totals.summaries.size());
  add_totals(
      merged.totals,
      tabulate<uint32_t>(batch.rows.count, [=] DEVICE(int64_t i) { return groups.group_at(i); }),
      batch.totals, groups.order);
  return merged;
}

void Merger::add(const Batch &batch) {
  if (batch.rows.count == 0) return;
  // Waiting until the rows have tripled bounds how often each of them is sorted.
  if (added_ > 0 && added_ + batch.rows.count > greater(join_tile, 2 * merged_)) merge();
  batches_.push_back(batch);
  added_ += batch.rows.count;
}

void Merger::merge() {
  const Batch all = concatenated(batches_);
  batches_.clear();
  batches_.push_back(all.rows.count > 1 ? merge_groups(all, group_rows(all.rows, all.rows.width))
                                        : all);
  merged_ = batches_[0].rows.count;
  added_ = 0;
}

Batch Merger::take() {
  if (batches_.empty()) return {};
  if (added_ > 0) merge();
  Batch all = std::move(batches_[0]);
  *this = {};
  return all;
}

}  // namespace gpugraph::patterns
