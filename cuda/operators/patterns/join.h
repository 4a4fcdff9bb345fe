// Answering a pattern that aggregates as a join, which lists only the variables that its groups
// need.
#pragma once

#include "dispatch/operator.h"
#include "operators/patterns/program.h"

namespace gpugraph::patterns {

// The operator's result, or null if the pattern is no join (see join_shape.h). The program has no
// steps yet, and can still be given them after a null. Waits for the device.
Result try_join(Program &program);

}  // namespace gpugraph::patterns
