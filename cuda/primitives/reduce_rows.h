// Reducing each row of a sparse matrix, straight from its CSR arrays.
//
// The result is that of reduce_segments. Here the rows have been cut into pieces in advance
// (pieces.h), so nothing waits for the device, and on a GPU a group of threads shares each piece,
// so that they read its entries together. The order of combining depends only on the matrix and on
// the engine.
#pragma once

#include "primitives/dense.h"
#include "primitives/pieces.h"
#include "primitives/reduce.h"

namespace gpugraph {
namespace detail {

// Fills in the rows that this level finishes, and returns its partial results.
template <class T, class Value, class Combine>
Array<T> reduce_level(const PieceLevel &level, const Array<T> &rows, T identity, Value value_of,
                      Combine combine) {
  constexpr int lanes = on_gpu ? 8 : 1;
  constexpr int batch = on_gpu ? 4 : 1;  // values that a thread has under way at once
  const Array<Piece> pieces = level.pieces;
  Array<T> partials(level.partial_count);
  int64_t threads = divide_up(pieces.size() * lanes, 32) * 32;
  for_each_costly(threads, piece_entries / lanes, [=] DEVICE(int64_t thread) {
    int64_t index = thread / lanes;
    auto lane = static_cast<int>(thread % lanes);
    Piece piece = index < pieces.size() ? pieces[index] : Piece{};
    T sum = identity;
    for (int at = lane; at < piece.length; at += lanes * batch) {
      // Past the end it reads the last entry again, since a branch would serialize the loads.
      T values[batch];
      UNROLL
      for (int i = 0; i < batch; i++)
        values[i] = value_of(piece.first + lesser(at + i * lanes, piece.length - 1));
      UNROLL
      for (int i = 0; i < batch; i++)
        sum = combine(sum, at + i * lanes < piece.length ? values[i] : identity);
    }
#ifdef __CUDACC__
    sum = combine_warp(sum, combine, lanes);
#endif
    if (lane == 0 && index < pieces.size())
      (piece.destination.is_final() ? rows.data() : partials.data())[piece.destination.index()] =
          sum;
  });
  return partials;
}

}  // namespace detail

// Fills in the rows that the first level has left as partial results.
template <class T, class Combine>
void reduce_later_levels(const PieceLevels &levels, const Array<T> &rows, Array<T> partials,
                         T identity, Combine combine) {
  for (size_t i = 1; i < levels.size(); i++)
    partials = detail::reduce_level(levels[i], rows, identity, Items<T>{partials}, combine);
}

// For each row, value_of(entry) combined over its entries. It may be asked twice for an entry.
template <class T, class Value, class Combine = Plus>
Array<T> reduce_rows(const PieceLevels &levels, int64_t row_count, T identity, Value value_of,
                     Combine combine = {}) {
  Array<T> rows(row_count);
  Array<T> partials = detail::reduce_level(levels[0], rows, identity, value_of, combine);
  reduce_later_levels(levels, rows, std::move(partials), identity, combine);
  return rows;
}

}  // namespace gpugraph
