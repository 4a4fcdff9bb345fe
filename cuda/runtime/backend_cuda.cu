// The CUDA engine's side of backend.h.
//
// Each thread queues its work on streams of its own, and allocates in stream order from one pool,
// which keeps freed memory until trim(), as the threads keep their small blocks. A request starts
// on a stream of high priority and moves to one of low priority once it has run long. It moves only
// just after a wait, so its work stays in order.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cub/util_device.cuh>
#include <list>
#include <mutex>
#include <vector>

#include "runtime/backend.h"
#include "runtime/error.h"
#include "runtime/kept_blocks.h"
#include "runtime/machine.h"
#include "runtime/platform.h"
#include "spinning.h"

namespace gpugraph::backend {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t scratch_bytes = 16384;
constexpr auto short_request = std::chrono::milliseconds(20);
// A later answer may never come, since its kernel may have failed. Only the stream can tell that.
constexpr int64_t prompt_answer_microseconds = 150;
// A yield that takes longer has met a process that keeps its core, and not other small calls.
constexpr int64_t time_slice_microseconds = 1000;
// Below this, one kernel that writes to the host is quicker than a copy for each column.
constexpr size_t small_transfer_bytes = 256 << 10;

struct PinnedMemory {
  char scratch[scratch_bytes];
  char mailbox[mailbox_bytes];
  int32_t answer;
};

// What a thread needs from the driver. Slow to make, so it is handed on to the next thread.
struct Streams {
  cudaStream_t high_priority;
  cudaStream_t low_priority;
  PinnedMemory *pinned;
  KeptBlocks *blocks;
};

int device_ordinal;
int shared_bytes;
cudaMemPool_t pool;
std::atomic<bool> lost;
std::mutex spare_streams_mutex;
std::vector<Streams> spare_streams;
std::list<KeptBlocks> all_kept_blocks;  // under that mutex too

thread_local Streams streams;
thread_local cudaStream_t current_stream;
thread_local Clock::time_point request_start;

struct Transfers {
  Transfer list[max_transfers];
};

__global__ void copy_out_kernel(const __grid_constant__ Transfers transfers) {
  const Transfer &transfer = transfers.list[blockIdx.y];
  auto *to = static_cast<char *>(transfer.to);
  auto *from = static_cast<const char *>(transfer.from);
  size_t first = (size_t{blockIdx.x} * blockDim.x + threadIdx.x) * 4;
  bool aligned = (reinterpret_cast<size_t>(to) | reinterpret_cast<size_t>(from)) % 4 == 0;
  if (aligned && first + 4 <= transfer.bytes) {
    *reinterpret_cast<uint32_t *>(to + first) = *reinterpret_cast<const uint32_t *>(from + first);
  } else {
    for (size_t i = first; i < lesser(first + 4, transfer.bytes); i++) to[i] = from[i];
  }
}

__global__ void trap_kernel() { __trap(); }

void check_start(cudaError_t status, int ordinal) {
  if (status == cudaSuccess) return;
  const char *hint = "Check the GPU with nvidia-smi, or set gpugraph.device to cpu.";
  if (status == cudaErrorInsufficientDriver || status == cudaErrorUnsupportedPtxVersion)
    hint = "Install an NVIDIA driver for this CUDA version, or set gpugraph.device to cpu.";
  if (status == cudaErrorInvalidDevice) hint = "Set gpugraph.cuda_device to a GPU that exists.";
  if (status == cudaErrorMemoryAllocation)
    hint = "Another program has filled the GPU. End it, or set gpugraph.cuda_device.";
  if (status == cudaErrorNoKernelImageForDevice) hint = "Build with CUDA_ARCH set for this GPU.";
  throw Error(sqlstate::engine_failure, "cannot use GPU %d: %s", ordinal,
              cudaGetErrorString(status))
      .with_hint(hint);
}

Streams make_streams() {
  Streams made{};
  // This comes first because it can fail on a sound GPU, and no stream is leaked then.
  CUDA_CHECK(cudaMallocHost(&made.pinned, sizeof(PinnedMemory)));
  made.blocks = &all_kept_blocks.emplace_back();
  int lowest, highest;
  CUDA_CHECK(cudaDeviceGetStreamPriorityRange(&lowest, &highest));
  CUDA_CHECK(cudaStreamCreateWithPriority(&made.high_priority, cudaStreamNonBlocking, highest));
  CUDA_CHECK(cudaStreamCreateWithPriority(&made.low_priority, cudaStreamNonBlocking, lowest));
  return made;
}

}  // namespace

