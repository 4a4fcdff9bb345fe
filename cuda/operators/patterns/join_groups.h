// Grouping a join's rows by the values of their fields, and writing the result.
//
// If the pattern has a grouping, and summaries can hold its values, the result is the finished
// aggregates. Otherwise the rows are grouped by all of the fields, and PostgreSQL aggregates those,
// or without aggregates gets each as often as it matches. src/patterns.h has the layout of both.
#pragma once

#include "dispatch/operator.h"
#include "operators/patterns/join_kernels.h"

namespace gpugraph::patterns {

// A field among the words by which rows are grouped. Its first word is a FieldState, and its value
// follows: a node's id, a property's words, or a string's property and its rank in that dictionary.
struct GroupField {
  enum FieldState : uint8_t { is_unbound, is_null, has_value };

  Pattern::Field field;
  int variable;
  int first_word;
  FieldState state_of_null;  // in a finished group, a NULL property is as good as no match

  HOST_DEVICE int words() const {
    return field.kind == FIELD_COUNT ? 1 : field.kind == FIELD_WORDS ? 1 + field.words : 2;
  }
};

class JoinGroups {
 public:
  // Prepares the program's properties for the measures. May wait for the device.
  JoinGroups(Program &program, const JoinShape &shape);

  // The variables by whose values the rows are grouped, and those that are summarized.
  ElementSet kept() const { return kept_; }
  ElementSet measured() const { return measured_; }
  const std::vector<Measure> &measures() const { return measures_; }

  // Each row has at least one match. Throws 54000 if there are too many groups.
  void add(const Tester &tester, const JoinRows &rows, const Totals &totals);

  Result finish(const Tester &tester, int first_element);

 private:
  bool plan_aggregates(Program &program);
  int add_measure(const Pattern::Aggregate &aggregate);
  int add_field(int number);

  const Program &program_;
  const JoinShape &shape_;
  bool finishes_aggregates_;
  // Those of the result come first. Any others are those whose distinct values are counted.
  std::vector<GroupField> fields_;
  size_t result_fields_ = 0;
  int width_ = 0;
  // By aggregate: its measure, or for a count of distinct values its field. NO_FIELD for count(*).
  std::vector<int> sources_;
  std::vector<Measure> measures_;
  ElementSet kept_ = 0, measured_ = 0;
  Merger merger_;
};

}  // namespace gpugraph::patterns
