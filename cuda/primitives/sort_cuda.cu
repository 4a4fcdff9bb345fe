// The CUDA engine's radix sorts, on CUB. See sort.h.
#include <cub/device/device_radix_sort.cuh>

#include "primitives/cub.h"
#include "primitives/sort.h"
#include "primitives/verify.h"

namespace gpugraph {
namespace {

// An array and its spare. CUB sorts back and forth between them, and says where it stopped.
template <class T>
struct Alternating {
  Array<T> &items;
  Array<T> spare;
  cub::DoubleBuffer<T> buffers;

  explicit Alternating(Array<T> &items)
      : items(items), spare(items.size()), buffers(items.data(), spare.data()) {}

  void keep_result() {
    if (buffers.Current() == spare.data()) items = spare;
  }
};

template <class Value>
void sort_with_values(Array<uint64_t> &numbers, Array<Value> &values, int bits) {
  if (numbers.size() < 2 || bits == 0) return;
  Alternating<uint64_t> both_numbers(numbers);
  Alternating<Value> both_values(values);
  run_cub([&](void *scratch, size_t &bytes) {
    return cub::DeviceRadixSort::SortPairs(scratch, bytes, both_numbers.buffers,
                                           both_values.buffers, numbers.size(), 0, bits,
                                           backend::stream());
  });
  both_numbers.keep_result();
  both_values.keep_result();
  verify_sorted(numbers, bits);
}

}  // namespace

void sort_numbers(Array<uint64_t> &numbers, int bits) {
  if (numbers.size() < 2 || bits == 0) return;
  Alternating<uint64_t> both(numbers);
  run_cub([&](void *scratch, size_t &bytes) {
    return cub::DeviceRadixSort::SortKeys(scratch, bytes, both.buffers, numbers.size(), 0, bits,
                                          backend::stream());
  });
  both.keep_result();
  verify_sorted(numbers, bits);
}

void sort_pairs(Array<uint64_t> &numbers, Array<uint32_t> &values, int bits) {
  sort_with_values(numbers, values, bits);
}

void sort_pairs(Array<uint64_t> &numbers, Array<uint64_t> &values, int bits) {
  sort_with_values(numbers, values, bits);
}

}  // namespace gpugraph
