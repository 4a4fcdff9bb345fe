// Binding a pattern to its inputs, turning its conditions into tests, and uploading the tables.
#include "operators/patterns/program.h"

#include <algorithm>

namespace gpugraph::patterns {
namespace {

void collect_present(const Pattern &pattern, const Pattern::Clause &clause, ColumnType type,
                     std::vector<int> &numbers) {
  if (clause.kind == CLAUSE_PRESENT && pattern.elements[clause.left.element].key_type == type)
    numbers.push_back(clause.number);
  for (const Pattern::Clause &part : clause.parts) collect_present(pattern, part, type, numbers);
}

// The inputs that have keys of this type, each once.
std::vector<const Input *> inputs_with(ColumnType type, const Pattern &pattern,
                                       const std::vector<const PropertyGraph *> &inputs) {
  std::vector<int> numbers;
  for (int i = 0; i < pattern.element_count(); i++) {
    const int reach = pattern.elements[i].is_edge ? 1 : 0;
    if (pattern.elements[i - reach].key_type == type ||
        pattern.elements[i + reach].key_type == type)
      for (const Pattern::Label &label : pattern.elements[i].labels) numbers.push_back(label.input);
  }
  for (const Pattern::Condition &each : pattern.conditions)
    collect_present(pattern, each.clause, type, numbers);
  std::sort(numbers.begin(), numbers.end());
  std::vector<const Input *> found;
  for (int number : numbers)
    if (std::find(found.begin(), found.end(), inputs[number]) == found.end())
      found.push_back(inputs[number]);
  return found;
}

void require_unique_keys(const PropertyGraph &label, ColumnType type) {
  const Csr rows = label.out;
  if (rows.edge_count() == label.nodes.size()) return;
  const int64_t repeated = find_first(label.nodes.size(), [=] DEVICE(int64_t node) {
    return rows.degree(static_cast<Node>(node)) > 1;
  });
  if (repeated < 0) throw Error(sqlstate::internal, "a node's label has a key without a row");
  const KeyList key = key_index(label, type).keys_at(filled<Node>(1, static_cast<Node>(repeated)));
  throw Error(sqlstate::repeated_key, "the label of a node has key %s more than once",
              key.text(0).c_str())
      .with_hint("Use a view that has one row for each key.");
}

bool holds_throughout(const Pattern::Condition &condition, int part) {
  return condition.group == no_link && (condition.part == 0 || condition.part == part);
}

template <class T>
size_t append_table(std::vector<uint8_t> &bytes, const std::vector<T> &table) {
  const size_t start = aligned_in_buffer(bytes.size());
  bytes.resize(start + table.size() * sizeof(T));
  if (!table.empty()) memcpy(bytes.data() + start, table.data(), table.size() * sizeof(T));
  return start;
}

template <class T>
void point(T *&pointer, const Array<uint8_t> &bytes, size_t start) {
  pointer = reinterpret_cast<T *>(bytes.data() + start);
}

}  // namespace

Adjacency lists_of(const Graph &graph, Direction direction) {
  return direction == Direction::out ? Adjacency{graph.out, {}} : adjacency(graph, direction);
}

Program::Program(Pattern read, std::vector<const PropertyGraph *> graphs,
                 const std::vector<KeyList> &keys)
    : pattern(std::move(read)), inputs(std::move(graphs)), key_lists_(keys.size()) {
  for (const PropertyGraph *input : inputs)
    if (input->out.edge_count() > UINT32_MAX)
      throw Error(sqlstate::past_limit, "a label has more than %u rows", UINT32_MAX);
  KeySpace *next = spaces_;
  for (ColumnType type : {TYPE_INT64, TYPE_UUID, TYPE_TEXT})
    *next++ = KeySpace(type, inputs_with(type, pattern, inputs));
  for (int element = 0; element < pattern.element_count(); element++) bind_labels(element);
  for (const Pattern::Condition &each : pattern.conditions) find_key_lists(each.clause, keys);
  find_equals();
}

Program::Program(Pattern piece, const Program &whole, const std::vector<Array<Node>> &more_lists)
    : pattern(std::move(piece)), inputs(whole.inputs), key_lists_(whole.key_lists_) {
  std::copy(std::begin(whole.spaces_), std::end(whole.spaces_), spaces_);
  key_lists_.insert(key_lists_.end(), more_lists.begin(), more_lists.end());
  for (int element = 0; element < pattern.element_count(); element++) bind_labels(element);
  find_equals();
}

void Program::bind_labels(int element) {
  const Pattern::Element &own = pattern.elements[element];
  Binding binding;
  binding.label = static_cast<int16_t>(labels.size());
  binding.key_type = own.key_type;
  binding.is_edge = own.is_edge;
  binding.is_optional = own.is_optional;
  bindings.push_back(binding);
  first_labels.push_back(binding.label);
  for (const Pattern::Label &label : own.labels) {
    const PropertyGraph &graph = *inputs[label.input];
    if (own.is_unique) require_unique_keys(graph, own.key_type);
    labels.push_back({label.input, static_cast<int32_t>(properties.size()),
                      own.is_edge ? Renumbering{} : space_of(element).to_positions(&graph),
                      graph.out.offsets.data()});
    for (int column : label.columns)
      properties.push_back({view_of(graph.extras[column]), graph.texts[column].words.data(),
                            graph.texts[column].offsets.data()});
  }
}

void Program::find_key_lists(const Pattern::Clause &clause, const std::vector<KeyList> &keys) {
  for (const Pattern::Clause &part : clause.parts) find_key_lists(part, keys);
  if (clause.kind != CLAUSE_KEYS) return;
  const KeySpace &own = space_of(clause.left.element);
  if (keys[clause.number].type != own.index().type || !key_lists_[clause.number].empty())
    throw Error(sqlstate::internal, "a list of keys does not fit its node");
  key_lists_[clause.number] = own.sorted_ids(keys[clause.number]);
}

// What a later part's conditions say does not hold for the elements of other parts.
void Program::find_equals() {
  equals_.resize(pattern.elements.size());
  for (int part = 0; part < static_cast<int>(pattern.parts.size()); part++) {
    std::vector<ElementSet> equals(equals_.size());
    for (int element = 0; element < pattern.element_count(); element++)
      equals[element] = only(element);
    for (const Pattern::Condition &each : pattern.conditions) {
      const Pattern::Clause &clause = each.clause;
      if (!holds_throughout(each, part) || !clause.equates_keys()) continue;
      const ElementSet both = equals[clause.left.element] | equals[clause.right.element];
      for (int element = 0; element < pattern.element_count(); element++)
        if (has(both, element)) equals[element] = both;
    }
    for (int element = 0; element < pattern.element_count(); element++)
      if (pattern.elements[element].part == part) equals_[element] = equals[element];
  }
}

const Array<Node> *Program::ids_of(int element) const {
  const Array<Node> *shortest = nullptr;
  for (const Pattern::Condition &each : pattern.conditions) {
    const Pattern::Clause &clause = each.clause;
    if (holds_throughout(each, pattern.elements[element].part) && clause.kind == CLAUSE_KEYS &&
        !clause.is_negated && has(equals_[element], clause.left.element) &&
        (shortest == nullptr || key_lists_[clause.number].size() < shortest->size()))
      shortest = &key_lists_[clause.number];
  }
  return shortest;
}

Direction Program::direction_of(int edge, int toward) const {
  const PatternDirection written = pattern.elements[edge].direction;
  if (written == POINTS_EITHER_WAY) return Direction::both;
  return (written == POINTS_RIGHT) == (toward > 0) ? Direction::out : Direction::in;
}

void Program::add_way(int edge, int toward, size_t label, Direction direction, bool skips_loops) {
  const Pattern::Label &own = pattern.elements[edge].labels[label];
  const PropertyGraph *graph = inputs[own.input];
  const Adjacency lists = lists_of(*graph, direction);
  const KeySpace &from = space_of(edge - toward), &to = space_of(edge + toward);
  ways.push_back({lists.csr.offsets.data(),
                  {lists.csr.targets.data(), lists.edges.empty() ? nullptr : lists.edges.data()},
                  from.to_positions(graph),
                  to.to_positions(graph),
                  to.to_ids(graph),
                  static_cast<int16_t>(first_labels[edge] + label),
                  skips_loops});
  way_sources.push_back({graph, &own, direction, lists.csr.edge_count()});
}

// Tests are made from the last to the first, so that each knows where its outcomes lead.
int32_t Program::add_clause(const Pattern::Clause &clause, Previous previous, int32_t if_true,
                            int32_t if_false) {
  if (previous == Previous::is_true && clause.uses_previous()) return if_true;
  if (clause.kind == CLAUSE_AND || clause.kind == CLAUSE_OR) {
    const bool is_and = clause.kind == CLAUSE_AND;
    int32_t rest = is_and ? if_true : if_false;
    for (auto part = clause.parts.rbegin(); part != clause.parts.rend(); ++part)
      rest = is_and ? add_clause(*part, previous, rest, if_false)
                    : add_clause(*part, previous, if_true, rest);
    return rest;
  }
  if (if_true == if_false) return if_true;

  auto operand = [&](const Pattern::Operand &from) {
    return Operand{static_cast<int8_t>(from.element),
                   static_cast<int8_t>(from.is_previous != (previous == Previous::is_ahead)),
                   static_cast<int8_t>(from.slot)};
  };
  Test test{clause.kind == CLAUSE_RANGES ? Test::Kind::ranges : Test::Kind::compare,
            operand(clause.left),
            operand(clause.right),
            static_cast<uint8_t>(clause.words),
            static_cast<uint8_t>(clause.outcomes),
            clause.if_one_null,
            clause.if_both_null,
            clause.is_numeric,
            if_true,
            if_false,
            static_cast<int64_t>(ranges.size()),
            static_cast<int64_t>(clause.ranges.size()),
            nullptr};
  ranges.insert(ranges.end(), clause.ranges.begin(), clause.ranges.end());
  if (clause.kind == CLAUSE_KEYS) {
    test.kind = Test::Kind::keys;
    test.ids = key_lists_[clause.number].data();
    test.count = key_lists_[clause.number].size();
    if (clause.is_negated) std::swap(test.if_true, test.if_false);
  } else if (clause.kind == CLAUSE_EXISTS) {
    test.kind = Test::Kind::exists;
    if (clause.is_negated) std::swap(test.if_true, test.if_false);
  } else if (clause.kind == CLAUSE_PRESENT) {
    test.kind = Test::Kind::present;
    test.ids = space_of(clause.left.element).to_positions(inputs[clause.number]).numbers;
    if (test.ids == nullptr) return if_true;
  }
  tests.push_back(test);
  return static_cast<int32_t>(tests.size()) - 1;
}

int32_t Program::add_tests(const Pattern::Condition &condition, bool is_reversed, int32_t next) {
  if (condition.has_previous) {
    Test is_first{};
    is_first.kind = Test::Kind::is_first_repetition;
    is_first.if_true = next;
    is_first.if_false = add_clause(
        condition.clause, is_reversed ? Previous::is_ahead : Previous::is_back, next, Test::fails);
    tests.push_back(is_first);
    next = static_cast<int32_t>(tests.size()) - 1;
  }
  return add_clause(condition.clause, Previous::is_true, next, Test::fails);
}

int32_t Program::add_own_tests(int element) {
  int32_t next = Test::passes;
  for (const Pattern::Condition &each : pattern.conditions)
    if (each.elements == only(element) && each.tested_parts == 0)
      next = add_clause(each.clause, Previous::is_true, next, Test::fails);
  return next;
}

Machine Program::upload() {
  std::vector<uint8_t> host_bytes;
  std::vector<Entry> root(1);
  if (is_folded) root[0].matches = 1;
  const size_t starts[] = {
      append_table(host_bytes, bindings),      append_table(host_bytes, properties),
      append_table(host_bytes, labels),        append_table(host_bytes, ways),
      append_table(host_bytes, tests),         append_table(host_bytes, ranges),
      append_table(host_bytes, bounds),        append_table(host_bytes, late_tests),
      append_table(host_bytes, steps),         append_table(host_bytes, live),
      append_table(host_bytes, root),          append_table(host_bytes, std::vector<int32_t>(1)),
      append_table(host_bytes, pattern.fields)};
  const Array<uint8_t> bytes(static_cast<int64_t>(host_bytes.size()));
  uploads_.emplace_back(std::move(host_bytes), bytes);
  bytes.copy_from(uploads_.back().first.data());

  Machine machine{};
  const size_t *start = starts;
  auto point_all = [&](auto &...pointers) { (point(pointers, bytes, *start++), ...); };
  point_all(machine.bindings, machine.properties, machine.labels, machine.ways, machine.tests,
            machine.ranges, machine.bounds, machine.late_tests, machine.steps, machine.live,
            machine.root, machine.met_long_numerics, machine.fields);
  machine.field_count = static_cast<int32_t>(pattern.fields.size());
  machine.is_folded = is_folded;
  machine.writes_counts = pattern.rows == ROWS_COUNTED;
  machine.seed_count = steps.empty() ? 0 : steps[1].id_count;
  return machine;
}

void Program::check_comparisons(const Tester &tester) const {
  int32_t has_met = 0;
  if (std::any_of(tests.begin(), tests.end(), [](const Test &test) { return test.is_numeric; }))
    backend::read(&has_met, tester.met_long_numerics, sizeof has_met);
  if (has_met != 0)
    throw Error(sqlstate::out_of_range,
                "cannot compare two elements' numeric values that agree in their first 29 digits")
        .with_hint("Round the values in the comparison.");
}

}  // namespace gpugraph::patterns
