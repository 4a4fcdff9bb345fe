// Finding the pairs of rows of two dense matrices whose dot product is over a bar. It is a matrix
// product in float32 that keeps one bit of each result, and so runs at the speed of arithmetic.
#pragma once

#include "primitives/for_each.h"

namespace gpugraph {

// A thread takes a square of this many queries by as many candidates, and gives one word.
constexpr int square_side = 8;

// A matrix in panels of whole rows. A panel lists its numbers column by column, so that a thread
// reads its rows' part of a column at once. Both dimensions are padded with zeros.
struct Panels {
  static constexpr int panel_rows = on_gpu ? 128 : square_side;
  static constexpr int step_columns = on_gpu ? 8 : 1;

  int64_t rows = 0;   // a multiple of panel_rows
  int64_t width = 0;  // a multiple of step_columns, and not 0
  Array<float> values;

  // The row of a panel that lies at this position in a column. The first four rows of all squares
  // come first, so that neighbouring threads read neighbouring 16 bytes.
  DEVICE static int row_at(int position) {
    const int within = position % (panel_rows / 2), half = position / (panel_rows / 2);
    return within / 4 * square_side + half * 4 + within % 4;
  }
};

// The matrix of value_of(row, column).
template <class ValueOf>
Panels make_panels(int64_t count, int64_t width, ValueOf value_of) {
  constexpr int side = Panels::panel_rows;
  const int64_t rows = divide_up(count, side) * side;
  const int64_t columns =
      divide_up(greater<int64_t>(width, 1), Panels::step_columns) * Panels::step_columns;
  return {rows, columns, tabulate<float>(rows * columns, [=] DEVICE(int64_t i) {
            const int64_t panel = i / side / columns, column = i / side % columns;
            const int64_t row = panel * side + Panels::row_at(static_cast<int>(i % side));
            return row < count && column < width ? static_cast<float>(value_of(row, column)) : 0.0F;
          })};
}

// Tests `slacks[c] + queries[q] . candidates[c] > bars[q]` for the `count` candidates from `first`,
// both multiples of panel_rows. The widths are equal. The result has a word for each
// square, by queries and then candidates, with the bit (q % 8) * 8 + c % 8.
Array<uint64_t> screen(const Panels &queries, const Array<float> &bars, const Panels &candidates,
                       const Array<float> &slacks, int64_t first, int64_t count);

// The product is rounded before it is added, so both engines give the same bits.
DEVICE inline double add_product(double sum, double a, double b) {
#ifdef __CUDACC__
  return sum + __dmul_rn(a, b);
#else
  return sum + a * b;
#endif
}

}  // namespace gpugraph
