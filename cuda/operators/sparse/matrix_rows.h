// A result of rows (src, dst, weight) that arrives in order, a part at a time.
#pragma once

#include "dispatch/operator.h"
#include "primitives/best.h"

namespace gpugraph {

class MatrixRows {
 public:
  int64_t size() const { return size_; }

  void append(const Array<Key> &src, const Array<Key> &dst, const Array<double> &weights) {
    src_.push_back(src);
    dst_.push_back(dst);
    weights_.push_back(weights);
    size_ += src.size();
  }

  // Each item's row becomes one of `src_keys`, and its node one of `dst_keys`.
  void append(const Array<Scored> &items, const Array<Key> &src_keys, const Array<Key> &dst_keys) {
    const Array<Key> src(items.size()), dst(items.size());
    const Array<double> weights(items.size());
    for_each(items.size(), [=] DEVICE(int64_t i) {
      src[i] = src_keys[items[i].row];
      dst[i] = dst_keys[items[i].node];
      weights[i] = items[i].score;
    });
    append(src, dst, weights);
  }

  // Frees each column's parts before it joins the next one's.
  Result finish() {
    Column src = concatenate(std::exchange(src_, {}));
    Column dst = concatenate(std::exchange(dst_, {}));
    return table_of({src, dst, concatenate(std::exchange(weights_, {}))});
  }

 private:
  std::vector<Array<Key>> src_;
  std::vector<Array<Key>> dst_;
  std::vector<Array<double>> weights_;
  int64_t size_ = 0;
};

}  // namespace gpugraph
