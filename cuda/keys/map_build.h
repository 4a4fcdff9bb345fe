// Building a map from rows.
#pragma once

#include "keys/input.h"

namespace gpugraph {

// If `numbers` is an absent column, the distinct keys are numbered in ascending order. Otherwise a
// row with a NULL is skipped, and a key or a number that repeats throws 23505.
std::unique_ptr<Map> build_map(const Nullable<Key> &keys, const Column &numbers);

}  // namespace gpugraph
