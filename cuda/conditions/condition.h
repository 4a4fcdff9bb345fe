// A condition on the rows of a shared copy, as the host sees it. src/conditions.h has its program.
#pragma once

#include "conditions.h"
#include "conditions/shared_copy.h"

namespace gpugraph {

struct Clause {
  ConditionStep kind;
  std::vector<Clause> parts;  // of AND and OR

  // Of a test:
  int column = 0;
  int words = 1;
  bool accepts_null = false;
  std::vector<ValueRange> ranges = {};
};

// The parts of an EdgeTest, on the host.
struct CompiledTest {
  std::vector<EdgeTest::Step> steps;
  std::vector<ValueRange> lists;
  int32_t first = EdgeTest::passes;
};

// For edges with these attributes, which are laid out as a shared copy's are.
CompiledTest compile_test(const Clause &condition, const AttributeViews &attributes);

// The rows of a shared copy that pass a condition. Dispatch turns it into an input for each call.
struct Filter : Object {
  SharedCopy copy;  // shares the arrays and the forms of the copy that its maker has pinned
  Program program;
  Clause condition;

  // Throws an internal error if the program is malformed, or does not fit the copy.
  Filter(const SharedCopy &copy, Program program);

  int64_t bytes() const override { return 0; }

  // For the edges of `copy`. Waits for the device.
  EdgeTest edge_test() const;
};

}  // namespace gpugraph
