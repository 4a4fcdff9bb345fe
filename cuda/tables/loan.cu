// Allocating and freeing a lent buffer. A handle lets its holder read all the pages of its
// allocation. So a buffer is whole pages, which it shares with nothing, and they are cleared of
// what they held before.
#include "tables/loan.h"

#include <utility>

#include "runtime/array.h"
#include "runtime/backend.h"
#include "runtime/lending.h"
#include "runtime/platform.h"
#include "runtime/session.h"

namespace gpugraph {

Loan::~Loan() {
  give_back(outgrown_);
  give_back(current_);
}

uint8_t *Loan::with_room_for(int64_t bytes) const {
  constexpr int64_t page = int64_t{2} << 20;
  const bool may_be_mapped = std::exchange(client_knows_current_, false);
  if (may_be_mapped) session().input_bytes -= give_back(outgrown_);
  if (current_.memory == nullptr || bytes > current_.bytes) {
    if (may_be_mapped) std::swap(outgrown_, current_);
    session().input_bytes -= give_back(current_);
    // Batches vary in size, and each new buffer costs both sides milliseconds.
    const int64_t size = divide_up(bytes + bytes / 4 + 1, page) * page;
    current_ = {allocate_counted(size, backend::allocate_lendable), size};
    bytes_ += size;
    session().input_bytes += size;
    backend::set_bytes(current_.memory, 0, size);
    handle_ = backend::lending_handle(current_.memory);
  }
  return static_cast<uint8_t *>(current_.memory);
}

int64_t Loan::give_back(Buffer &buffer) const noexcept {
  const Buffer freed = std::exchange(buffer, {});
  if (freed.memory == nullptr) return 0;
  backend::deallocate_lendable(freed.memory);
  bytes_ -= freed.bytes;
  host->release(freed.bytes);
  return freed.bytes;
}

}  // namespace gpugraph
