// The floating-point types in which features can be stored, and conversions among them. Arithmetic
// on a 16-bit number is done after widen().
#pragma once

#include <type_traits>

#include "primitives/for_each.h"

#ifdef __CUDACC__
#include <cuda_fp16.h>
#endif

namespace gpugraph {

struct Float16 {
  uint16_t bits;
};

struct BFloat16 {
  uint16_t bits;
};

// The type in which sums of T are taken.
template <class T>
using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <class T>
constexpr const char *type_name() {
  if (std::is_same_v<T, Float16>) return "float16";
  if (std::is_same_v<T, BFloat16>) return "bfloat16";
  return std::is_same_v<T, float> ? "float32" : "float64";
}

DEVICE inline double widen(double x) { return x; }
DEVICE inline float widen(float x) { return x; }
DEVICE inline float widen(BFloat16 x) { return bit_cast<float>(uint32_t{x.bits} << 16); }

DEVICE inline float widen(Float16 x) {
#ifdef __CUDACC__
  return __half2float(__ushort_as_half(x.bits));
#else
  uint32_t rest = x.bits & 0x7fffU;
  float size = rest < 0x400    ? static_cast<float>(rest) * 0x1p-24F
               : rest < 0x7c00 ? bit_cast<float>((rest << 13) + (112U << 23))
                               : bit_cast<float>(rest << 13 | 0x7f800000U);
  return bit_cast<float>(bit_cast<uint32_t>(size) | (x.bits & 0x8000U) << 16);
#endif
}

// Shifts right, rounding to nearest and ties to even.
DEVICE inline uint32_t round_off(uint32_t word, int bits) {
  return (word + (1U << (bits - 1)) - 1 + (word >> bits & 1)) >> bits;
}

DEVICE inline BFloat16 to_bfloat16(float x) {
  return {static_cast<uint16_t>(x != x ? 0x7fc0 : round_off(bit_cast<uint32_t>(x), 16))};
}

DEVICE inline Float16 to_float16(float x) {
  if (x != x) return {0x7e00};
  float size = fabsf(x);
  uint32_t rest = size < 0x1p-14F
                      ? static_cast<uint32_t>(rintf(size * 0x1p24F))
                      : lesser(round_off(bit_cast<uint32_t>(size) - (112U << 23), 13), 0x7c00U);
  return {static_cast<uint16_t>((bit_cast<uint32_t>(x) >> 16 & 0x8000) | rest)};
}

// Rounds to nearest, to 16 bits by way of float. A number that is too large becomes infinite.
template <class To, class From>
DEVICE To round_to(From x) {
  if constexpr (std::is_same_v<To, Float16>) {
    return to_float16(static_cast<float>(x));
  } else if constexpr (std::is_same_v<To, BFloat16>) {
    return to_bfloat16(static_cast<float>(x));
  } else {
    return static_cast<To>(x);
  }
}

template <class T>
DEVICE bool is_finite(T x) {
  return std::isfinite(x);
}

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
