// A result of rows (src, dst, weight) that arrives in order, a part at a time.
#pragma once

#include "dispatch/operator.h"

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
