// A column's values of any type and shape, as rows of 32-bit words that can be compared and moved.
#pragma once

#include "tables/table.h"

namespace gpugraph {

struct WordRows {
  Array<uint32_t> words;
  int64_t width;

  DEVICE const uint32_t *operator[](int64_t row) const { return words.data() + row * width; }
};

inline WordRows word_rows(const Column &column) {
  return {column.bytes.as<uint32_t>(), static_cast<int64_t>(column_row_bytes(&column.info) / 4)};
}

// A row for each origin, which is a row of `old_rows` or the complement of a row of `new_rows`.
// The result has the width of `new_rows`, as `old_rows` must if any origin names it.
inline Array<uint32_t> pick_rows(const WordRows &old_rows, const WordRows &new_rows,
                                 const Array<int64_t> &origins) {
  const int64_t width = new_rows.width;
  const int lane_bits = on_gpu ? lesser(bits_for(width), 5) : 0;
  Array<uint32_t> words(origins.size() * width);
  for_each(origins.size() << lane_bits, [=] DEVICE(int64_t worker) {
    int64_t row = worker >> lane_bits, lanes = int64_t{1} << lane_bits, origin = origins[row];
    const uint32_t *from = origin >= 0 ? old_rows[origin] : new_rows[~origin];
    for (int64_t k = worker & (lanes - 1); k < width; k += lanes) words[row * width + k] = from[k];
  });
  return words;
}

// As pick_rows, for whole columns without their NULLs. The result has the type and shape of
// `added`.
inline Column pick_values(const Column &old, const Column &added, const Array<int64_t> &origins) {
  Column picked(pick_rows(word_rows(old), word_rows(added), origins).as<uint8_t>(), origins.size(),
                added.info.shape);
  picked.info.type = added.info.type;
  return picked;
}

}  // namespace gpugraph