void check(cudaError_t status, const char *file, int line) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  // A sticky error is one that every later call reports too.
  if (cudaStreamSynchronize(current_stream) != cudaSuccess) lost = true;
  if (status == cudaErrorMemoryAllocation)
    throw Error(sqlstate::out_of_memory, "the GPU has no free memory")
        .with_hint("Another program may be using the GPU. End it, or set gpugraph.cuda_device.");
  throw Error(sqlstate::engine_failure, "the GPU failed: %s (%s at %s:%d)",
              cudaGetErrorString(status), cudaGetErrorName(status), file, line)
      .with_hint("Run the statement again.");
}

cudaStream_t stream() { return current_stream; }

int shared_memory_bytes() { return shared_bytes; }

int32_t *place_for_answer() {
  streams.pinned->answer = no_answer;
  return &streams.pinned->answer;
}

int32_t await_answer() {
  const auto answer = [] { return __atomic_load_n(&streams.pinned->answer, __ATOMIC_ACQUIRE); };
  thread_local Spinner spinner;
  spin_begin(&spinner, prompt_answer_microseconds);
  for (const int64_t until = now_microseconds() + prompt_answer_microseconds;
       answer() == no_answer;) {
    if (now_microseconds() > until) synchronize();
    spin_once(&spinner, time_slice_microseconds);
  }
  return answer();
}

DeviceInfo open(int ordinal, int /*threads*/) {
  device_ordinal = ordinal;
  check_start(cudaSetDevice(ordinal), ordinal);
  // Many connections may wait at once, and must not keep the cores from PostgreSQL.
  check_start(cudaSetDeviceFlags(cudaDeviceScheduleYield), ordinal);
  // Shows that a kernel loads. CUB asks once and keeps even a failure, so that must happen here.
  int ptx_version;
  check_start(cub::PtxVersion(ptx_version), ordinal);
  cudaDeviceProp properties;
  check_start(cudaGetDeviceProperties(&properties, ordinal), ordinal);

  shared_bytes = static_cast<int>(properties.sharedMemPerBlockOptin);

  check_start(cudaDeviceGetDefaultMemPool(&pool, ordinal), ordinal);
  uint64_t keep_all = UINT64_MAX;
  check_start(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all), ordinal);
  // Otherwise a short request could be made to wait for a long one, to reuse its memory.
  int off = 0;
  check_start(cudaMemPoolSetAttribute(pool, cudaMemPoolReuseAllowInternalDependencies, &off),
              ordinal);

  DeviceInfo info{};
  // CUDA and nvidia-smi number the GPUs differently, but agree on this address.
  snprintf(info.name, sizeof info.name, "%.60s at PCI %08X:%02X:%02X.0", properties.name,
           properties.pciDomainID, properties.pciBusID, properties.pciDeviceID);
  // An integrated GPU reports all of the host's memory as its own.
  info.default_memory_limit = default_memory_limit(
      properties.integrated != 0 ? 0 : static_cast<int64_t>(properties.totalGlobalMem));
  return info;
}

bool is_lost() { return lost; }

void inject_fault() { trap_kernel<<<1, 1, 0, current_stream>>>(); }

void attach() {
  CUDA_CHECK(cudaSetDevice(device_ordinal));
  std::lock_guard<std::mutex> guard(spare_streams_mutex);
  if (spare_streams.empty()) spare_streams.push_back(make_streams());
  streams = spare_streams.back();
  spare_streams.pop_back();
  current_stream = streams.high_priority;
}

