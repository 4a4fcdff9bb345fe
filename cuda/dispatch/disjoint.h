// The warning for two inputs that have no key in common. The result is then all zeros or empty,
// which usually means that one of them holds the wrong ids, such as `idx` in place of keys.
#pragma once

#include "dispatch/operator.h"

namespace gpugraph {

// The two are the names of arguments. An empty input gives no warning. Waits for the device.
void warn_if_disjoint(const Arguments &arguments, const char *first, const char *second);

}  // namespace gpugraph
