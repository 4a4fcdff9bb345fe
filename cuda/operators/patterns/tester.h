// The tables through which kernels reach a pattern's inputs, and the testing of its conditions.
//
// Listing and searching (machine.h) keep a partial match as a chain of entries, and a join
// (join_kernels.cu) keeps it as a row. So the functions here take a partial match of any type that
// has these two members:
//
//     Held operator()(Operand) const       what the operand's element is bound to
//     bool is_first_repetition() const     of the group that is being tested
//
// Nothing here keeps memory alive: Program owns the tables.
#pragma once

#include "comparisons.h"
#include "operators/patterns/key_space.h"
#include "operators/patterns/pattern.h"
#include "primitives/search.h"

namespace gpugraph::patterns {

constexpr int16_t no_step = -1;

// A number of matches stays here once it would be higher.
constexpr uint64_t most_matches = INT64_MAX;

DEVICE inline uint64_t sum_of_counts(uint64_t a, uint64_t b) {
  return lesser(a + b, uint64_t{most_matches});
}

DEVICE inline uint64_t product_of_counts(uint64_t a, uint64_t b) {
  return multiply_high(a, b) != 0 ? uint64_t{most_matches} : lesser(a * b, uint64_t{most_matches});
}

// A node's id, or an edge's label and row.
using Held = uint64_t;

DEVICE inline Held held_edge(int label, uint32_t row) {
  return static_cast<Held>(label) << 32 | row;
}

// Where an element is bound.
struct Binding {
  int16_t open = no_step;  // in a later part: the step that opens it
  int16_t step = no_step;
  int16_t leave = no_step;       // within a group: the step after its repetitions
  int16_t label = -1;            // of a node
  int8_t variable = NO_ELEMENT;  // in a join: the first element that must equal this one
  uint8_t key_type = TYPE_INT64;
  bool is_edge = false;
  bool is_optional = false;
  bool is_before_edge = false;  // the node is the one that its step starts from
  bool is_reversed = false;     // the group is followed from right to left
};

struct Decimal;

struct Property {
  AttributeView values;
  const uint64_t *words;  // of the dictionary, for text
  const Offset *offsets;
  const Decimal *decimals = nullptr;  // of a numeric that is summarized: each string as a number
};

// One label of one element.
struct BoundLabel {
  int32_t input;
  int32_t first_property;  // by slot from here on
  // Of a node's label, in which the row of the node is its first edge.
  Renumbering to_position;
  const Offset *offsets;
};

// Some places in a way's lists.
struct Span {
  Offset first, last;

  DEVICE int64_t size() const { return last - first; }
};

// The edges of each node, in some order.
struct OrderedLists {
  const Node *targets;
  const uint32_t *edges;  // null if an entry's place is its edge

  DEVICE uint32_t edge(Offset place) const {
    return edges == nullptr ? static_cast<uint32_t>(place) : edges[place];
  }
};

// One label of an edge, in one direction.
struct Way {
  const Offset *offsets;
  OrderedLists by_target;
  Renumbering from_position, to_position, to_id;
  int16_t label;
  bool skips_loops;  // another way has them
  // The same lists in the order of the property that a Window bounds, and that property's values in
  // that order. They are null until sorting has become worth its cost; see windows.h.
  OrderedLists by_value = {};
  const int64_t *values = nullptr;

  DEVICE Span edges_of(Node id) const {
    const Node position = from_position(id);
    return position == no_node ? Span{0, 0} : Span{offsets[position], offsets[position + 1]};
  }

  // Those of a node's edges that lead to this id, as places in `by_target`.
  DEVICE Span edges_to(Span all, Node id) const {
    const Node goal = all.size() > 0 ? to_position(id) : no_node;
    if (goal == no_node) return {0, 0};
    const Node *targets = by_target.targets;
    const Offset first = first_not_below(targets, all.first, all.last, goal);
    // Most pairs have no edge or one, which takes no second search.
    if (first == all.last || targets[first] != goal) return {0, 0};
    if (first + 1 == all.last || targets[first + 1] != goal) return {first, first + 1};
    return {first, first_not_below(targets, first + 2, all.last, goal + 1)};
  }

  // A binary search without branches, which a CPU could not predict.
  template <class T>
  static DEVICE Offset first_not_below(const T *items, Offset first, Offset last, T value) {
    if (first == last) return first;
    for (int64_t count = last - first; count > 1; count -= count / 2)
      first += items[first + count / 2 - 1] < value ? count / 2 : 0;
    return first + (items[first] < value);
  }
};

struct Operand {
  int8_t element;
  int8_t back;  // 1 for the repetition that was followed before this one
  int8_t slot;
};

// As in an EdgeTest, each test names the next one for either outcome.
struct Test {
  enum class Kind : uint8_t { ranges, keys, present, compare, exists, is_first_repetition };
  static constexpr int32_t passes = EdgeTest::passes, fails = EdgeTest::fails;

  Kind kind;
  Operand left, right;
  uint8_t words, outcomes;
  bool if_one_null, if_both_null, is_numeric;
  int32_t if_true, if_false;
  int64_t first_range;
  int64_t count;    // of the ranges or of the ids
  const Node *ids;  // ascending; or for `present`, a Renumbering's numbers
};

// An edge's property must compare with an operand that is bound already in one of these ways.
struct Bound {
  Operand other;
  uint8_t outcomes;
};

// The values of one property outside which an edge fails its conditions.
struct Window {
  int64_t least = INT64_MIN, greatest = INT64_MAX;
  int32_t first_bound = 0, bound_count = 0;
  int8_t slot = NO_SLOT;  // NO_SLOT if there is no such property
};

// A property's value in one row of a label.
struct Cell {
  const Property *property;  // null for NULL
  Offset row;

