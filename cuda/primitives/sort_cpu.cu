// A parallel radix sort, least significant digit first. Thrust's sort on TBB merges, and can
// neither skip the unused bits nor be cancelled.
#include <algorithm>

#include "primitives/sort.h"
#include "primitives/verify.h"

namespace gpugraph {
namespace {

// Several blocks for each thread, so that none waits long for the last. But each block has a count
// for every digit, which one thread adds up.
int64_t items_per_block(int64_t count, int64_t digits) {
  return std::clamp<int64_t>(count / (int64_t{4} * backend::thread_count()), 16 * digits, 1 << 17);
}

// `values` may be empty.
template <class Value>
void radix_sort(Array<uint64_t> &numbers, Array<Value> &values, int bits) {
  int64_t count = numbers.size();
  INVARIANT(values.empty() || values.size() == count);
  if (count < 2 || bits == 0) return;
  int64_t passes = divide_up(bits, count < 4096 ? 8 : 11);
  int digit_bits = static_cast<int>(divide_up(bits, passes));
  int64_t digits = int64_t{1} << digit_bits;
  const int64_t block_items = items_per_block(count, greater<int64_t>(digits, 1024));
  int64_t blocks = divide_up(count, block_items);

  Array<uint64_t> spare_numbers(count);
  Array<Value> spare_values(values.size());
  Array<int64_t> cursors(blocks * digits);

  for (int shift = 0; shift < bits; shift += digit_bits) {
    uint64_t mask = (uint64_t{1} << lesser(digit_bits, bits - shift)) - 1;
    const uint64_t *from = numbers.data();
    auto for_each_item = [&](auto function) {
      auto visit = [&](int64_t block) {
        int64_t *own = cursors.data() + block * digits;
        const uint64_t own_mask = mask;
        for (int64_t i = block * block_items, last = lesser(count, i + block_items); i < last; i++)
          function(i, own[from[i] >> shift & own_mask]++);
      };
      for_each(blocks, visit, 1);
    };

    cursors.set_bytes(0);
    for_each_item([](int64_t, int64_t) {});

    int64_t placed = 0;
    bool all_equal = false;
    for (int64_t digit = 0; digit < digits; digit++) {
      int64_t start = placed;
      for (int64_t block = 0; block < blocks; block++)
        placed += std::exchange(cursors[block * digits + digit], placed);
      all_equal |= placed - start == count;
    }
    if (all_equal) continue;

    for_each_item([from, to = spare_numbers.data(), from_values = values.data(),
                   to_values = spare_values.data()](int64_t i, int64_t place) {
      to[place] = from[i];
      if (from_values != nullptr) to_values[place] = from_values[i];
    });
    std::swap(numbers, spare_numbers);
    std::swap(values, spare_values);
  }
  verify_sorted(numbers, bits);
}

}  // namespace

void sort_numbers(Array<uint64_t> &numbers, int bits) {
  Array<uint32_t> none;
  radix_sort(numbers, none, bits);
}

void sort_pairs(Array<uint64_t> &numbers, Array<uint32_t> &values, int bits) {
  radix_sort(numbers, values, bits);
}

void sort_pairs(Array<uint64_t> &numbers, Array<uint64_t> &values, int bits) {
  radix_sort(numbers, values, bits);
}

}  // namespace gpugraph
