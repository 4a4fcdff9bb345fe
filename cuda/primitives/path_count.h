// A positive number with a float8's precision and a far wider range. The shortest paths across a
// grid of 600 by 600 nodes already outnumber the largest float8.
#pragma once

#include "runtime/platform.h"

namespace gpugraph {

// digits * 2^(scale * scale_bits). All zeros is 0.
struct alignas(16) PathCount {
  static constexpr int scale_bits = 256;
  static constexpr double scale_factor = 0x1p256;

  double digits;
  int32_t scale;

  // The same number with its digits in [1, scale_factor). One step of the scale must be enough.
  DEVICE PathCount normalized() const {
    if (digits >= scale_factor) return {digits / scale_factor, scale + 1};
    return digits < 1 ? PathCount{digits * scale_factor, scale - 1} : *this;
  }

  DEVICE double digits_at(int32_t other_scale) const {
    return scale == other_scale ? digits : ldexp(digits, (scale - other_scale) * scale_bits);
  }

  DEVICE PathCount operator+(const PathCount &other) const {
    if (digits == 0 || other.digits == 0) return digits == 0 ? other : *this;
    int32_t common = greater(scale, other.scale);
    return {digits_at(common) + other.digits_at(common), common};
  }

  DEVICE double times(const PathCount &other) const {
    return PathCount{digits * other.digits, scale + other.scale}.digits_at(0);
  }

  DEVICE PathCount share_of(double amount) const {
    return PathCount{amount / digits, -scale}.normalized();
  }

  // Many threads add to one count in two steps: all make room, and then all add. The order of the
  // additions can change the last bits, but only of a sum above 2^53.
  DEVICE void make_room_for(const PathCount &term) {
    for (int32_t seen = cached_load(scale); seen < term.scale;)
      seen = atomic_compare_swap(scale, seen, term.scale);
  }

  DEVICE void add_atomically(const PathCount &term) {
    const double addend = term.digits_at(scale);
#ifdef __CUDACC__
    atomicAdd(&digits, addend);
#else
    double seen = atomic_load(digits), sum;
    do {
      sum = seen + addend;
    } while (
        !__atomic_compare_exchange(&digits, &seen, &sum, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
#endif
  }
};

}  // namespace gpugraph
