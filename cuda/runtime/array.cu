// Allocating and freeing device memory, with the consent of the server that keeps the limit.
#include "runtime/array.h"

#include <atomic>
#include <memory>

#include "runtime/error.h"
#include "runtime/session.h"

namespace gpugraph {
namespace {

// The limit allowed these bytes, yet the device may be full of other programs' memory.
void *allocate_evicting(int64_t bytes, void *(*allocate)(size_t)) {
  void *memory = allocate(bytes);
  // Memory that other streams have freed may be enough, so the first retry evicts nothing.
  for (bool retry = memory == nullptr; retry; retry = memory == nullptr && host->evict_one()) {
    backend::trim();
    memory = allocate(bytes);
  }
  if (memory == nullptr)
    throw Error(sqlstate::out_of_memory, "the %s has no room for %" PRId64 " more bytes",
                on_gpu ? "GPU" : "machine", bytes)
        .with_hint(
            "Another program may be using its memory. End it, or lower "
            "gpugraph.memory_limit to what is free.");
  return memory;
}

}  // namespace

void *allocate_counted(int64_t bytes, void *(*allocate)(size_t)) {
  const Session &owner = session();
  Failure failure{};
  int64_t need = owner.input_bytes + owner.held_bytes + bytes;
  Outcome outcome = host->reserve(owner.client, bytes, need, &failure);
  if (outcome == OUTCOME_RETRY) throw Retry{};
  if (outcome == OUTCOME_FAILED) throw Error(failure);
  try {
    return allocate_evicting(bytes, allocate);
  } catch (...) {
    host->release(bytes);
    throw;
  }
}

struct Allocation::Block {
  std::atomic<int64_t> references{1};
  void *memory = nullptr;
  int64_t bytes = 0;
  uint64_t request = 0;
};

Allocation::Allocation(int64_t count, size_t item_bytes) {
  if (count == 0) return;
  if (count < 0 || count > (INT64_MAX >> 2) / static_cast<int64_t>(item_bytes))
    throw Error(sqlstate::out_of_memory, "the work needs more memory than any device has");

  Session &owner = session();
  auto block = std::make_unique<Block>();
  block->bytes = count * static_cast<int64_t>(item_bytes);
  block->request = owner.request;
  block->memory = allocate_counted(block->bytes, backend::allocate);
  owner.held_bytes += block->bytes;
  block_ = block.release();
}

void *Allocation::memory() const { return block_ == nullptr ? nullptr : block_->memory; }

int64_t Allocation::bytes() const { return block_ == nullptr ? 0 : block_->bytes; }

void Allocation::retain() const noexcept { block_->references++; }

void Allocation::release() noexcept {
  if (--block_->references > 0) return;
  backend::deallocate(block_->memory, block_->bytes);
  host->release(block_->bytes);
  if (block_->request == session().request) session().held_bytes -= block_->bytes;
  delete block_;
}

}  // namespace gpugraph
