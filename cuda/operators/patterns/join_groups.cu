// A row's fields become words, a Merger adds up the rows whose words are equal, and the rows that
// it leaves are written out. See join_groups.h.
#include "operators/patterns/join_groups.h"

#include <algorithm>

#include "operators/patterns/answer.h"

namespace gpugraph::patterns {
namespace {

// An aggregate's values for all the groups.
struct AggregateColumn {
  AggregateKind kind;
  Measure measure;
  const uint64_t *counts;    // for count(*) and count(DISTINCT)
  const Summary *summaries;  // otherwise; null if no group has a value

  DEVICE Summary summary(int64_t group) const {
    Summary found = summaries != nullptr ? summaries[group] : Summary{};
    if (counts != nullptr) found.count = counts[group];
    return found;
  }

  DEVICE int64_t extreme(const Summary &of) const {
    return integer_from_sortable(kind == AGGREGATE_MAX ? of.greatest : ~of.not_least);
  }

  // Returns the number of words, and writes them unless `to` is null.
  DEVICE int64_t write(int64_t group, int64_t *to) const {
    const int64_t size = kind < AGGREGATE_SUM ? 1 : 1 + TOTAL_WORDS;
    if (to == nullptr) return size;
    const Summary of = summary(group);
    to[0] = static_cast<int64_t>(of.count);
    if (size == 1) return size;

    LongInteger value = of.sum;
    auto decimals = static_cast<int64_t>(of.decimals);
    if (kind < AGGREGATE_MIN) {
      if (measure.values == VALUES_FLOAT)
        value = {{bit_cast<uint64_t>(of.sum.rounded(measure.unit))}};
    } else if (measure.values == VALUES_NUMERIC) {
      value = LongInteger::of(extreme(of) >> bits_of_decimals);
      decimals = extreme(of) & ((1 << bits_of_decimals) - 1);
    } else {
      value = LongInteger::of(measure.values == VALUES_FLOAT ? Measure::flip_negative(extreme(of))
                                                             : extreme(of));
    }
    for (int i = 0; i < LongInteger::size; i++) to[1 + i] = static_cast<int64_t>(value.words[i]);
    to[TOTAL_WORDS] = measure.values == VALUES_NUMERIC ? 256 * measure.unit + decimals : 0;
    return size;
  }

  // A number that never falls as the aggregate rises. Groups that differ a little may tie.
  DEVICE uint64_t rough_rank(const Summary &of) const {
    if (kind < AGGREGATE_SUM) return of.count;
    // A sum of reals is rounded to a real, and then ties with its neighbours.
    if (kind == AGGREGATE_SUM)
      return sortable(double{
          static_cast<float>(of.sum.rounded(measure.values == VALUES_FLOAT ? measure.unit : 0))});
    return sortable(measure.values == VALUES_NUMERIC ? extreme(of) >> bits_of_decimals
                                                     : extreme(of));
  }
};

struct GroupWriter {
  RowWriter values;
  WordRows rows;
  Array<GroupField> fields;
  Array<AggregateColumn> aggregates;
  const uint64_t *counts;  // if each row begins with one

  // These return the number of words, and write them unless `to` is null.

  DEVICE int64_t write_field(const GroupField &own, const uint64_t *words, int64_t *to) const {
    const Pattern::Field &field = own.field;
    const bool is_null = words[0] == GroupField::is_null;
    if (field.kind == FIELD_COUNT) return 0;
    if (field.kind == FIELD_KEY)
      return values.write_key(values.machine.bindings[field.element].key_type,
                              static_cast<Node>(words[1]), to);
    if (field.kind == FIELD_TEXT)
      return RowWriter::write_string(
          is_null ? nullptr : values.machine.properties + (words[1] >> 32),
          static_cast<uint32_t>(words[1]), to);
    for (int k = 0; to != nullptr && k <= field.words; k++)
      to[k] = k == 0 ? is_null : static_cast<int64_t>(words[k]);
    return 1 + field.words;
  }

