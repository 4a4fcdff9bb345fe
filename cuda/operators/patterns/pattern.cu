// Reading a pattern from its words, and checking every number that will be used as an index.
#include "operators/patterns/pattern.h"

#include "comparisons.h"
#include "conditions.h"

namespace gpugraph::patterns {
namespace {

void require(bool is_well_formed) {
  if (!is_well_formed) throw Error(sqlstate::internal, "the pattern is malformed");
}

class Reader {
 public:
  Reader(const std::vector<int64_t> &words, const std::vector<int> &columns, int64_t key_lists)
      : words_(words), columns_(columns), key_lists_(key_lists) {}

  Pattern read() {
    for (int left = within(1, MAX_PATTERN_ELEMENTS); left > 0; left--) read_element();
    for (int left = within(1, MAX_PATTERN_ELEMENTS); left > 0; left--) read_path();
    require(placed_ == pattern_.element_count());
    for (int left = count(); left > 0; left--) read_condition();
    for (int left = count(); left > 0; left--) read_field();
    pattern_.rows = static_cast<RowKind>(within(ROWS_ALL, ROWS_COUNTED));
    if (flag()) pattern_.grouping = read_grouping();
    require(position_ == words_.size());
    return std::move(pattern_);
  }

 private:
  int64_t word() {
    require(position_ < words_.size());
    return words_[position_++];
  }

  int within(int64_t least, int64_t greatest) {
    const int64_t number = word();
    require(number >= least && number <= greatest);
    return static_cast<int>(number);
  }

  int count() { return within(0, INT32_MAX); }
  bool flag() { return within(0, 1) != 0; }
  int input() { return within(0, static_cast<int64_t>(columns_.size()) - 1); }
  int element() { return within(0, pattern_.element_count() - 1); }

  void read_element() {
    Pattern::Element made{};
    made.is_edge = flag();
    if (made.is_edge) {
      made.direction = static_cast<PatternDirection>(within(POINTS_RIGHT, POINTS_EITHER_WAY));
    } else {
      made.key_type = static_cast<ColumnType>(within(0, TYPE_COUNT - 1));
      require(made.key_type == TYPE_INT64 || type_has_words(made.key_type));
    }
    made.is_unique = flag();
    made.cost_slot = within(NO_SLOT, MAX_COLUMNS);
    made.slots = within(made.cost_slot + 1, MAX_COLUMNS);
    for (int left = within(made.is_edge || made.slots > 0, made.is_edge ? 256 : 1); left > 0;
         left--) {
      Pattern::Label label{input(), {}};
      for (int slot = 0; slot < made.slots; slot++)
        label.columns.push_back(within(0, columns_[label.input] - 1));
      made.labels.push_back(label);
    }
    pattern_.elements.push_back(made);
  }

  // Gives the next element to the path that is being read.
  int place(bool is_edge, int group) {
    require(placed_ < pattern_.element_count() && pattern_.elements[placed_].is_edge == is_edge);
    pattern_.elements[placed_].path = static_cast<int>(pattern_.paths.size());
    pattern_.elements[placed_].group = group;
    pattern_.elements[placed_].part = static_cast<int>(pattern_.parts.size()) - 1;
    pattern_.elements[placed_].is_optional = pattern_.parts.back().kind == PART_OPTIONAL;
    return placed_++;
  }

  void read_link() {
    const int edges = within(0, MAX_PATTERN_ELEMENTS);
    const int group = edges > 0 ? static_cast<int>(pattern_.links.size()) : no_link;
    Pattern::Link link{placed_ - 1, 0, edges > 0, count(), 0};
    link.most = within(link.least, UNBOUNDED);
    place(edges == 0, group);
    for (int i = 0; i < 2 * edges; i++) place(i % 2 == 0, group);
    link.last = place(false, no_link);
    pattern_.links.push_back(link);
  }

  bool lies_within(int part, int around) const {
    while (part > around) part = pattern_.parts[part].parent;
    return part == around;
  }

  const Pattern::Part &tested_part(int element) const {
    const Pattern::Part &part = pattern_.parts[pattern_.elements[element].part];
    require(part.kind == PART_TESTED);
    return part;
  }

