// Device memory that another process can map. Only the CUDA engine has any.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace gpugraph::backend {

// An allocation of its own, outside the pool that requests share. Null when the device is full.
void *allocate_lendable(size_t bytes);
void deallocate_lendable(void *memory) noexcept;

// What the other process opens the memory by. Throws 0A000 if the GPU or its driver has no such
// handles.
std::vector<uint8_t> lending_handle(void *memory);

// As 32 hex digits.
std::string device_uuid();

}  // namespace gpugraph::backend
