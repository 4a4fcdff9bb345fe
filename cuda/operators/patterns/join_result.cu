// Turning summaries into the words of aggregates, choosing the groups to send, and writing them.
#include "operators/patterns/join_result.h"

#include "operators/patterns/answer.h"

namespace gpugraph::patterns {
namespace {

// An aggregate's values for all the groups.
struct AggregateColumn {
  AggregateKind kind;
  Measure measure;         // its first
  const uint64_t *counts;  // for count(*) and count(DISTINCT)
  // Otherwise, for each band. They are null if no group has a value.
  const Summary *summaries[Measure::most_bands];

  DEVICE Summary summary(int64_t group) const {
    Summary found = summaries[0] != nullptr ? summaries[0][group] : Summary{};
    if (counts != nullptr) found.count = counts[group];
    return found;
  }

  DEVICE int64_t extreme(const Summary &of) const {
    return integer_from_sortable(kind == AGGREGATE_MAX ? of.greatest : ~of.not_least);
  }

  static DEVICE double float_of_rank(uint64_t rank) {
    return bit_cast<double>(Measure::flip_negative(integer_from_sortable(rank)));
  }

  // No integer stands for NaN, an infinity or -0, so a group's least and greatest tell of those.
  DEVICE double float_sum(int64_t group, const Summary &of) const {
    if (of.count == 0) return 0;
    if (measure.wants_extremes) {
      const double least = float_of_rank(~of.not_least), greatest = float_of_rank(of.greatest);
      const bool are_finite = fabs(least) < INFINITY && fabs(greatest) < INFINITY;
      if (!are_finite || (least == 0 && greatest == 0)) return least + greatest;
    }
    double sum = 0;
    for (int band = 0; band < measure.bands; band++)
      sum += summaries[band][group].sum.rounded(measure.unit + band * Measure::band_exponents);
    return sum;
  }

  // Returns the number of words, and writes them unless `to` is null.
  DEVICE int64_t write(int64_t group, const KeyIndex &integers, int64_t *to) const {
    const int64_t size = kind < AGGREGATE_SUM ? 1 : 1 + TOTAL_WORDS;
    if (to == nullptr) return size;
    const Summary of = summary(group);
    to[0] = static_cast<int64_t>(of.count);
    if (size == 1) return size;

    LongInteger value = of.sum;
    auto decimals = static_cast<int64_t>(of.decimals);
    if (kind < AGGREGATE_MIN) {
      if (measure.values == VALUES_FLOAT) value = {{bit_cast<uint64_t>(float_sum(group, of))}};
    } else if (measure.slot == KEY_SLOT) {
      if (of.count > 0)
        value = LongInteger::of(integers.key(static_cast<Node>(extreme(of))).integer);
    } else if (measure.values == VALUES_NUMERIC) {
      value = LongInteger::of(extreme(of) >> bits_of_decimals);
      decimals = extreme(of) & ((1 << bits_of_decimals) - 1);
    } else {
      value = LongInteger::of(measure.values == VALUES_FLOAT ? Measure::flip_negative(extreme(of))
                                                             : extreme(of));
    }
    for (int i = 0; i < LongInteger::size; i++) to[1 + i] = static_cast<int64_t>(value.words[i]);
    to[TOTAL_WORDS] =
        measure.values == VALUES_NUMERIC ? DECIMALS_PER_UNIT * measure.unit + decimals : 0;
    return size;
  }

  // A number that never falls as the aggregate rises. Groups that differ a little may tie.
  DEVICE uint64_t rough_rank(int64_t group, const Summary &of) const {
    if (kind < AGGREGATE_SUM) return of.count;
    // A sum of reals is rounded to a real, and then ties with its neighbours.
    if (kind == AGGREGATE_SUM)
      return sortable(double{static_cast<float>(
          measure.values == VALUES_FLOAT ? float_sum(group, of) : of.sum.rounded(0))});
    if (measure.values == VALUES_FLOAT)
      return sortable(bit_cast<double>(Measure::flip_negative(extreme(of))));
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
    for (int64_t i = 0; i < aggregates.size(); i++)
      size += aggregates[i].write(row, values.integers, next());
    return size;
  }
};

// The groups that may be among the ranking's first rows. The bound on their ranks comes from
// sorting a sample, and then from sorting those that pass.
RowList leading_groups(const AggregateColumn &column, int64_t count,
                       const Pattern::Ranking &ranking) {
  const Array<uint64_t> ranks = tabulate<uint64_t>(count, [=] DEVICE(int64_t group) {
    const Summary of = column.summary(group);
    if (of.count == 0 && column.kind >= AGGREGATE_SUM)
      return ranking.nulls_come_first ? 0 : UINT64_MAX;
    return ranking.is_descending ? ~column.rough_rank(group, of) : column.rough_rank(group, of);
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

AggregateColumn column_for_aggregate(AggregateKind kind, int source, const JoinOutline &outline,
                                     const FoundGroups &groups) {
  if (kind == AGGREGATE_COUNT_DISTINCT)
    return {kind, {}, groups.distinct_counts[source].data(), {}};
  if (source == NO_FIELD) return {kind, {}, groups.batch.totals.counts.data(), {}};
  AggregateColumn column{kind, outline.measures[source], nullptr, {}};
  for (int band = 0; band < column.measure.bands; band++) {
    const Array<Summary> &summaries = groups.batch.totals.summaries[source + band];
    column.summaries[band] = summaries.empty() ? nullptr : summaries.data();
  }
  return column;
}

}  // namespace

Result write_join(const Program &program, const Tester &tester, const JoinOutline &outline,
                  const FoundGroups &groups, int first_element) {
  const Pattern &pattern = program.pattern;
  const Batch &batch = groups.batch;
  std::vector<AggregateColumn> columns;
  RowList chosen;
  if (pattern.grouping && outline.finishes_aggregates && batch.rows.count > 0) {
    const Pattern::Grouping &grouping = *pattern.grouping;
    for (size_t i = 0; i < outline.sources.size(); i++)
      columns.push_back(
          column_for_aggregate(grouping.aggregates[i].kind, outline.sources[i], outline, groups));
    if (grouping.ranking && grouping.ranking->rows < batch.rows.count &&
        columns[grouping.ranking->aggregate].kind != AGGREGATE_AVG)
      chosen =
          leading_groups(columns[grouping.ranking->aggregate], batch.rows.count, *grouping.ranking);
  }
  if (pattern.rows == ROWS_ALL) chosen = each_match(batch.totals.counts);

  Machine machine{};
  static_cast<Tester &>(machine) = tester;
  const bool has_counts = pattern.rows == ROWS_COUNTED && !outline.finishes_aggregates;
  const GroupWriter writer{row_writer(program, machine), batch.rows, to_device(outline.fields),
                           to_device(columns), has_counts ? batch.totals.counts.data() : nullptr};
  return table_of(
      {write_groups(writer, chosen, chosen.rows.empty() ? batch.rows.count : chosen.rows.size(),
                    outline.finishes_aggregates ? METHOD_TOTALS : METHOD_JOIN, first_element)});
}

}  // namespace gpugraph::patterns
