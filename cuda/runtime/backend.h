// Memory, copies, launches and waits: the part of the runtime that each engine implements for
// itself. Work is queued in order on the calling thread's stream.
#pragma once

#include "api.h"

#ifdef __CUDACC__
#include <cuda_runtime.h>

#define CUDA_CHECK(call) ::gpugraph::backend::check((call), __FILE__, __LINE__)
#endif

namespace gpugraph::backend {

DeviceInfo open(int ordinal, int threads);
bool is_lost();
void inject_fault();

void attach();
void detach();
void begin_request();
// For a request that nobody waits for. Nothing may have been queued yet.
void lower_priority();
// Waits for the queued work.
void synchronize();

// Returns null when the device is full.
void *allocate(size_t bytes);
void deallocate(void *memory, size_t bytes) noexcept;
void trim() noexcept;

void pin(void *buffer, size_t bytes);
void unpin(void *buffer) noexcept;
// The address at which kernels reach the thread's pinned buffer.
char *address_on_device(char *buffer);

// Host memory of this thread's own, which kernels reach at the same address. It is aligned for any
// type, and nothing in the runtime uses it.
constexpr size_t mailbox_bytes = 64 << 10;
char *mailbox();

// Between any two of host and device memory.
void copy(void *to, const void *from, size_t bytes);
// From device to host memory, and waits.
void read(void *to, const void *from, size_t bytes);
void set_bytes(void *to, int byte, size_t bytes);

struct Transfer {
  void *to;
  const void *from;
  size_t bytes;
};
constexpr size_t max_transfers = size_t{3} * MAX_COLUMNS;
// From device memory into a pinned buffer.
void copy_out(const Transfer *transfers, size_t count);

// Only the runtime and the primitives use the rest, with which they start work on the device.
#ifdef __CUDACC__

void check(cudaError_t status, const char *file, int line);

// Ask again for each launch: a request that runs long moves to a stream of lower priority.
cudaStream_t stream();

// The most shared memory that a block can have.
int shared_memory_bytes();

// A word of host memory in which the thread's next kernel answers, as the last thing that it does.
// Watching the word is quicker than waiting for the stream, and needs no turn at the driver.
constexpr int32_t no_answer = INT32_MIN;
int32_t *place_for_answer();
int32_t await_answer();

#else

using RangeFunction = void (*)(const void *context, int64_t first, int64_t last);

// All requests share one pool of threads.
int thread_count();
// Not a template, which keeps TBB's headers out of the operators and their builds short.
void run_on_threads(int64_t count, int64_t grain, RangeFunction function, const void *context);

#endif

}  // namespace gpugraph::backend
