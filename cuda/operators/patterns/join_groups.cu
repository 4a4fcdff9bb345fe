// A row's fields become words, and a Merger adds up the rows whose words are equal.
#include "operators/patterns/join_groups.h"

#include "operators/patterns/answer.h"

namespace gpugraph::patterns {
namespace {

void fill_field(const Tester &tester, const JoinRows &rows, const GroupField &own,
                const WordRows &values) {
  const int column = has(rows.columns, own.variable) ? column_of(rows.columns, own.variable) : -1;
  for_each(rows.count, [=] DEVICE(int64_t row) {
    const Pattern::Field &field = own.field;
    uint64_t *words = values[row] + own.first_word;
    for (int k = 0; k < own.words(); k++) words[k] = 0;
    if (column < 0) return;
    words[0] = GroupField::has_value;
    if (field.kind == FIELD_KEY) words[1] = rows[row][column];
    if (field.kind == FIELD_KEY || field.kind == FIELD_COUNT) return;
    const Cell cell = tester.cell_of(rows[row][column], field.element, field.slot);
    if (cell.property == nullptr) {
      words[0] = own.state_of_null;
      return;
    }
    for (int k = 1; k < own.words(); k++) words[k] = cell.word(k - 1);
    if (field.kind == FIELD_TEXT)
      words[1] |= static_cast<uint64_t>(cell.property - tester.properties) << 32;
  });
}

// The rows are distinct and ascend. The counted field's words follow the first `key_words`.
Array<uint64_t> count_distinct(const WordRows &rows, const RowGroups &groups, int key_words) {
  auto group_of = [=] DEVICE(int64_t row) { return groups.group_at(row); };
  auto has_value = [=] DEVICE(int64_t row) {
    return rows[row][key_words] == GroupField::has_value;
  };
  Totals totals{zeros<uint64_t>(groups.starts.count), {}};
  add_totals(totals, tabulate<uint32_t>(rows.count, group_of),
             {tabulate<uint64_t>(rows.count, has_value), {}}, {});
  return totals.counts;
}

}  // namespace

JoinGroups::JoinGroups(const JoinOutline &outline, const JoinShape &shape, size_t run)
    : outline_(outline), fields_(outline.fields), width_(outline.key_words) {
  if (run == 0) measures_ = outline.measures;
  if (run < outline.distinct_fields.size())
    width_ += fields_.emplace_back(outline.distinct_fields[run]).words();
  for (const GroupField &field : fields_) kept_ |= only(field.variable);
  for (const Measure &measure : measures_) measured_ |= only(shape.variable(measure.element));
}

void JoinGroups::add(const Tester &tester, const JoinRows &rows, const Totals &totals) {
  const WordRows values = WordRows::uninitialized(rows.count, width_);
  for (const GroupField &field : fields_) fill_field(tester, rows, field, values);
  merger_.add({values, totals});
  if (merger_.least_size() * width_ > 2 * Answer::most_words) throw too_many_matches();
}

void JoinGroups::finish(FoundGroups &found) {
  Batch groups = merger_.take();
  // Without fields there is one group, even of no matches.
  if (groups.rows.count == 0 && outline_.finishes_aggregates && outline_.fields.empty())
    groups = {{zeros<uint64_t>(width_), 1, width_},
              {zeros<uint64_t>(1), std::vector<Array<Summary>>(measures_.size())}};
  if (groups.rows.count == 0) return;
  if (width_ > outline_.key_words) {
    const RowGroups by_key = group_rows(groups.rows, outline_.key_words);
    found.distinct_counts.push_back(count_distinct(groups.rows, by_key, outline_.key_words));
    if (found.batch.rows.count == 0) groups = merge_groups(groups, by_key);
  }
  if (found.batch.rows.count == 0) found.batch = groups;
}

}  // namespace gpugraph::patterns
