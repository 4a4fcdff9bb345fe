// Gathering rows of bytes. A GPU thread copies the widest unit that rows are made of, and a CPU
// thread whole rows.
#include "primitives/dense.h"

#include "primitives/for_each.h"

namespace gpugraph {
namespace {

#ifdef __CUDACC__

template <class Unit>
void copy_units(uint8_t *to, const Array<uint8_t> &from, const Array<Node> &rows,
                int64_t row_bytes) {
  const Array<Unit> units = from.as<Unit>();
  auto *copies = reinterpret_cast<Unit *>(to);
  const int64_t width = row_bytes / static_cast<int64_t>(sizeof(Unit));
  for_each(rows.size() * width, [=] DEVICE(int64_t i) {
    const Node row = rows[i / width];
    copies[i] = row == no_node ? Unit{} : units[row * width + i % width];
  });
}

void copy_each(uint8_t *to, const Array<uint8_t> &from, const Array<Node> &rows,
               int64_t row_bytes) {
  auto copy = row_bytes % 16 == 0  ? copy_units<uint4>
              : row_bytes % 8 == 0 ? copy_units<uint64_t>
              : row_bytes % 4 == 0 ? copy_units<uint32_t>
                                   : copy_units<uint16_t>;
  copy(to, from, rows, row_bytes);
}

#else

void copy_each(uint8_t *to, const Array<uint8_t> &from, const Array<Node> &rows,
               int64_t row_bytes) {
  constexpr int64_t rows_ahead = 8, bytes_per_task = 1 << 18;
  auto copy = [&](int64_t i) {
    if (i + rows_ahead < rows.size() && rows[i + rows_ahead] != no_node)
      __builtin_prefetch(&from[rows[i + rows_ahead] * row_bytes]);
    if (rows[i] == no_node) {
      memset(to + i * row_bytes, 0, row_bytes);
    } else {
      memcpy(to + i * row_bytes, &from[rows[i] * row_bytes], row_bytes);
    }
  };
  for_each(rows.size(), copy, divide_up(bytes_per_task, row_bytes));
}

#endif

}  // namespace

void copy_rows(uint8_t *to, const Array<uint8_t> &from, const Array<Node> &rows,
               int64_t row_bytes) {
  if (row_bytes > 0) copy_each(to, from, rows, row_bytes);
}

}  // namespace gpugraph
