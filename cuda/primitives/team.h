// A team does a whole small job in one launch: it is one block on a GPU, and one thread on a CPU.
//
// A job is a function that every member runs alike, with the same local variables. Only inside a
// loop, such as for_each, do the members work on different items. A loop ends once all members have
// finished it, so what follows sees its writes. The job works in a fixed amount of scratch memory,
// which is the block's shared memory, so it allocates nothing.
//
// A team that runs out of memory or of steps gives up. From then on its loops do nothing and its
// counts are 0, so a job needs no check after each step. But the scratch memory then holds nothing
// of use, so ask gave_up() before reading it outside a loop.
#pragma once

#include <algorithm>
#include <vector>

#include "primitives/search.h"
#include "runtime/session.h"

#ifdef __CUDACC__
#include <cub/block/block_scan.cuh>
#endif

namespace gpugraph {

struct Budget {
  int32_t bytes;
  int32_t steps;  // a loop takes one for each item, and never fewer than Team::least_steps
};

class Team {
 public:
  static constexpr int members = on_gpu ? 512 : 1;
  static constexpr int least_steps = on_gpu ? members / 2 : 16;

  // `counter` is a zero that all members share.
  DEVICE Team(char *memory, Budget budget, uint32_t *counter)
      : memory_(memory),
        free_{0, budget.bytes / 16 * 16},
        steps_(budget.steps),
        counter_(counter) {}

  DEVICE bool gave_up() const { return steps_ < 0; }
  DEVICE void give_up() { steps_ = -1; }

  // The first memory that is taken lies here.
  DEVICE const char *memory() const { return memory_; }

  // What is taken stays until rewind(). What is borrowed also goes with give_back(), so a step can
  // free its temporary arrays while it keeps its results.
  struct Mark {
    int32_t bottom;
    int32_t top;
  };
  DEVICE Mark mark() const { return free_; }
  DEVICE void rewind(Mark mark) { free_ = mark; }
  DEVICE void give_back(Mark mark) { free_.top = mark.top; }

  template <class T>
  DEVICE T *take(int64_t count) {
    const int32_t bytes = affordable<T>(count);
    free_.bottom += bytes;
    return reinterpret_cast<T *>(memory_ + free_.bottom - bytes);
  }
  template <class T>
  DEVICE T *borrow(int64_t count) {
    free_.top -= affordable<T>(count);
    return reinterpret_cast<T *>(memory_ + free_.top);
  }

  template <class Function>
  DEVICE void for_each(int count, const Function &function) {
    if (!pay(count)) return;
    for (int i = rank(); i < count; i += members) function(i);
    meet();
  }

  // Inside a loop: adds to the team's count, and returns the count before. So items can claim
  // places in a list, in no particular order.
  DEVICE int count(uint32_t amount = 1) const {
#ifdef __CUDACC__
    return static_cast<int>(atomic_add(*counter_, amount) - counted_);
#else
    return static_cast<int>((*counter_ += amount) - amount - counted_);
#endif
  }
  // After a loop: the count, which starts again from 0.
  DEVICE int end_count() {
    const uint32_t before = counted_;
    counted_ = atomic_load(*counter_);
    meet();
    return static_cast<int>(counted_ - before);
  }

  // Fills in `count` + 1 offsets, from 0 on, and returns the last. Sizes that no budget could pay
  // for are cut short, so that the sum cannot overflow.
  template <class SizeOf>
  DEVICE int offsets_from_sizes(int32_t *offsets, int count, const SizeOf &size_of) {
    constexpr int64_t largest_size = 1 << 21, largest_sum = 1 << 29;
    if (!pay(count)) return 0;
    int64_t total = 0;
    for (int first = 0; first <= count; first += members) {
      const int i = first + rank();
      const auto size = static_cast<int>(i < count ? lesser<int64_t>(size_of(i), largest_size) : 0);
      const Sums sums = sums_among_members(size);
      if (i <= count) offsets[i] = static_cast<int32_t>(total + sums.before);
      total = lesser(total + sums.all, largest_sum);
      meet();
    }
    return static_cast<int>(total);
  }

  // Calls function(segment, k) for item k of each segment. Work is split by item.
  template <class Function>
  DEVICE void for_each_in_segments(const int32_t *offsets, int segments, int total,
                                   const Function &function) {
#ifdef __CUDACC__
    for_each(total, [&](int i) {
      const auto segment = static_cast<int>(
          partition_point(0, segments, [&](int64_t each) { return offsets[each + 1] <= i; }));
      function(segment, i - offsets[segment]);
    });
#else
    if (!pay(total)) return;
    for (int segment = 0; segment < segments; segment++)
      for (int k = 0; k < offsets[segment + 1] - offsets[segment]; k++) function(segment, k);
#endif
  }

