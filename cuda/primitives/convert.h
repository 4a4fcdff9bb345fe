// Changing the type of an array of floating-point numbers.
#pragma once

#include "primitives/for_each.h"
#include "primitives/half.h"

namespace gpugraph {

template <class T>
struct Converted {
  Array<T> items;
  int64_t first_misfit;  // the first finite item that is too large for T, or -1
};

// Waits for the device.
template <class To, class From>
Converted<To> convert(const Array<From> &from) {
  Array<To> to(from.size());
  int64_t first_misfit = find_first(from.size(), [=] DEVICE(int64_t i) {
    From exact = from[i];
    To rounded = round_to<To>(exact);
    to[i] = rounded;
    return is_finite(exact) && !is_finite(widen(rounded));
  });
  return {to, first_misfit};
}

}  // namespace gpugraph
