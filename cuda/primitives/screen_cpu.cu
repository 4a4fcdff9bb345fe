// Screening pairs of rows on CPU threads. See screen.h.
#include "primitives/screen.h"

#include "primitives/dense.h"

namespace gpugraph {
namespace {

// Every 64-bit processor has registers of this size, and eight of them hold half a square.
using Quad = float __attribute__((vector_size(16), aligned(4), may_alias));
constexpr int half_side = square_side / 2;

uint64_t screen_half(const float *queries, const float *bars, const Quad *candidates,
                     const Quad *slacks, int64_t width) {
  Quad sums[half_side][2];
  UNROLL
  for (auto &row : sums) {
    row[0] = slacks[0];
    row[1] = slacks[1];
  }
  for (int64_t column = 0; column < width; column++) {
    UNROLL
    for (int i = 0; i < half_side; i++) {
      const float query = queries[column * square_side + i];
      sums[i][0] += query * candidates[2 * column];
      sums[i][1] += query * candidates[2 * column + 1];
    }
  }
  uint64_t bits = 0;
  UNROLL
  for (int i = 0; i < half_side; i++) {
    using Mask = int32_t __attribute__((vector_size(16)));
    const Mask mask = ((sums[i][0] > bars[i]) & Mask{1, 2, 4, 8}) |
                      ((sums[i][1] > bars[i]) & Mask{16, 32, 64, 128});
    bits |= static_cast<uint64_t>(mask[0] | mask[1] | mask[2] | mask[3]) << (i * square_side);
  }
  return bits;
}

}  // namespace

Array<uint64_t> screen(const Panels &queries, const Array<float> &bars, const Panels &candidates,
                       const Array<float> &slacks, int64_t first, int64_t count) {
  const int64_t across = count / square_side, width = queries.width;
  auto screen_square = [&](int64_t square) {
    const int64_t query = square / across * square_side;
    const int64_t candidate = first + square % across * square_side;
    auto half = [&](int offset) {
      return screen_half(&queries.values[query * width + offset], &bars[query + offset],
                         reinterpret_cast<const Quad *>(&candidates.values[candidate * width]),
                         reinterpret_cast<const Quad *>(&slacks[candidate]), width);
    };
    return half(0) | half(half_side) << (half_side * square_side);
  };
  return tabulate<uint64_t>(queries.rows / square_side * across, screen_square,
                            divide_up(default_grain, width));
}

}  // namespace gpugraph
