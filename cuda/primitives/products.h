// Products of a sparse matrix with rows of features (spmm.cu), and with a vector (spmv.cu).
#pragma once

#include "primitives/dense.h"
#include "primitives/half.h"
#include "primitives/pieces.h"

namespace gpugraph {

// How the features of a row's entries are combined. An entry whose target has no features is left
// out, and a row with no others gives zeros. `mean` divides by the sum of the weights that took
// part. `min` and `max` ignore weights, and order NaN last as PostgreSQL does.
enum class Reduction { sum, mean, min, max };

// `row_count` rows as wide as those of `features`, which has at least one number. No weights means
// that all are 1; each is rounded to Wide<T> as it is read. T is double, float, Float16 or
// BFloat16.
template <class T>
Array<Wide<T>> spmm(const PieceLevels &levels, int64_t row_count, const Array<Node> &targets,
                    const Array<double> &weights, const DenseRows<T> &features,
                    Reduction reduction);

// A square sparse matrix times a vector, in float8, with a thread for each piece. It takes a copy
// of the matrix, which pays for an iteration of many products; for one, see reduce_rows.h.
//
// The product is bound by scattered reads of the vector, so the copy is laid out for it:
// - The entries of neighbouring pieces are interleaved, as in sliced ELLPACK, so that a warp reads
//   them in one go. The pieces are sorted by length, so there is almost no padding.
// - The vector is ordered by how often each item is read, so that the busy part stays in cache. A
//   GPU keeps the busiest part in shared memory, which serves a warp's scattered reads together.
struct SlicedMatrix {
  struct alignas(8) Head {
    int32_t length;
    Destination destination;
  };

  Array<Node> places;  // where each column's item goes in the vector
  Array<Head> heads;   // one for each piece of the first level
  Array<Offset> slice_offsets;
  Array<Node> targets;    // as places
  Array<double> weights;  // empty: all are 1
};

SlicedMatrix slice_matrix(const PieceLevels &levels, int64_t size, const Array<Node> &targets,
                          const Array<double> &weights);

// `vector` is in the order of `places`, and the result in the order of the rows.
Array<double> spmv(const PieceLevels &levels, const SlicedMatrix &matrix,
                   const Array<double> &vector);

}  // namespace gpugraph
