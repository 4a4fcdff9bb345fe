// Deciding whether a join can finish its aggregates, and with which measures. See join_outline.h.
#include "operators/patterns/join_outline.h"

#include <algorithm>

namespace gpugraph::patterns {
namespace {

GroupField next_field(const Pattern &pattern, const JoinShape &shape, const JoinOutline &outline,
                      int number) {
  const Pattern::Field &field = pattern.fields[number];
  const bool is_like_unbound =
      outline.finishes_aggregates && pattern.elements[field.element].is_optional;
  return {field, shape.variable_of(field), outline.key_words,
          is_like_unbound ? GroupField::is_unbound : GroupField::is_null};
}

void add_key(const Pattern &pattern, const JoinShape &shape, JoinOutline &outline, int number) {
  outline.fields.push_back(next_field(pattern, shape, outline, number));
  outline.key_words += outline.fields.back().words();
}

// Aggregates of one property share a measure. A count of what is never NULL needs none.
int add_measure(const Pattern &pattern, const JoinShape &shape, const Pattern::Aggregate &aggregate,
                std::vector<Measure> &measures) {
  if (aggregate.field == NO_FIELD) return NO_FIELD;
  const Pattern::Field &field = pattern.fields[aggregate.field];
  const bool is_key = field.slot == KEY_SLOT;
  if (is_key && aggregate.kind == AGGREGATE_COUNT && !pattern.elements[field.element].is_optional)
    return NO_FIELD;
  const Measure wanted{is_key ? shape.variable_of(field) : field.element, field.slot};
  auto measure = std::find_if(measures.begin(), measures.end(), [&](const Measure &other) {
    return other.element == wanted.element && other.slot == wanted.slot;
  });
  if (measure == measures.end()) measure = measures.insert(measure, wanted);
  measure->values = greater(measure->values, aggregate.values);
  measure->wants_sum |= aggregate.kind == AGGREGATE_SUM || aggregate.kind == AGGREGATE_AVG;
  measure->wants_extremes |= aggregate.kind >= AGGREGATE_MIN;
  return static_cast<int>(measure - measures.begin());
}

// Each label has a dictionary of its own, so equal strings of two labels would be told apart.
bool mixes_dictionaries(const Pattern &pattern, const std::vector<GroupField> &fields) {
  return std::any_of(fields.begin(), fields.end(), [&](const GroupField &each) {
    return each.field.kind == FIELD_TEXT && pattern.elements[each.field.element].labels.size() > 1;
  });
}

std::optional<JoinOutline> outline_aggregates(Program &program, const JoinShape &shape,
                                              const Pattern::Grouping &grouping) {
  const Pattern &pattern = program.pattern;
  JoinOutline outline;
  outline.finishes_aggregates = true;
  for (const int field : grouping.fields) add_key(pattern, shape, outline, field);
  std::vector<Measure> wanted;
  for (const Pattern::Aggregate &each : grouping.aggregates) {
    const bool is_distinct = each.kind == AGGREGATE_COUNT_DISTINCT;
    outline.sources.push_back(is_distinct ? static_cast<int>(outline.distinct_fields.size())
                                          : add_measure(pattern, shape, each, wanted));
    if (is_distinct)
      outline.distinct_fields.push_back(next_field(pattern, shape, outline, each.field));
  }
  if (mixes_dictionaries(pattern, outline.fields) ||
      mixes_dictionaries(pattern, outline.distinct_fields))
    return std::nullopt;

  std::vector<int> firsts;
  for (const Measure &each : wanted) {
    const std::vector<Measure> bands = prepare_measure(program, each);
    if (bands.empty()) return std::nullopt;
    firsts.push_back(static_cast<int>(outline.measures.size()));
    outline.measures.insert(outline.measures.end(), bands.begin(), bands.end());
  }
  for (size_t i = 0; i < outline.sources.size(); i++)
    if (grouping.aggregates[i].kind != AGGREGATE_COUNT_DISTINCT && outline.sources[i] != NO_FIELD)
      outline.sources[i] = firsts[outline.sources[i]];
  return outline;
}

}  // namespace

JoinOutline outline_join(Program &program, const JoinShape &shape) {
  const Pattern &pattern = program.pattern;
  if (pattern.grouping)
    if (auto finished = outline_aggregates(program, shape, *pattern.grouping)) return *finished;
  JoinOutline outline;
  for (int i = 0; i < static_cast<int>(pattern.fields.size()); i++)
    if (pattern.fields[i].kind != FIELD_COUNT ||
        pattern.elements[pattern.fields[i].element].is_optional)
      add_key(pattern, shape, outline, i);
  return outline;
}

}  // namespace gpugraph::patterns
