// Sparse products by cuSPARSE. Defined only in the CUDA engine.
#pragma once

#include "runtime/array.h"

namespace gpugraph {

// cuSPARSE wants offsets and targets of one width: 32 bits if they suffice, else 64.
struct LibraryIndices {
  bool wide;
  int64_t size;
  int64_t entry_count;
  Array<uint8_t> offsets;
  Array<uint8_t> targets;
};

// Of a square matrix that has entries, and no pair twice.
LibraryIndices library_indices(const Array<Offset> &offsets, const Array<Node> &targets);

// The matrix times `width` columns, stored by row. T is float or double.
template <class T>
Array<T> library_product(const LibraryIndices &indices, const Array<T> &weights,
                         const Array<T> &dense, int64_t width);

}  // namespace gpugraph