  void read_path() {
    Pattern::Path path{};
    const auto parts = static_cast<int>(pattern_.parts.size());
    const int part = within(greater(parts - 1, 0), parts);
    const auto kind = static_cast<PartKind>(within(part > 0, part > 0 ? PART_TESTED : PART_MATCH));
    const int parent = within(0, kind == PART_OPTIONAL ? 0 : greater(part - 1, 0));
    if (part == parts && part > 0) require(lies_within(part - 1, parent));
    if (part == parts) pattern_.parts.push_back({kind, parent});
    path.mode = static_cast<PathMode>(within(MODE_WALK, MODE_SIMPLE));
    path.selector = static_cast<PathSelector>(within(SELECT_ALL, SELECT_CHEAPEST));
    path.k = word();
    path.first = place(false, no_link);
    for (int left = count(); left > 0; left--) read_link();
    path.last = placed_ - 1;
    for (int each = path.first; path.selector == SELECT_CHEAPEST && each < path.last; each++)
      require(pattern_.elements[each].is_edge == (pattern_.elements[each].cost_slot != NO_SLOT));
    // A lone node is the only path between its ends, so there is nothing to choose.
    if (path.first == path.last && path.selector != SELECT_ALL) {
      Pattern::Condition never{{CLAUSE_OR}, only(path.first)};
      never.part = part;
      if (path.k <= 0) pattern_.conditions.push_back(never);
      path.selector = SELECT_ALL;
    }
    pattern_.paths.push_back(path);
  }

  void mention(Pattern::Condition &condition, int element, int group) const {
    condition.part = greater(condition.part, pattern_.elements[element].part);
    condition.elements |= only(element);
    require(group == no_link || condition.group == no_link || condition.group == group);
    if (group != no_link) condition.group = group;
  }

  Pattern::Operand operand(Pattern::Condition &condition, bool may_be_previous = true) {
    const Pattern::Operand made{element(), may_be_previous && flag()};
    const int group = pattern_.elements[made.element].group;
    require(!made.is_previous || group != no_link);
    mention(condition, made.element, group);
    condition.has_previous |= made.is_previous;
    return made;
  }

  void check_slots(int element, int slot, int words) {
    const Pattern::Element &owner = pattern_.elements[element];
    require(slot == KEY_SLOT ? !owner.is_edge : slot + words <= owner.slots);
  }

  void read_ranges(Pattern::Clause &clause) {
    const int step = within(CONDITION_TEST, CONDITION_OR);
    if (step != CONDITION_TEST) {
      within(0, 0);
      // The operand stays, since a constant test of a previous element still holds for the first.
      clause.kind = step == CONDITION_AND ? CLAUSE_AND : CLAUSE_OR;
      return;
    }
    clause.left.slot = within(0, MAX_COLUMNS);
    clause.words = within(1, 2);
    clause.if_one_null = flag();
    auto value = [&] { return WideValue{word(), clause.words == 2 ? word() : 0}; };
    for (int left = count(); left > 0; left--) clause.ranges.push_back({value(), value()});
  }

  void read_comparison(Pattern::Clause &clause, Pattern::Condition &condition) {
    clause.left.slot = within(KEY_SLOT, MAX_COLUMNS);
    clause.right = operand(condition);
    clause.right.slot = within(KEY_SLOT, MAX_COLUMNS);
    clause.words = within(1, 2);
    clause.outcomes = within(0, COMPARES_LESS | COMPARES_EQUAL | COMPARES_GREATER);
    clause.if_one_null = flag();
    clause.if_both_null = flag();
    clause.is_numeric = flag();
    for (int left = count(); left > 0; left--) clause.ranges.push_back({{word(), 0}, {}});
    check_slots(clause.right.element, clause.right.slot, clause.words);
    require((clause.left.slot == KEY_SLOT) == (clause.right.slot == KEY_SLOT));
    require(clause.left.slot != KEY_SLOT || pattern_.elements[clause.left.element].key_type ==
                                                pattern_.elements[clause.right.element].key_type);
  }

