// What a join must find out for its result: the fields by which it groups, and what it summarizes.
//
// If the pattern has a grouping, and summaries can hold its values, the join finishes the
// aggregates. Otherwise it groups the matches by all of their fields. PostgreSQL then aggregates
// those groups, or without aggregates gets each as often as it matches.
#pragma once

#include "operators/patterns/join_shape.h"
#include "operators/patterns/summary.h"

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

struct JoinOutline {
  bool finishes_aggregates = false;
  std::vector<GroupField> fields;
  int key_words = 0;  // of those fields together
  // The fields whose distinct values are counted. Each takes a join of its own, in which its words
  // follow the key's: one join for all would list every combination of their values.
  std::vector<GroupField> distinct_fields;
  std::vector<Measure> measures;
  // By aggregate: the number of its distinct field, or of its first measure. NO_FIELD for count(*).
  std::vector<int> sources;
};

// Prepares the program's properties for the measures. May wait for the device.
JoinOutline outline_join(Program &program, const JoinShape &shape);

}  // namespace gpugraph::patterns
