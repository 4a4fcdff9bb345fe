// A pattern without quantifiers, modes, selectors or tested parts, seen as a join.
//
// Nodes that must be equal become one variable, which has the number of the first of them. Each
// edge is a variable too. A later part of the pattern lies within the part that it depends on: an
// OPTIONAL MATCH that mentions an earlier one has no match unless that one has.
#pragma once

#include <optional>

#include "operators/patterns/pattern.h"

namespace gpugraph::patterns {

class JoinShape {
 public:
  // Nothing if the pattern is no such join, or if a part depends on two optional parts of which
  // neither lies within the other.
  static std::optional<JoinShape> of(const Pattern &pattern);

  int variable(int element) const { return variables_[element]; }
  // The variable that is bound exactly if the field has a value. NO_ELEMENT if there is none, as
  // for an optional node that equals a node of an earlier part.
  int variable_of(const Pattern::Field &field) const;
  ElementSet ends_of(int edge) const { return only(variable(edge - 1)) | only(variable(edge + 1)); }
  ElementSet edges() const { return edges_; }
  // It may miss a cycle if the pattern falls into pieces.
  bool has_cycle() const { return size_of(edges_) >= size_of(all_variables(0) & ~edges_); }

  // The variables of a part, and with them those of the parts within it.
  ElementSet own_variables(int part) const { return parts_[part].own; }
  ElementSet all_variables(int part) const { return parts_[part].all; }

  // The rest takes a set of variables that are still open, or unbound, and that belong together.
  // Their part is the outermost that any of them is in.
  int part_of(ElementSet open) const;
  // The other variables on which their matches depend.
  ElementSet context_of(ElementSet open) const;
  // The conditions of their part that binding `bound`, some of them, lets the join test.
  std::vector<const Pattern::Condition *> conditions_at(ElementSet open, ElementSet bound) const;
  // What is left of a part's open variables falls into sets whose matches are independent.
  std::vector<ElementSet> split(ElementSet left, int part) const;

 private:
  struct Part {
    ElementSet own = 0, all = 0;
    ElementSet mentioned = 0;  // by it and by the parts within it
    int parent = 0;
    // Each is a set of variables that depend on each other: by an edge, a condition or an inner
    // part.
    std::vector<ElementSet> ties;
  };

  struct Tested {
    const Pattern::Condition *condition;
    ElementSet variables;
  };

  explicit JoinShape(const Pattern &pattern);
  void merge_equal_nodes();
  bool nest_parts();
  void tie_variables();

  const Pattern *pattern_;
  std::vector<int> variables_;
  ElementSet edges_ = 0;
  std::vector<Part> parts_;
  std::vector<Tested> conditions_;  // without those that the variables make true
};

}  // namespace gpugraph::patterns
