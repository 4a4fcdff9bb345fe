// Writing a join's groups as the operator's result, whose layout is in src/patterns.h.
#pragma once

#include "dispatch/operator.h"
#include "operators/patterns/join_groups.h"

namespace gpugraph::patterns {

// Leaves out the groups that the pattern's ranking allows it to. Throws 54000 if the rest are too
// many.
Result write_join(const Program &program, const Tester &tester, const JoinOutline &outline,
                  const FoundGroups &groups, int first_element);

}  // namespace gpugraph::patterns
