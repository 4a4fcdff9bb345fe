// Answering a pattern as a join, which lists only the variables that its result needs.
#pragma once

#include "dispatch/operator.h"
#include "operators/patterns/program.h"

namespace gpugraph::patterns {

// The operator's result, or null if the pattern is no join (see join_shape.h), or if steps would
// list its rows sooner. The program has no steps yet, and can still be given them after a null.
// Waits for the device.
Result try_join(Program &program);

}  // namespace gpugraph::patterns
