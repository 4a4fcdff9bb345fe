// Running a function for each index. The function is a `[=] DEVICE(int64_t i)` lambda.
//
// The calls run side by side in no order, and may neither allocate nor throw. On a GPU they are
// only queued: later work of the same request sees their writes, and the host does after a read.
#pragma once

#include "runtime/array.h"
#include "runtime/session.h"

namespace gpugraph {

// How many cheap items a CPU thread takes at a time.
constexpr int64_t default_grain = 4096;

#ifdef __CUDACC__

namespace detail {

constexpr int block_threads = 256;
// A kernel cannot be aborted, so no launch covers more than this.
constexpr int64_t launch_items = int64_t{1} << 28;

template <class Function>
__global__ void __launch_bounds__(block_threads)
    for_each_kernel(int64_t first, int64_t last, Function function) {
  int64_t i = first + int64_t{blockIdx.x} * block_threads + threadIdx.x;
  if (i < last) function(i);
}

}  // namespace detail

template <class Function>
void for_each(int64_t count, const Function &function, int64_t /*grain*/ = default_grain) {
  for (int64_t first = 0; first < count; first += detail::launch_items) {
    if (first > 0) backend::synchronize();
    check_cancelled();
    int64_t items = lesser(count - first, detail::launch_items);
    detail::for_each_kernel<<<divide_up(items, detail::block_threads), detail::block_threads, 0,
                              backend::stream()>>>(first, first + items, function);
    CUDA_CHECK(cudaGetLastError());
  }
}

#else

// Calls body(first, last) on ranges of at most `grain` items that together cover [0, count).
// The body may neither allocate nor throw.
template <class Body>
void for_each_range(int64_t count, int64_t grain, const Body &body) {
  if (count <= 0) return;
  if (count <= grain) {
    body(int64_t{0}, count);
  } else {
    const Session &owner = session();
    auto until_abandoned = [&](int64_t first, int64_t last) {
      for (; first < last && !owner.abandoned(); first += grain)
        body(first, last - first < grain ? last : first + grain);
    };
    backend::run_on_threads(
        count, grain,
        [](const void *context, int64_t first, int64_t last) {
          (*static_cast<const decltype(until_abandoned) *>(context))(first, last);
        },
        &until_abandoned);
  }
  check_cancelled();
}

// Lower `grain` where each item is much work.
template <class Function>
void for_each(int64_t count, const Function &function, int64_t grain = default_grain) {
  for_each_range(count, grain, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; i++) function(i);
  });
}

#endif

// As for_each, for a function that only states invariants. Only a checked build runs it.
template <class Function>
void verify_each([[maybe_unused]] int64_t count, [[maybe_unused]] const Function &function) {
  if constexpr (is_checked) for_each(count, function);
}

template <class T, class Function>
Array<T> tabulate(int64_t count, Function function, int64_t grain = default_grain) {
  Array<T> items(count);
  for_each(
      count, [=] DEVICE(int64_t i) { items[i] = function(i); }, grain);
  return items;
}

template <class T>
Array<T> filled(int64_t count, T value) {
  return tabulate<T>(count, [=] DEVICE(int64_t) { return value; });
}

template <class T>
Array<T> sequence(int64_t count) {
  return tabulate<T>(count, [=] DEVICE(int64_t i) { return static_cast<T>(i); });
}

// items[positions[i]]. No items, as for an optional array that is absent, give none.
template <class T, class Position>
Array<T> gather(const Array<T> &items, const Array<Position> &positions) {
  if (items.empty()) return {};
  return tabulate<T>(positions.size(), [=] DEVICE(int64_t i) { return items[positions[i]]; });
}

// The lowest index for which the predicate holds, or -1. Waits for the device.
template <class Predicate>
int64_t find_first(int64_t count, Predicate predicate) {
  if (count == 0) return -1;
  Array<uint64_t> found = all_ones<uint64_t>(1);
  for_each(count, [=] DEVICE(int64_t i) {
    if (predicate(i)) lower_to(found[0], static_cast<uint64_t>(i));
  });
  return static_cast<int64_t>(found.read(0));
}

}  // namespace gpugraph
