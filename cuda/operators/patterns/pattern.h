// A pattern as the host sees it. src/patterns.h describes its parts.
#pragma once

#include <optional>
#include <vector>

#include "comparisons.h"
#include "graph/edge_test.h"
#include "patterns.h"

namespace gpugraph::patterns {

// A bit for each element.
using ElementSet = uint64_t;

HOST_DEVICE constexpr ElementSet only(int element) { return ElementSet{1} << element; }
HOST_DEVICE constexpr bool has(ElementSet set, int element) { return (set >> element & 1) != 0; }

constexpr int first_of(ElementSet set) { return __builtin_ctzll(set); }
constexpr int size_of(ElementSet set) { return __builtin_popcountll(set); }

// For a loop over a set's elements, ascending: `for (int element : Members{set})`.
struct Members {
  ElementSet left;

  Members begin() const { return *this; }
  static Members end() { return {0}; }
  bool operator!=(const Members &other) const { return left != other.left; }
  int operator*() const { return first_of(left); }
  void operator++() { left &= left - 1; }
};

constexpr int no_link = -1;
// As an operand's slot: whether the tested part that begins with the element has a match.
constexpr int exists_slot = KEY_SLOT - 1;

struct Pattern {
  struct Label {
    int input;
    std::vector<int> columns;  // by slot
  };

  struct Element {
    bool is_edge;
    ColumnType key_type;         // of a node
    PatternDirection direction;  // of an edge
    bool is_unique;              // the node's label must have each key once
    int cost_slot;
    int slots;
    std::vector<Label> labels;  // a node has at most one
    int path;
    int group = no_link;  // the link, if the element repeats
    int part = 0;
    bool is_optional = false;
  };

  struct Link {
    int first, last;  // the outer nodes; the link's own elements lie between them
    bool repeats;
    int32_t least, most;
  };

  struct Path {
    PathMode mode;
    PathSelector selector;
    int64_t k;
    int first, last;

    ElementSet elements() const { return (only(last) - only(first)) | only(last); }
  };

  struct Part {
    PartKind kind;
    int parent;
  };

  struct Operand {
    int element = NO_ELEMENT;
    bool is_previous = false;
    int slot = KEY_SLOT;
  };

  struct Clause {
    ClauseKind kind;
    std::vector<Clause> parts = {};
    Operand left = {}, right = {};
    int words = 1;
    int number = 0;    // of a list of keys, or of an input
    int outcomes = 0;  // of a comparison
    bool is_negated = false, if_one_null = false, if_both_null = false, is_numeric = false;
    std::vector<ValueRange> ranges = {};  // an enum's labels are each a range

    bool uses_previous() const { return left.is_previous || right.is_previous; }
    bool compares_keys(int passing) const {
      return kind == CLAUSE_COMPARE && left.slot == KEY_SLOT && outcomes == passing;
    }
    bool equates_keys() const { return compares_keys(COMPARES_EQUAL); }
  };

  struct Condition {
    Clause clause;
    ElementSet elements = 0;
    ElementSet tested_parts = 0;  // by their first elements
    bool precedes_selector = false;
    bool has_previous = false;
    int group = no_link;
    int part = 0;
  };

  struct Field {
    FieldKind kind;
    int element, slot, words;
  };

  struct Aggregate {
    AggregateKind kind;
    int field;
    ValueKind values;
  };

  struct Ranking {
    int aggregate;
    bool is_descending, nulls_come_first;
    int64_t rows;
  };

  struct Grouping {
    std::vector<int> fields;
    std::vector<Aggregate> aggregates;
    std::optional<Ranking> ranking;
  };

  std::vector<Element> elements;
  std::vector<Link> links;
  std::vector<Path> paths;
  std::vector<Condition> conditions;
  std::vector<Field> fields;
  std::vector<Part> parts;
  RowKind rows = ROWS_ALL;
  std::optional<Grouping> grouping;

  int element_count() const { return static_cast<int>(elements.size()); }
  // Whether the path's selector runs apart from the rest of the pattern; see selected_paths.h.
  bool is_selected_apart(int path) const {
    return paths.size() > 1 && paths[path].selector != SELECT_ALL;
  }
  bool has_paths_selected_apart() const {
    for (size_t path = 0; path < paths.size(); path++)
      if (is_selected_apart(static_cast<int>(path))) return true;
    return false;
  }
  bool is_outer_node(int element) const {
    return !elements[element].is_edge && elements[element].group == no_link;
  }
};

// `columns` has the number of property columns of each input. Throws an internal error if the words
// are malformed.
Pattern read_pattern(const std::vector<int64_t> &words, const std::vector<int> &columns,
                     int64_t key_lists);

}  // namespace gpugraph::patterns
