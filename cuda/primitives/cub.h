// Calls a CUB algorithm with scratch memory that counts toward the limit. For the CUDA engine only.
#pragma once

#include "runtime/array.h"
#include "runtime/backend.h"

namespace gpugraph {

// Runs algorithm(scratch, scratch_bytes) twice, as CUB wants: to size the scratch, then with it.
template <class Algorithm>
void run_cub(Algorithm algorithm) {
  size_t bytes = 0;
  CUDA_CHECK(algorithm(nullptr, bytes));
  Array<char> scratch(greater<int64_t>(bytes, 1));
  CUDA_CHECK(algorithm(scratch.data(), bytes));
}

}  // namespace gpugraph