void detach() {
  std::lock_guard<std::mutex> guard(spare_streams_mutex);
  spare_streams.push_back(streams);
}

void begin_request() {
  current_stream = streams.high_priority;
  request_start = Clock::now();
}

void lower_priority() { current_stream = streams.low_priority; }

void synchronize() {
  CUDA_CHECK(cudaStreamSynchronize(current_stream));
  if (Clock::now() - request_start > short_request) current_stream = streams.low_priority;
}

void *allocate(size_t bytes) {
  const size_t size = KeptBlocks::block_size(bytes);
  void *memory = streams.blocks->take(size);
  if (memory != nullptr) return memory;
  cudaError_t status = cudaMallocAsync(&memory, size, current_stream);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    return nullptr;
  }
  CUDA_CHECK(status);
  return memory;
}

void deallocate(void *memory, size_t bytes) noexcept {
  // A thread that could not attach has no blocks of its own.
  if (streams.blocks == nullptr) return static_cast<void>(cudaFreeAsync(memory, current_stream));
  for (void *block : streams.blocks->keep(memory, KeptBlocks::block_size(bytes)))
    cudaFreeAsync(block, current_stream);
}

void trim() noexcept {
  std::vector<std::vector<void *>> kept;
  {
    std::lock_guard<std::mutex> guard(spare_streams_mutex);
    for (KeptBlocks &blocks : all_kept_blocks) kept.push_back(blocks.take_all());
  }
  // Other threads' kernels may still be using the blocks that those threads had kept.
  cudaDeviceSynchronize();
  for (const std::vector<void *> &blocks : kept)
    for (void *block : blocks) cudaFreeAsync(block, current_stream);
  // The pool counts a free only once the host has seen it happen.
  cudaDeviceSynchronize();
  cudaMemPoolTrimTo(pool, 0);
}

void pin(void *buffer, size_t bytes) {
  CUDA_CHECK(cudaHostRegister(buffer, bytes, cudaHostRegisterMapped));
}

void unpin(void *buffer) noexcept { cudaHostUnregister(buffer); }

// A thread has one buffer for all its life, so the driver is asked once.
char *address_on_device(char *buffer) {
  thread_local char *address;
  if (address == nullptr) CUDA_CHECK(cudaHostGetDevicePointer(&address, buffer, 0));
  return address;
}

char *mailbox() { return streams.pinned->mailbox; }

void copy(void *to, const void *from, size_t bytes) {
  if (bytes > 0) CUDA_CHECK(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, current_stream));
}

void read(void *to, const void *from, size_t bytes) {
  bool small = bytes <= scratch_bytes;
  copy(small ? streams.pinned->scratch : to, from, bytes);
  synchronize();
  if (small && bytes > 0) memcpy(to, streams.pinned->scratch, bytes);
}

void set_bytes(void *to, int byte, size_t bytes) {
  if (bytes > 0) CUDA_CHECK(cudaMemsetAsync(to, byte, bytes, current_stream));
}

void copy_out(const Transfer *transfers, size_t count) {
  Transfers small{};
  unsigned small_count = 0;
  size_t longest = 0;
  for (size_t i = 0; i < count; i++) {
    Transfer transfer = transfers[i];
    if (transfer.bytes > small_transfer_bytes) {
      copy(transfer.to, transfer.from, transfer.bytes);
    } else if (transfer.bytes > 0) {
      CUDA_CHECK(cudaHostGetDevicePointer(&transfer.to, transfer.to, 0));
      small.list[small_count++] = transfer;
      longest = std::max(longest, transfer.bytes);
    }
  }
  if (small_count == 0) return;
  copy_out_kernel<<<dim3(divide_up(longest, 1024), small_count), 256, 0, current_stream>>>(small);
  CUDA_CHECK(cudaGetLastError());
}

}  // namespace gpugraph::backend