  // The sort is not stable. On a GPU it is Batcher's bitonic network, in the form whose every
  // comparison moves the lesser item to the front, which therefore serves any count.
  template <class T, class Less>
  DEVICE void sort(T *items, int count, const Less &less) {
    if (count < 2 || !pay(count)) return;
#ifdef __CUDACC__
    for (int run = 1; run < count; run *= 2) {
      for (int gap = run; gap > 0; gap /= 2) {
        for (int pair = rank(), low; (low = 2 * pair - (pair & (gap - 1))) < count;
             pair += members) {
          const int high = gap == run ? low ^ (2 * run - 1) : low + gap;
          if (high >= count) continue;
          const T first = items[low], second = items[high];
          if (!less(second, first)) continue;
          items[low] = second;
          items[high] = first;
        }
        meet();
      }
    }
#else
    std::sort(items, items + count, less);
#endif
  }

  template <class T>
  DEVICE void sort(T *items, int count) {
    sort(items, count, [](T a, T b) { return a < b; });
  }

 private:
  struct Sums {
    int before;
    int all;
  };

#ifdef __CUDACC__
  DEVICE static int rank() { return static_cast<int>(threadIdx.x); }
  DEVICE static void meet() { __syncthreads(); }
  DEVICE static Sums sums_among_members(int value) {
    using Scan = cub::BlockScan<int, members, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ Scan::TempStorage storage;
    Sums sums;
    Scan(storage).ExclusiveSum(value, sums.before, sums.all);
    return sums;
  }
#else
  static int rank() { return 0; }
  static void meet() {}
  static Sums sums_among_members(int value) { return {0, value}; }
#endif

  DEVICE bool pay(int items) {
    steps_ = gave_up() ? -1 : steps_ - greater(items, least_steps);
    return !gave_up();
  }

  // The bytes that this many items take, or 0 if they do not fit.
  template <class T>
  DEVICE int32_t affordable(int64_t count) {
    const int64_t bytes = divide_up(count * static_cast<int64_t>(sizeof(T)), 16) * 16;
    if (bytes > free_.top - free_.bottom) give_up();
    return gave_up() ? 0 : static_cast<int32_t>(bytes);
  }

  char *memory_;
  Mark free_;
  int32_t steps_;
  uint32_t *counter_;
  uint32_t counted_ = 0;
};

// run_team(job, budget) calls job(team), which returns a number from 0 on. It returns that number,
// or -1 if the team gave up. By then the host sees all that the job wrote to host memory. The
// budget may be cut to what the device has.
#ifdef __CUDACC__

namespace detail {

template <class Job>
__global__ void __launch_bounds__(Team::members)
    team_kernel(const __grid_constant__ Job job, Budget budget, int32_t *answer) {
  extern __shared__ __align__(16) char team_memory[];
  __shared__ uint32_t counter;
  if (threadIdx.x == 0) counter = 0;
  __syncthreads();
  Team team(team_memory, budget, &counter);
  const int32_t result = job(team);
  __threadfence_system();
  __syncthreads();
  if (threadIdx.x == 0) atomic_store(*answer, team.gave_up() ? -1 : result);
}

template <class Job>
int32_t allow_shared_memory() {
  // This leaves room for the kernel's own variables, and on large GPUs for a useful L1 cache.
  const int32_t bytes = lesser(backend::shared_memory_bytes() - 1024, 160 << 10);
  CUDA_CHECK(
      cudaFuncSetAttribute(team_kernel<Job>, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
  return bytes;
}

}  // namespace detail

template <class Job>
int32_t run_team(const Job &job, Budget budget) {
  static const int32_t most_bytes = detail::allow_shared_memory<Job>();
  budget.bytes = lesser(budget.bytes, most_bytes);
  detail::team_kernel<<<1, Team::members, budget.bytes, backend::stream()>>>(
      job, budget, backend::place_for_answer());
  CUDA_CHECK(cudaGetLastError());
  return backend::await_answer();
}

#else

namespace detail {

inline char *team_memory(size_t bytes) {
  thread_local std::vector<char> memory;
  if (memory.size() < bytes) memory = std::vector<char>(bytes);
  return memory.data();
}

}  // namespace detail

template <class Job>
int32_t run_team(const Job &job, Budget budget) {
  uint32_t counter = 0;
  Team team(detail::team_memory(budget.bytes), budget, &counter);
  const int32_t result = job(team);
  backend::synchronize();
  return team.gave_up() ? -1 : result;
}

#endif

}  // namespace gpugraph