  DEVICE int64_t write_row(int64_t row, int64_t *to) const {
    int64_t size = 0;
    auto next = [&] { return to == nullptr ? nullptr : to + size; };
    auto write_word = [&](uint64_t word) {
      if (to != nullptr) to[size] = static_cast<int64_t>(word);
      size++;
    };
    if (counts != nullptr) write_word(counts[row]);
    for (int64_t i = 0; i < fields.size(); i++) {
      const uint64_t *words = rows[row] + fields[i].first_word;
      const bool is_bound = words[0] != GroupField::is_unbound;
      if (values.machine.bindings[fields[i].field.element].is_optional) write_word(is_bound);
      if (is_bound) size += write_field(fields[i], words, next());
    }
    for (int64_t i = 0; i < aggregates.size(); i++) size += aggregates[i].write(row, next());
    return size;
  }
};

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

// The rows are in the order of `groups`. `key_words` are those that make a group.
Array<uint64_t> count_distinct(const WordRows &rows, const RowGroups &groups, int key_words,
                               const GroupField &field) {
  const Array<uint32_t> firsts =
      group_rows(rows, {key_words, field.first_word, field.words()}).firsts();
  auto group_of = [=] DEVICE(int64_t i) { return groups.group_at(firsts[i]); };
  auto has_value = [=] DEVICE(int64_t i) {
    return rows[firsts[i]][field.first_word] == GroupField::has_value;
  };
  Totals totals{zeros<uint64_t>(groups.starts.count), {}};
  add_totals(totals, tabulate<uint32_t>(firsts.size(), group_of),
             {tabulate<uint64_t>(firsts.size(), has_value), {}}, {});
  return totals.counts;
}

// The groups that may be among the ranking's first rows. The bound on their ranks comes from
// sorting a sample, and then from sorting those that pass.
RowList leading_groups(const AggregateColumn &column, int64_t count,
                       const Pattern::Ranking &ranking) {
  const Array<uint64_t> ranks = tabulate<uint64_t>(count, [=] DEVICE(int64_t group) {
    const Summary of = column.summary(group);
    if (of.count == 0 && column.kind >= AGGREGATE_SUM)
      return ranking.nulls_come_first ? 0 : UINT64_MAX;
    return ranking.is_descending ? ~column.rough_rank(of) : column.rough_rank(of);
  });
  RowList left;
  const int64_t wanted = ranking.rows;
  for (const int64_t stride : {static_cast<int64_t>(std::sqrt(count / wanted)), int64_t{1}}) {
    Array<uint64_t> sample = tabulate<uint64_t>(
        count / stride, [=] DEVICE(int64_t i) { return ranks[left[i * stride]]; });
    sort_numbers(sample);
    const Selection kept =
        select(count, [=] DEVICE(int64_t i) { return ranks[left[i]] <= sample[wanted - 1]; });
    left.rows =
        collect<uint32_t>(kept, [=] DEVICE(int64_t i) { return static_cast<uint32_t>(left[i]); });
    count = kept.count;
  }
  return left;
}

// Each group, as many times as it has matches.
RowList each_match(const Array<uint64_t> &counts) {
  constexpr uint64_t too_many = Answer::most_words + 1;
  const Spread matches = spread_over(offsets_from_sizes(counts.size(), [=] DEVICE(int64_t group) {
    return lesser(counts[group], uint64_t{too_many});
  }));
  if (matches.size() > Answer::most_words) throw too_many_matches();
  return {tabulate<uint32_t>(
      matches.size(), [=] DEVICE(int64_t i) { return static_cast<uint32_t>(matches.owner(i)); })};
}

Array<int64_t> write_groups(const GroupWriter &writer, const RowList &groups, int64_t count,
                            MatchMethod method, int first_element) {
  const Array<Offset> offsets = offsets_from_sizes(
      count, [=] DEVICE(int64_t i) { return writer.write_row(groups[i], nullptr); });
  const int64_t size = count > 0 ? offsets.read(count) : 0;
  if (size > Answer::most_words) throw too_many_matches();
  Array<int64_t> words(RESULT_HEADER_WORDS + size);
  for_each(count + 1, [=] DEVICE(int64_t i) {
    if (i < count) {
      writer.write_row(groups[i], words.data() + RESULT_HEADER_WORDS + offsets[i]);
    } else {
      words[0] = method;
      words[1] = first_element;
    }
  });
  return words;
}

}  // namespace

JoinGroups::JoinGroups(Program &program, const JoinShape &shape)
    : program_(program), shape_(shape), finishes_aggregates_(program.pattern.grouping.has_value()) {
  if (finishes_aggregates_ && !plan_aggregates(program)) {
    finishes_aggregates_ = false;
    fields_.clear();
    measures_.clear();
    result_fields_ = 0;
    width_ = 0;
  }
  for (size_t i = 0; !finishes_aggregates_ && i < program.pattern.fields.size(); i++) {
    const Pattern::Field &field = program.pattern.fields[i];
    if (field.kind != FIELD_COUNT || program.pattern.elements[field.element].is_optional)
      result_fields_ = add_field(static_cast<int>(i)) + 1;
  }
  for (const GroupField &field : fields_) kept_ |= only(field.variable);
  for (const Measure &measure : measures_) measured_ |= only(shape.variable(measure.element));
}

int JoinGroups::add_field(int number) {
  const Pattern::Field &field = program_.pattern.fields[number];
  const bool is_like_unbound =
      finishes_aggregates_ && program_.pattern.elements[field.element].is_optional;
  fields_.push_back({field, shape_.variable_of(field), width_,
                     is_like_unbound ? GroupField::is_unbound : GroupField::is_null});
  width_ += fields_.back().words();
  return static_cast<int>(fields_.size()) - 1;
}

// Aggregates of one property share a measure. A count of what is never NULL needs none.
int JoinGroups::add_measure(const Pattern::Aggregate &aggregate) {
  if (aggregate.field == NO_FIELD) return NO_FIELD;
  const Pattern::Field &field = program_.pattern.fields[aggregate.field];
  const Measure wanted = field.slot == KEY_SLOT ? Measure{shape_.variable_of(field), KEY_SLOT}
                                                : Measure{field.element, field.slot};
  if (field.slot == KEY_SLOT && !program_.pattern.elements[field.element].is_optional)
    return NO_FIELD;
  auto measure = std::find_if(measures_.begin(), measures_.end(), [&](const Measure &other) {
    return other.element == wanted.element && other.slot == wanted.slot;
  });
  if (measure == measures_.end()) measure = measures_.insert(measure, wanted);
  measure->values = greater(measure->values, aggregate.values);
  measure->wants_sum |= aggregate.kind == AGGREGATE_SUM || aggregate.kind == AGGREGATE_AVG;
  measure->wants_extremes |= aggregate.kind >= AGGREGATE_MIN;
  return static_cast<int>(measure - measures_.begin());
}

bool JoinGroups::plan_aggregates(Program &program) {
  const Pattern::Grouping &grouping = program.pattern.grouping.value();
  for (const int field : grouping.fields) result_fields_ = add_field(field) + 1;
  for (const Pattern::Aggregate &each : grouping.aggregates)
    sources_.push_back(each.kind == AGGREGATE_COUNT_DISTINCT ? add_field(each.field)
                                                             : add_measure(each));
  // Each label has a dictionary of its own, so equal strings of two labels would be told apart.
  for (const GroupField &each : fields_)
    if (each.field.kind == FIELD_TEXT &&
        program.pattern.elements[each.field.element].labels.size() > 1)
      return false;
  return std::all_of(measures_.begin(), measures_.end(),
                     [&](Measure &measure) { return prepare_measure(program, measure); });
}

void JoinGroups::add(const Tester &tester, const JoinRows &rows, const Totals &totals) {
  const WordRows values = WordRows::uninitialized(rows.count, width_);
  for (const GroupField &field : fields_) fill_field(tester, rows, field, values);
  merger_.add({values, totals});
  if (merger_.least_size() * width_ > 2 * Answer::most_words) throw too_many_matches();
}

Result JoinGroups::finish(const Tester &tester, int first_element) {
  Batch groups = merger_.take();
  // Without fields there is one group, even of no matches.
  if (groups.rows.count == 0 && finishes_aggregates_ && result_fields_ == 0)
    groups = {{zeros<uint64_t>(width_), 1, width_},
              {zeros<uint64_t>(1), std::vector<Array<Summary>>(measures_.size())}};

  std::vector<Array<uint64_t>> distinct_counts(fields_.size());
  if (groups.rows.count > 0 && result_fields_ < fields_.size()) {
    const int key_words = fields_[result_fields_].first_word;
    const RowGroups by_key = group_rows(groups.rows, {key_words});
    for (size_t i = result_fields_; i < fields_.size(); i++)
      distinct_counts[i] = count_distinct(groups.rows, by_key, key_words, fields_[i]);
    groups = merge_groups(groups, by_key);
  }

  std::vector<AggregateColumn> columns;
  RowList chosen;
  if (finishes_aggregates_ && groups.rows.count > 0) {
    const Pattern::Grouping &grouping = program_.pattern.grouping.value();
    for (size_t i = 0; i < sources_.size(); i++) {
      AggregateColumn column{grouping.aggregates[i].kind, {}, groups.totals.counts.data(), nullptr};
      if (column.kind == AGGREGATE_COUNT_DISTINCT) {
        column.counts = distinct_counts[sources_[i]].data();
      } else if (sources_[i] != NO_FIELD) {
        const Array<Summary> &summaries = groups.totals.summaries[sources_[i]];
        column = {column.kind, measures_[sources_[i]], nullptr,
                  summaries.empty() ? nullptr : summaries.data()};
      }
      columns.push_back(column);
    }
    if (grouping.ranking && grouping.ranking->rows < groups.rows.count &&
        columns[grouping.ranking->aggregate].kind != AGGREGATE_AVG)
      chosen = leading_groups(columns[grouping.ranking->aggregate], groups.rows.count,
                              *grouping.ranking);
  }

  const RowKind rows = program_.pattern.rows;
  if (rows == ROWS_ALL) chosen = each_match(groups.totals.counts);

  fields_.resize(result_fields_);
  Machine machine{};
  static_cast<Tester &>(machine) = tester;
  const GroupWriter writer{
      row_writer(program_, machine), groups.rows, to_device(fields_), to_device(columns),
      finishes_aggregates_ || rows != ROWS_COUNTED ? nullptr : groups.totals.counts.data()};
  return table_of(
      {write_groups(writer, chosen, chosen.rows.empty() ? groups.rows.count : chosen.rows.size(),
                    finishes_aggregates_ ? METHOD_TOTALS : METHOD_JOIN, first_element)});
}

}  // namespace gpugraph::patterns
