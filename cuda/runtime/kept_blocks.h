// Small blocks of GPU memory that a thread has freed, kept for that thread's next allocations. The
// driver serves one thread at a time, so its allocator would bound how many calls run in a second.
//
// Only the thread that freed a block gets it again, so the order of its stream keeps the reuse
// safe. Like the free memory in the driver's pool, kept blocks do not count toward the limit.
#pragma once

#include <cstddef>
#include <mutex>
#include <unordered_map>
#include <vector>

namespace gpugraph::backend {

class KeptBlocks {
 public:
  // How much to allocate for this many bytes, so that the block can serve similar sizes later.
  static size_t block_size(size_t bytes);

  // Null if there is no block of that size.
  void *take(size_t size);
  // Returns the blocks that the caller must free after all, which may include this one.
  std::vector<void *> keep(void *block, size_t size);
  // Any thread may call this. The owner's stream may still be using the blocks.
  std::vector<void *> take_all();

 private:
  std::mutex mutex_;
  std::unordered_map<size_t, std::vector<void *>> by_size_;
  size_t bytes_ = 0;
};

}  // namespace gpugraph::backend
