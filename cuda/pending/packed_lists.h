// Several short lists that go to the device together, in one allocation and one copy.
#pragma once

#include "pending/overlay.h"

namespace gpugraph {

class PackedLists {
 public:
  PackedLists() = default;

  // Only queues the copy, so wait for the device before this object goes.
  template <class... T>
  explicit PackedLists(const std::vector<T> &...lists)
      : on_host_(std::make_shared<std::vector<uint64_t>>()) {
    std::vector<uint64_t> &words = *on_host_;
    words.reserve(((lists.size() * sizeof(T) / 8 + 1) + ...));
    (add(words, lists), ...);
    words_ = Array<uint64_t>(static_cast<int64_t>(words.size()));
    words_.copy_from(words.data());
  }

  // The list with this number, from 0.
  template <class T>
  SortedList<T> list(size_t number) const {
    return {reinterpret_cast<const T *>(words_.data() + parts_[number].first_word),
            parts_[number].size};
  }

  int64_t bytes() const { return footprint(words_); }

 private:
  struct Part {
    size_t first_word;
    int32_t size;
  };

  template <class T>
  void add(std::vector<uint64_t> &words, const std::vector<T> &items) {
    parts_.push_back({words.size(), static_cast<int32_t>(items.size())});
    words.resize(words.size() + divide_up(items.size() * sizeof(T), 8));
    if (!items.empty())
      memcpy(&words[parts_.back().first_word], items.data(), items.size() * sizeof(T));
  }

  std::vector<Part> parts_;
  std::shared_ptr<std::vector<uint64_t>> on_host_;
  Array<uint64_t> words_;
};

}  // namespace gpugraph
