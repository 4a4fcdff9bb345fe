// Giving an operator the rows that pass a condition, in place of each Filter among its arguments.
//
// Most operators get an input that is derived for them, and cannot tell it from a built one. An
// operator that declares TESTS_EDGES may instead get the whole shared graph with a Graph::test.
#pragma once

#include <list>

#include "conditions/condition.h"
#include "dispatch/operator.h"

namespace gpugraph {

// Says whether the operator, with these arguments, can work on `shared` by testing its edges. Its
// result and its errors must then be exactly those for the derived graph. `shared` has nodes that
// no passing row names, and a row with a NULL end is a self-loop in it.
using TestsEdges = bool (*)(const Arguments &arguments, const Graph &shared);

bool register_edge_testing(const char *name, TestsEdges function);

// TESTS_EDGES(name)(const Arguments &arguments, const Graph &shared) { ... }
#define TESTS_EDGES(name)                                                               \
  static bool name##_tests_edges(const Arguments &, const Graph &);                     \
  static const bool name##_may_test = register_edge_testing(#name, name##_tests_edges); \
  static bool name##_tests_edges

// What a filter stands for during one call. At the end of the call, an input whose condition recurs
// is left with the copy, together with the forms that the operator has derived from it.
class FilteredInput {
 public:
  FilteredInput(const Filter &filter, const Arguments &arguments, TestsEdges tests_edges);
  FilteredInput(const FilteredInput &) = delete;
  ~FilteredInput();

  const Input &input() const { return *input_; }

 private:
  const Filter &filter_;
  std::shared_ptr<const Input> input_;
  bool is_to_be_kept_ = false;
};

// The arguments refer to the result from then on. Also refuses a shared copy that is passed bare.
std::list<FilteredInput> replace_filters(const char *operator_name, Arguments &arguments);

}  // namespace gpugraph
