// Lending by CUDA's interprocess handles, which work for cudaMalloc's memory and not for a pool's.
#include <cstdio>
#include <cstring>

#include "runtime/backend.h"
#include "runtime/error.h"
#include "runtime/lending.h"

namespace gpugraph::backend {
namespace {

std::string read_uuid() {
  int ordinal;
  cudaDeviceProp properties;
  CUDA_CHECK(cudaGetDevice(&ordinal));
  CUDA_CHECK(cudaGetDeviceProperties(&properties, ordinal));
  std::string text;
  for (char byte : properties.uuid.bytes) {
    char digits[3];
    snprintf(digits, sizeof digits, "%02x", static_cast<unsigned char>(byte));
    text += digits;
  }
  return text;
}

}  // namespace

void *allocate_lendable(size_t bytes) {
  void *memory = nullptr;
  cudaError_t status = cudaMalloc(&memory, bytes);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    return nullptr;
  }
  CUDA_CHECK(status);
  return memory;
}

void deallocate_lendable(void *memory) noexcept { cudaFree(memory); }

std::vector<uint8_t> lending_handle(void *memory) {
  cudaIpcMemHandle_t handle{};
  if (cudaError_t status = cudaIpcGetMemHandle(&handle, memory); status != cudaSuccess) {
    // Platforms without interprocess handles refuse with various codes. A GPU that has failed
    // reports its error here too, and then again when it is waited for.
    cudaGetLastError();
    CUDA_CHECK(cudaStreamSynchronize(stream()));
    throw Error(sqlstate::not_supported, "this GPU cannot lend its memory: %s",
                cudaGetErrorString(status))
        .with_hint("Use gpugraph.mini_batch instead.");
  }
  std::vector<uint8_t> bytes(sizeof handle);
  memcpy(bytes.data(), &handle, sizeof handle);
  return bytes;
}

std::string device_uuid() {
  static const std::string uuid = read_uuid();
  return uuid;
}

}  // namespace gpugraph::backend
