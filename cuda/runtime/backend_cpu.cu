// The CPU engine's side of backend.h: malloc for memory, and TBB for threads. Work is done by the
// time a call returns, so there are no streams and nothing to wait for.
#include <malloc.h>
#include <sys/mman.h>
#include <tbb/global_control.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "runtime/backend.h"
#include "runtime/error.h"
#include "runtime/machine.h"

namespace gpugraph::backend {
namespace {

constexpr size_t huge_page = size_t{2} << 20;

std::atomic<bool> lost;
int threads_in_use;

// One thread gets only a fraction of the memory's bandwidth.
template <class Body>
void for_each_piece(size_t bytes, const Body &body) {
  constexpr size_t piece = size_t{1} << 20;
  if (bytes > 4 * piece) {
    tbb::parallel_for(size_t{0}, bytes, piece,
                      [&](size_t first) { body(first, std::min(piece, bytes - first)); });
  } else if (bytes > 0) {
    body(0, bytes);
  }
}

}  // namespace

DeviceInfo open(int /*ordinal*/, int threads) {
  // Fresh pages cost more than most operators' work on them, so keep freed memory until trim().
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
  // Otherwise each connection's thread gets an arena of its own, whose free memory no other thread
  // can reuse and malloc_trim does not fully return.
  mallopt(M_ARENA_MAX, 1);

  double cores = tbb::this_task_arena::max_concurrency();
  threads_in_use = static_cast<int>(std::min(cores, std::ceil(cores_allowed())));
  if (threads > 0) threads_in_use = std::min(threads_in_use, threads);
  static const tbb::global_control pool_size(tbb::global_control::max_allowed_parallelism,
                                             threads_in_use);

  DeviceInfo info{};
  snprintf(info.name, sizeof info.name, "%d CPU thread%s", threads_in_use,
           threads_in_use == 1 ? "" : "s");
  info.default_memory_limit = default_memory_limit(0);
  return info;
}

int thread_count() { return threads_in_use; }

void run_on_threads(int64_t count, int64_t grain, RangeFunction function, const void *context) {
  tbb::parallel_for(tbb::blocked_range<int64_t>(0, count, grain),
                    [=](const tbb::blocked_range<int64_t> &range) {
                      function(context, range.begin(), range.end());
                    });
}

bool is_lost() { return lost; }
void inject_fault() { lost = true; }

void attach() {}
void detach() {}
void begin_request() {}
void lower_priority() {}

void synchronize() {
  if (lost) throw Error(sqlstate::engine_failure, "the device failed");
}

void *allocate(size_t bytes) {
  auto *memory = static_cast<char *>(malloc(bytes));
  if (memory != nullptr && bytes >= 2 * huge_page) {
    size_t lead = -reinterpret_cast<uintptr_t>(memory) % huge_page;
    madvise(memory + lead, (bytes - lead) / huge_page * huge_page, MADV_HUGEPAGE);
  }
  return memory;
}

void deallocate(void *memory, size_t /*bytes*/) noexcept { free(memory); }
void trim() noexcept { malloc_trim(0); }

void pin(void * /*buffer*/, size_t /*bytes*/) {}
void unpin(void * /*buffer*/) noexcept {}
char *address_on_device(char *buffer) { return buffer; }

char *mailbox() {
  thread_local std::vector<char> memory(mailbox_bytes);
  return memory.data();
}

void copy(void *to, const void *from, size_t bytes) {
  for_each_piece(bytes, [=](size_t first, size_t count) {
    memcpy(static_cast<char *>(to) + first, static_cast<const char *>(from) + first, count);
  });
}

void read(void *to, const void *from, size_t bytes) { copy(to, from, bytes); }

void set_bytes(void *to, int byte, size_t bytes) {
  for_each_piece(bytes, [=](size_t first, size_t count) {
    memset(static_cast<char *>(to) + first, byte, count);
  });
}

void copy_out(const Transfer *transfers, size_t count) {
  for (size_t i = 0; i < count; i++) copy(transfers[i].to, transfers[i].from, transfers[i].bytes);
}

}  // namespace gpugraph::backend