  DEVICE int64_t word(int i) const { return property[i].values.words[row]; }
  DEVICE WideValue value(int words) const { return {word(0), words == 2 ? word(1) : 0}; }
};

struct Tester {
  const Binding *bindings;
  const Property *properties;
  const BoundLabel *labels;
  const Way *ways;
  const Test *tests;
  const ValueRange *ranges;
  const Bound *bounds;
  int32_t *met_long_numerics;

  DEVICE Cell cell_of(Held held, int element, int slot) const {
    const Binding &binding = bindings[element];
    const BoundLabel &label =
        labels[binding.is_edge ? static_cast<int>(held >> 32) : binding.label];
    Offset row = static_cast<uint32_t>(held);
    if (!binding.is_edge) {
      const Node position = label.to_position(static_cast<Node>(held));
      if (position == no_node) return {nullptr, 0};
      row = label.offsets[position];
    }
    const Property *property = properties + label.first_property + slot;
    return {property->values.is_null(row) ? nullptr : property, row};
  }

  DEVICE int64_t rank_in_enum(const Test &test, int64_t oid) const {
    int64_t rank = 0;
    while (rank < test.count && ranges[test.first_range + rank].least.high != oid) rank++;
    return rank;
  }

  DEVICE bool compares(const Test &test, Held left, Held right) const {
    WideValue a{static_cast<int64_t>(left), 0}, b{static_cast<int64_t>(right), 0};
    if (test.left.slot != KEY_SLOT) {
      const Cell first = cell_of(left, test.left.element, test.left.slot),
                 second = cell_of(right, test.right.element, test.right.slot);
      if (first.property == nullptr || second.property == nullptr)
        return first.property == second.property ? test.if_both_null : test.if_one_null;
      a = first.value(test.words);
      b = second.value(test.words);
    }
    if (test.count > 0) {
      a.high = rank_in_enum(test, a.high);
      b.high = rank_in_enum(test, b.high);
    }
    const int outcome = a < b ? COMPARES_LESS : b < a ? COMPARES_GREATER : COMPARES_EQUAL;
    if (test.is_numeric && outcome == COMPARES_EQUAL && (a.low & 1) != 0)
      atomic_store(*met_long_numerics, 1);
    return (test.outcomes & outcome) != 0;
  }

  template <class Match>
  DEVICE bool holds(const Test &test, const Match &match) const {
    if (test.kind == Test::Kind::is_first_repetition) return match.is_first_repetition();
    const Held held = match(test.left);
    if (test.kind == Test::Kind::exists) return held != 0;
    if (test.kind == Test::Kind::compare) return compares(test, held, match(test.right));
    if (test.kind == Test::Kind::ranges) {
      const Cell cell = cell_of(held, test.left.element, test.left.slot);
      if (cell.property == nullptr) return test.if_one_null;
      return is_in_ranges(cell.value(test.words), ranges + test.first_range, test.count);
    }
    const auto node = static_cast<Node>(held);
    if (test.kind == Test::Kind::present) return test.ids[node] != no_node;
    const int64_t i = Way::first_not_below(test.ids, 0, test.count, node);
    return i < test.count && test.ids[i] == node;
  }

  // Whether the tests from this one on lead to Test::passes.
  template <class Match>
  DEVICE bool passes(int32_t next, const Match &match) const {
    while (next >= 0) next = holds(tests[next], match) ? tests[next].if_true : tests[next].if_false;
    return next == Test::passes;
  }

  // Those of a node's edges that lie in the window, as places in the way's `by_value`.
  template <class Match>
  DEVICE Span edges_within(const Way &way, Span all, const Window &window,
                           const Match &match) const {
    if (all.size() == 0) return all;
    int64_t least = window.least, greatest = window.greatest;
    for (int32_t i = 0; i < window.bound_count; i++) {
      const Bound bound = bounds[window.first_bound + i];
      if (bound.other.back != 0 && match.is_first_repetition()) continue;
      const Cell cell = cell_of(match(bound.other), bound.other.element, bound.other.slot);
      if (cell.property == nullptr) return {0, 0};
      const int64_t value = cell.word(0), gap = (bound.outcomes & COMPARES_EQUAL) == 0;
      if ((bound.outcomes & COMPARES_LESS) == 0) {
        if (value > INT64_MAX - gap) return {0, 0};
        least = greater(least, value + gap);
      }
      if ((bound.outcomes & COMPARES_GREATER) == 0) {
        if (value < INT64_MIN + gap) return {0, 0};
        greatest = lesser(greatest, value - gap);
      }
    }
    if (least > INT64_MIN) all.first = Way::first_not_below(way.values, all.first, all.last, least);
    if (greatest < INT64_MAX)
      all.last = Way::first_not_below(way.values, all.first, all.last, greatest + 1);
    return all;
  }
};

// A stand-in for a partial match, for the tests that mention only one element.
struct LoneElement {
  Held held;

  DEVICE Held operator()(Operand) const { return held; }
  static DEVICE bool is_first_repetition() { return true; }
};

}  // namespace gpugraph::patterns
