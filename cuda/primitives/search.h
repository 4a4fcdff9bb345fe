// Binary search, for use inside kernels.
#pragma once

#include "runtime/array.h"

namespace gpugraph {

// The first index in [first, last) for which `before` is false, or `last`.
template <class Predicate>
DEVICE int64_t partition_point(int64_t first, int64_t last, const Predicate &before) {
  while (first < last) {
    int64_t middle = first + (last - first) / 2;
    if (before(middle)) {
      first = middle + 1;
    } else {
      last = middle;
    }
  }
  return first;
}

template <class T>
DEVICE int64_t lower_bound(const Array<T> &sorted, int64_t first, int64_t last, T value) {
  return partition_point(first, last, [&](int64_t i) { return sorted[i] < value; });
}

// Where the value is in sorted[first, last), or -1.
template <class T>
DEVICE int64_t find_sorted(const Array<T> &sorted, int64_t first, int64_t last, T value) {
  int64_t i = lower_bound(sorted, first, last, value);
  return i < last && sorted[i] == value ? i : -1;
}

}  // namespace gpugraph
