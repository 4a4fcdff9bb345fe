// How much of the machine an engine may use. In a container, or in a systemd service with limits,
// the process's control groups allow less than the machine has.
#pragma once

#include <cstdint>

namespace gpugraph {

// May be a fraction, and is infinite where there is no limit.
double cores_allowed();

// For an engine whose device has this much memory to itself. That is 0 for a CPU, and for a GPU
// that shares the host's memory: such an engine must leave most of the memory to PostgreSQL.
int64_t default_memory_limit(int64_t dedicated_bytes);

}  // namespace gpugraph
