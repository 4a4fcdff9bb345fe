// What lets one source compile for both engines: qualifiers, assertions, atomics and bit tricks.
#pragma once

#include <cassert>
#include <cmath>
#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define DEVICE __device__
#define HOST_DEVICE __host__ __device__
#else
#define DEVICE
#define HOST_DEVICE
#endif

// INVARIANT(condition) states what is true unless gpugraph has a fault, in host or device code. A
// checked build (make CHECKED=yes) prints a false condition and ends the engine. Any other build
// does not evaluate the condition. Bad input is not a fault: throw an Error for that.
#ifdef GPUGRAPH_CHECKED
#define INVARIANT(condition) assert(condition)
#else
#define INVARIANT(condition) static_cast<void>(sizeof(condition))
#endif

namespace gpugraph {

#ifdef GPUGRAPH_CHECKED
constexpr bool is_checked = true;
#else
constexpr bool is_checked = false;
#endif

using Key = int64_t;     // a user's id
using Node = int32_t;    // a dense position
using Offset = int64_t;  // an edge's position

constexpr Node no_node = -1;
constexpr int64_t max_nodes = INT32_MAX;

#ifdef __CUDACC__
constexpr bool on_gpu = true;
#else
constexpr bool on_gpu = false;
#endif

template <class T>
HOST_DEVICE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
HOST_DEVICE constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

HOST_DEVICE constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

// The bits that hold any number below `count`.
inline int bits_for(int64_t count) {
  return count <= 1 ? 0 : 64 - __builtin_clzll(static_cast<uint64_t>(count - 1));
}

template <class To, class From>
HOST_DEVICE To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// A bijection in which each input bit affects each output bit (Stafford's variant 13).
HOST_DEVICE constexpr uint64_t mix(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ULL;
  x = (x ^ (x >> 27)) * 0x94d049bb133111ebULL;
  return x ^ (x >> 31);
}

// The atomics are relaxed, and return the old value.
#ifdef __CUDACC__

// CUDA overloads its atomics on long long, which int64_t is not.
template <class T>
struct AtomicType {
  using Ordered = T;
  using Bits = T;
};
template <>
struct AtomicType<int64_t> {
  using Ordered = long long;
  using Bits = unsigned long long;
};
template <>
struct AtomicType<uint64_t> {
  using Ordered = unsigned long long;
  using Bits = unsigned long long;
};

template <class T>
DEVICE T atomic_load(const T &place) {
  return *static_cast<const volatile T *>(&place);
}
// May miss recent stores: for a first look that an atomic then confirms.
template <class T>
DEVICE T cached_load(const T &place) {
  return place;
}
template <class T>
DEVICE void atomic_store(T &place, T value) {
  *static_cast<volatile T *>(&place) = value;
}
template <class T>
DEVICE T atomic_add(T &place, T value) {
  return atomicAdd(reinterpret_cast<typename AtomicType<T>::Bits *>(&place), value);
}
template <class T>
DEVICE T atomic_or(T &place, T value) {
  return atomicOr(reinterpret_cast<typename AtomicType<T>::Bits *>(&place), value);
}
template <class T>
DEVICE T atomic_compare_swap(T &place, T expected, T value) {
  return atomicCAS(reinterpret_cast<typename AtomicType<T>::Bits *>(&place), expected, value);
}
template <class T>
DEVICE T atomic_min(T &place, T value) {
  return atomicMin(reinterpret_cast<typename AtomicType<T>::Ordered *>(&place), value);
}

DEVICE inline int count_ones(uint32_t word) { return __popc(word); }
DEVICE inline int leading_zeros(uint64_t word) { return __clzll(word); }
DEVICE inline uint64_t multiply_high(uint64_t a, uint64_t b) { return __umul64hi(a, b); }

#else

template <class T>
T atomic_load(const T &place) {
  T value;
  __atomic_load(&place, &value, __ATOMIC_RELAXED);
  return value;
}
template <class T>
T cached_load(const T &place) {
  return atomic_load(place);
}
template <class T>
void atomic_store(T &place, T value) {
  __atomic_store(&place, &value, __ATOMIC_RELAXED);
}
template <class T>
T atomic_add(T &place, T value) {
  return __atomic_fetch_add(&place, value, __ATOMIC_RELAXED);
}
template <class T>
T atomic_or(T &place, T value) {
  return __atomic_fetch_or(&place, value, __ATOMIC_RELAXED);
}
template <class T>
T atomic_compare_swap(T &place, T expected, T value) {
  __atomic_compare_exchange(&place, &expected, &value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
}
template <class T>
T atomic_min(T &place, T value) {
  T seen = atomic_load(place);
  while (value < seen && !__atomic_compare_exchange(&place, &seen, &value, true, __ATOMIC_RELAXED,
                                                    __ATOMIC_RELAXED)) {
  }
  return seen;
}

inline int count_ones(uint32_t word) { return __builtin_popcount(word); }
inline int leading_zeros(uint64_t word) { return word == 0 ? 64 : __builtin_clzll(word); }
inline uint64_t multiply_high(uint64_t a, uint64_t b) {
  return static_cast<uint64_t>((static_cast<unsigned __int128>(a) * b) >> 64);
}

#endif

// Skips the atomic where it cannot matter, so that many threads may aim at one place.
template <class T>
DEVICE void lower_to(T &place, T value) {
  if (value < cached_load(place)) atomic_min(place, value);
}

}  // namespace gpugraph
