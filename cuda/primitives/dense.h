// What the kernels over rows of features share: the view of those rows, packs of numbers that load
// in one instruction, and launches that stay short when each thread has much to read.
#pragma once

#include "primitives/for_each.h"

#ifdef __CUDACC__
#define UNROLL _Pragma("unroll")
#else
#define UNROLL _Pragma("GCC unroll 16")
#endif

namespace gpugraph {

// A row of numbers for some or all of a graph's nodes.
template <class T>
struct DenseRows {
  Array<T> values;  // from the start of an allocation, so that packs are aligned
  int64_t width;
  Array<Node> rows;  // each node's row, or no_node; empty if node i has row i

  DEVICE Node row_of(Node node) const { return rows.empty() ? node : rows[node]; }
};

// The most that a GPU thread loads with one instruction.
constexpr int pack_bytes = 16;

template <class T, int size>
struct alignas(sizeof(T) * size < pack_bytes ? sizeof(T) * size : pack_bytes) Pack {
  T items[size];
};

// For data that is read once, and should not push anything else out of the caches.
template <class T>
DEVICE T load_once(const T &place) {
#ifdef __CUDACC__
  return __ldcs(&place);
#else
  return place;
#endif
}

// As for_each, where each index reads up to `cost` numbers. Waits between bounded launches. On a
// GPU, whole warps stay together if `count` is a multiple of 32.
template <class Function>
void for_each_costly(int64_t count, int64_t cost, const Function &function) {
  constexpr int64_t launch_cost = int64_t{1} << 35;
  constexpr int64_t grain_cost = int64_t{1} << 16;
  int64_t step = divide_up(launch_cost, cost * 32) * 32;
  for (int64_t first = 0; first < count; first += step) {
    if (first > 0) backend::synchronize();
    for_each(
        lesser(step, count - first), [=] DEVICE(int64_t i) { function(first + i); },
        divide_up(grain_cost, cost));
  }
}

// Gathers the rows of a matrix, whatever its elements are.
// Row i at `to` becomes row rows[i] of `from`, or zeros for no_node. Both are aligned to the
// largest power of two, up to 16, that divides `row_bytes`, which is even.
void copy_rows(uint8_t *to, const Array<uint8_t> &from, const Array<Node> &rows, int64_t row_bytes);

}  // namespace gpugraph
