// The scores of a pair of nodes, from their common neighbours. Sums are taken in integers, so a
// score depends neither on the order of its terms nor on the function that computes it.
#pragma once

#include "forms/matrix.h"

namespace gpugraph {

// The exact sum of up to 2^31 doubles that are 0 or lie between 2^-5 and 2. Such a double is a
// whole number of units of 2^-57; its two halves are summed apart, which leaves room for the
// carries.
struct alignas(16) ExactSum {
  static constexpr int low_bits = 29;
  static constexpr int64_t low_mask = (int64_t{1} << low_bits) - 1;

  int64_t high;
  int64_t low;

  DEVICE static ExactSum of(double term) {
    auto units = static_cast<int64_t>(term * 0x1p57);
    return {units >> low_bits, units & low_mask};
  }

  DEVICE ExactSum operator+(const ExactSum &other) const {
    return {high + other.high, low + other.low};
  }

  DEVICE double rounded() const {
    return static_cast<double>(high + (low >> low_bits)) * 0x1p-28 +
           static_cast<double>(low & low_mask) * 0x1p-57;
  }
};

// What each node adds to the Adamic-Adar score of two of its neighbours: 1 / ln(degree), or 0 if
// its degree is below 2.
const Array<double> &adamic_adar_terms(const Graph &graph);

DEVICE inline double jaccard(int64_t common, int64_t degree, int64_t other_degree) {
  if (common == 0) return 0;
  return static_cast<double>(common) / static_cast<double>(degree + other_degree - common);
}

}  // namespace gpugraph