  Pattern::Clause read_clause(Pattern::Condition &condition, int depth) {
    Pattern::Clause clause{static_cast<ClauseKind>(within(CLAUSE_AND, CLAUSE_EXISTS))};
    require(depth <= MAX_CLAUSE_DEPTH);
    if (clause.kind == CLAUSE_AND || clause.kind == CLAUSE_OR) {
      for (int left = count(); left > 0; left--)
        clause.parts.push_back(read_clause(condition, depth + 1));
      return clause;
    }
    if (clause.kind == CLAUSE_EXISTS) {
      clause.left = {element(), false, exists_slot};
      clause.is_negated = flag();
      condition.part = greater(condition.part, tested_part(clause.left.element).parent);
      condition.tested_parts |= only(clause.left.element);
      return clause;
    }
    clause.left = operand(condition, clause.kind != CLAUSE_PRESENT);
    if (clause.kind == CLAUSE_RANGES) {
      read_ranges(clause);
    } else if (clause.kind == CLAUSE_KEYS) {
      clause.number = within(0, key_lists_ - 1);
      clause.is_negated = flag();
    } else if (clause.kind == CLAUSE_PRESENT) {
      clause.number = input();
    } else {
      read_comparison(clause, condition);
    }
    if (clause.kind > CLAUSE_OR) check_slots(clause.left.element, clause.left.slot, clause.words);
    return clause;
  }

  void read_condition() {
    Pattern::Condition condition{};
    const int owner = within(NO_ELEMENT, pattern_.element_count() - 1);
    if (owner != NO_ELEMENT) mention(condition, owner, pattern_.elements[owner].group);
    condition.precedes_selector = flag();
    condition.clause = read_clause(condition, 0);
    require(condition.tested_parts == 0 || condition.group == no_link);
    require(
        !condition.precedes_selector ||
        (condition.elements != 0 && condition.tested_parts == 0 &&
         (condition.elements &
          ~pattern_.paths[pattern_.elements[first_of(condition.elements)].path].elements()) == 0));
    pattern_.conditions.push_back(std::move(condition));
  }

  void read_field() {
    const Pattern::Field field{static_cast<FieldKind>(within(FIELD_KEY, FIELD_EXISTS)), element(),
                               within(KEY_SLOT, MAX_COLUMNS), within(1, 2)};
    if (field.kind == FIELD_EXISTS) tested_part(field.element);
    if (field.kind < FIELD_COUNT) {
      require((field.kind == FIELD_KEY) == (field.slot == KEY_SLOT));
      check_slots(field.element, field.slot, field.words);
    }
    pattern_.fields.push_back(field);
  }

  Pattern::Aggregate read_aggregate() {
    const auto kind = static_cast<AggregateKind>(within(AGGREGATE_COUNT, AGGREGATE_MAX));
    const int field = within(kind == AGGREGATE_COUNT ? NO_FIELD : 0,
                             static_cast<int64_t>(pattern_.fields.size()) - 1);
    const auto values = static_cast<ValueKind>(within(VALUES_OPAQUE, VALUES_NUMERIC));
    require((kind < AGGREGATE_SUM) == (values == VALUES_OPAQUE));
    if (values == VALUES_OPAQUE) return {kind, field, values};
    const Pattern::Field &own = pattern_.fields[field];
    require(own.kind == FIELD_KEY
                ? kind >= AGGREGATE_MIN && values == VALUES_INTEGER &&
                      pattern_.elements[own.element].key_type == TYPE_INT64
                : own.kind == (values == VALUES_NUMERIC ? FIELD_TEXT : FIELD_WORDS));
    return {kind, field, values};
  }

  Pattern::Grouping read_grouping() {
    Pattern::Grouping grouping;
    require(pattern_.rows == ROWS_COUNTED);
    for (int left = count(); left > 0; left--)
      grouping.fields.push_back(within(0, static_cast<int64_t>(pattern_.fields.size()) - 1));
    for (int left = within(1, INT32_MAX); left > 0; left--)
      grouping.aggregates.push_back(read_aggregate());
    if (flag())
      grouping.ranking = {within(0, static_cast<int64_t>(grouping.aggregates.size()) - 1), flag(),
                          flag(), within(1, INT32_MAX)};
    return grouping;
  }

  const std::vector<int64_t> &words_;
  const std::vector<int> &columns_;
  int64_t key_lists_;
  size_t position_ = 0;
  int placed_ = 0;
  Pattern pattern_;
};

}  // namespace

Pattern read_pattern(const std::vector<int64_t> &words, const std::vector<int> &columns,
                     int64_t key_lists) {
  return Reader(words, columns, key_lists).read();
}

}  // namespace gpugraph::patterns
