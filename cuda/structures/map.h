// A map relation as it stays on the device.
#pragma once

#include "structures/key_map.h"

namespace gpugraph {

// Keys are held in the order of their `idx`.
struct Map : Object {
  KeyMap keys;
  Array<int64_t> stored_numbers;  // ascending; empty if the numbers are 0, 1, 2 and so on
  Array<int64_t> counts;          // empty if each key occurs once
};

}  // namespace gpugraph
