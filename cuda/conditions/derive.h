// Deriving an input from the rows of a shared copy that pass a condition.
#pragma once

#include "conditions/condition.h"

namespace gpugraph {

// Exactly what build_<kind> would make of those rows, with the same errors. It shares no array with
// the copy. Waits for the device.
std::unique_ptr<Input> derive_input(const Filter &filter);

}  // namespace gpugraph
