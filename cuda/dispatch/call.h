// Running one operator: its uuid or text keys become codes, it runs, and the key columns of its
// result are decoded.
#pragma once

#include "dispatch/operator.h"

namespace gpugraph {

Result run_call(const Operation &operation, Arguments arguments);

}  // namespace gpugraph
