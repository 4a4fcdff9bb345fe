// A map relation as it stays on the device.
#pragma once

#include "keys/input.h"

namespace gpugraph {

// Keys are held in the order of their `idx`.
struct Map : Input {
  Array<int64_t> stored_numbers;  // ascending; empty if the numbers are 0, 1, 2 and so on
  Array<int64_t> counts;          // empty if each key occurs once

  std::unique_ptr<Input> clone() const override { return std::make_unique<Map>(*this); }

 protected:
  int64_t content_bytes() const override { return footprint(stored_numbers, counts); }
};

}  // namespace gpugraph
