// Sizes and bounds of the blocks that threads keep. See kept_blocks.h.
#include "runtime/kept_blocks.h"

#include <atomic>

#include "runtime/platform.h"

namespace gpugraph::backend {
namespace {

constexpr size_t least_block = 512;
constexpr size_t largest_block = size_t{4} << 20;
constexpr size_t most_for_a_thread = size_t{24} << 20;
constexpr size_t most_for_all_threads = size_t{256} << 20;

std::atomic<size_t> bytes_of_all_threads;

}  // namespace

// There are four sizes for each power of two, so at most a fifth of a block is wasted.
size_t KeptBlocks::block_size(size_t bytes) {
  if (bytes > largest_block) return bytes;
  const size_t step = greater(least_block, (size_t{1} << bits_for(bytes)) / 8);
  return divide_up(bytes, step) * step;
}

void *KeptBlocks::take(size_t size) {
  std::lock_guard<std::mutex> guard(mutex_);
  const auto found = by_size_.find(size);
  if (found == by_size_.end() || found->second.empty()) return nullptr;
  void *block = found->second.back();
  found->second.pop_back();
  bytes_ -= size;
  bytes_of_all_threads -= size;
  return block;
}

// A thread that has too much gives up all of it, so sizes that it no longer needs do not linger.
std::vector<void *> KeptBlocks::keep(void *block, size_t size) {
  if (size > largest_block || bytes_of_all_threads + size > most_for_all_threads) return {block};
  {
    std::lock_guard<std::mutex> guard(mutex_);
    by_size_[size].push_back(block);
    bytes_ += size;
    bytes_of_all_threads += size;
    if (bytes_ <= most_for_a_thread) return {};
  }
  return take_all();
}

std::vector<void *> KeptBlocks::take_all() {
  std::lock_guard<std::mutex> guard(mutex_);
  std::vector<void *> all;
  for (const auto &[size, blocks] : by_size_) all.insert(all.end(), blocks.begin(), blocks.end());
  by_size_.clear();
  bytes_of_all_threads -= bytes_;
  bytes_ = 0;
  return all;
}

}  // namespace gpugraph::backend
