// The tables of a Machine while the host makes them, and the owner of their copy on the device.
//
// The constructor binds the pattern to its inputs. order.h then chooses the order in which to bind
// the elements, and steps.h makes the steps.
#pragma once

#include "graph/properties.h"
#include "operators/patterns/machine.h"

namespace gpugraph::patterns {

struct Program {
  const Pattern pattern;
  const std::vector<const PropertyGraph *> inputs;

  std::vector<Binding> bindings;
  std::vector<Property> properties;
  std::vector<BoundLabel> labels;
  std::vector<int> first_labels;  // by element
  std::vector<Way> ways;
  std::vector<Test> tests;
  std::vector<ValueRange> ranges;
  std::vector<LateTest> late_tests;
  std::vector<Step> steps;
  std::vector<Operand> live;
  bool is_folded = false;  // see Machine

  // Throws 23505 if a node's label repeats a key.
  Program(Pattern pattern, std::vector<const PropertyGraph *> inputs,
          const std::vector<KeyList> &keys);

  const KeySpace &space_of(int element) const { return space(pattern.elements[element].key_type); }
  const KeySpace &space(ColumnType type) const {
    return spaces_[type == TYPE_INT64 ? 0 : type == TYPE_UUID ? 1 : 2];
  }

  // The ids to which a condition confines this outer node, or null.
  const Array<Node> *ids_of(int element) const;
  // The outer nodes that conditions make equal to this one, which is among them.
  ElementSet equals_of(int element) const { return equals_[element]; }

  // These add tests that lead to `next` if they pass, and return the first. A condition with PREV
  // becomes two: one for each repetition alone, and one for each two that follow each other.
  int32_t add_tests(const Pattern::Condition &condition, bool is_reversed, int32_t next);
  // The conditions that mention no other element, for a Scope that is_alone.
  int32_t add_own_tests(int element);

  // Copies the tables as they now are. The machine is valid as long as the program.
  Machine upload();
  // Throws if a kernel has met values that it could not compare. May wait for the device.
  void check_comparisons(const Machine &machine) const;

 private:
  enum class Previous { is_true, is_back, is_ahead };

  void bind_labels(int element);
  void find_key_lists(const Pattern::Clause &clause, const std::vector<KeyList> &keys);
  void find_equals();
  int32_t add_clause(const Pattern::Clause &clause, Previous previous, int32_t if_true,
                     int32_t if_false);

  KeySpace spaces_[3];
  std::vector<Array<Node>> key_lists_;
  std::vector<ElementSet> equals_;
  // A copy to the device may still be reading the host's bytes, so those are kept too.
  std::vector<std::pair<std::vector<uint8_t>, Array<uint8_t>>> uploads_;
};

}  // namespace gpugraph::patterns
