// A buffer that one client maps into its own process, and that each of its batches is written to.
//
// Unlike other objects it changes. The extension uses a loan for one call at a time, and gives it
// up after a call that failed, which may still be running.
//
// CUDA asks that a mapping be closed before its memory is freed. A client learns that a buffer was
// outgrown only from a call's result, so that buffer is kept until the call after.
#pragma once

#include <vector>

#include "tables/table.h"

namespace gpugraph {

class Loan : public Object {
 public:
  Loan() = default;
  Loan(const Loan &) = delete;
  ~Loan() override;

  int64_t bytes() const override { return bytes_; }

  // The buffer, which is replaced by a new one if it has fewer bytes.
  uint8_t *with_room_for(int64_t bytes) const;
  int64_t buffer_bytes() const { return current_.bytes; }
  const std::vector<uint8_t> &handle() const { return handle_; }

  // The last step of a call. Until then the call may be run again, for lack of memory.
  void hand_over() const { client_knows_current_ = true; }

 private:
  struct Buffer {
    void *memory = nullptr;
    int64_t bytes = 0;
  };

  // Returns the bytes that it freed.
  int64_t give_back(Buffer &buffer) const noexcept;

  mutable Buffer current_;
  mutable Buffer outgrown_;
  mutable bool client_knows_current_ = false;
  mutable std::atomic<int64_t> bytes_{0};  // of both
  mutable std::vector<uint8_t> handle_;
};

}  // namespace gpugraph
