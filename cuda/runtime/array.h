// Device memory. All of it comes from here, and so counts toward the memory limit.
#pragma once

#include <utility>
#include <vector>

#include "runtime/backend.h"
#include "runtime/platform.h"

namespace gpugraph {

// A counted reference to an allocation. Copies made on the GPU do not count: there the stream's
// order keeps the memory alive.
class Allocation {
 public:
  Allocation() = default;
  Allocation(int64_t count, size_t item_bytes);

  HOST_DEVICE Allocation(const Allocation &other) : block_(other.block_) {
#ifndef __CUDA_ARCH__
    if (block_ != nullptr) retain();
#endif
  }
  HOST_DEVICE Allocation(Allocation &&other) noexcept : block_(other.block_) {
    other.block_ = nullptr;
  }
  HOST_DEVICE Allocation &operator=(Allocation other) noexcept {
    Block *old = block_;
    block_ = other.block_;
    other.block_ = old;
    return *this;
  }
  HOST_DEVICE ~Allocation() {
#ifndef __CUDA_ARCH__
    if (block_ != nullptr) release();
#endif
  }

  void *memory() const;
  int64_t bytes() const;

 private:
  struct Block;
  void retain() const noexcept;
  void release() noexcept;

  Block *block_ = nullptr;
};

// A shared array on the device. A copy refers to the same items, so a kernel's lambda captures it
// by value, and a result can be a resident array. Device functions take it by reference.
template <class T>
class Array {
 public:
  Array() = default;
  // The items are not initialized.
  explicit Array(int64_t size)
      : allocation_(size, sizeof(T)), data_(static_cast<T *>(allocation_.memory())), size_(size) {}

  HOST_DEVICE int64_t size() const { return size_; }
  HOST_DEVICE bool empty() const { return size_ == 0; }
  HOST_DEVICE T *data() const { return data_; }
  DEVICE T &operator[](int64_t i) const {
    INVARIANT(static_cast<uint64_t>(i) < static_cast<uint64_t>(size_));
    return data_[i];
  }

  int64_t bytes() const { return size_ * static_cast<int64_t>(sizeof(T)); }

  // The size of the whole allocation. For a slice, that is more than bytes().
  int64_t allocated_bytes() const { return allocation_.bytes(); }

  // slice() and as() share the memory, and keep the whole allocation alive.
  Array slice(int64_t first, int64_t count) const {
    INVARIANT(first >= 0 && count >= 0 && first + count <= size_);
    return {allocation_, data_ + first, count};
  }
  template <class U>
  Array<U> as() const {
    return {allocation_, reinterpret_cast<U *>(data_), bytes() / static_cast<int64_t>(sizeof(U))};
  }

  void set_bytes(int byte) const { backend::set_bytes(data_, byte, bytes()); }
  void copy_from(const T *items) const { backend::copy(data_, items, bytes()); }
  Array clone() const {
    Array copy(size_);
    copy.copy_from(data_);
    return copy;
  }

  // read() and read_all() wait for the device: about 10 microseconds each on a GPU.
  T read(int64_t i) const {
    INVARIANT(i >= 0 && i < size_);
    T item;
    backend::read(&item, data_ + i, sizeof item);
    return item;
  }
  std::vector<T> read_all() const {
    std::vector<T> items(size_);
    backend::read(items.data(), data_, bytes());
    return items;
  }

 private:
  template <class>
  friend class Array;
  Array(Allocation allocation, T *data, int64_t size)
      : allocation_(std::move(allocation)), data_(data), size_(size) {}

  Allocation allocation_;
  T *data_ = nullptr;
  int64_t size_ = 0;
};

// The memory that these arrays keep alive, if no two share an allocation.
template <class... T>
int64_t footprint(const Array<T> &...arrays) {
  return (arrays.allocated_bytes() + ...);
}

template <class T>
Array<T> zeros(int64_t size) {
  Array<T> items(size);
  items.set_bytes(0);
  return items;
}

// Every bit set: -1 in a signed type, the largest value in an unsigned one.
template <class T>
Array<T> all_ones(int64_t size) {
  Array<T> items(size);
  items.set_bytes(0xff);
  return items;
}

// Waits for the device, so that the vector may go.
template <class T>
Array<T> to_device(const std::vector<T> &items) {
  Array<T> copy(static_cast<int64_t>(items.size()));
  copy.copy_from(items.data());
  backend::synchronize();
  return copy;
}

template <class T>
Array<T> concatenate(const std::vector<Array<T>> &parts) {
  if (parts.size() == 1) return parts[0];
  int64_t size = 0;
  for (const Array<T> &part : parts) size += part.size();
  Array<T> whole(size);
  size = 0;
  for (const Array<T> &part : parts) {
    whole.slice(size, part.size()).copy_from(part.data());
    size += part.size();
  }
  return whole;
}

// For the little that owns device memory without being an Array: allocates within the memory limit.
// `allocate` returns null when the device is full. Give the bytes back with host->release.
void *allocate_counted(int64_t bytes, void *(*allocate)(size_t));

}  // namespace gpugraph
