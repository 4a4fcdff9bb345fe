// Neighbourhood sampling over any number of node and edge types, with or without time.
#pragma once

#include "operators/training/sample_parts.h"

namespace gpugraph {

// Waits for the device once or twice a hop, however many types there are.
TypedSample sample_typed(const SampleRules &rules);

}  // namespace gpugraph
