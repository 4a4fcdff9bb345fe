#include "structures/table.h"

namespace gpugraph {

Column Column::constant(int64_t rows, double value) {
  Column column;
  column.info = {TYPE_FLOAT64, STORAGE_CONSTANT, {}, rows, {}};
  column.info.constant.number = value;
  return column;
}

Column Column::absent(int64_t rows) {
  Column column;
  column.info = {TYPE_INT64, STORAGE_ABSENT, {}, rows, {}};
  return column;
}

void Table::copy_chunk(int64_t first, int64_t capacity, char *buffer,
                       const Placement *placements) const {
  backend::Transfer transfers[backend::max_transfers];
  size_t count = 0;
  for (size_t i = 0; i < columns.size(); i++) {
    const Column &column = columns[i];
    size_t rows = column_rows_in_chunk(&column.info, first, capacity);
    size_t row_bytes = column_row_bytes(&column.info);
    if (rows == 0 || !column_has_values(&column.info)) continue;
    transfers[count++] = {buffer + placements[i].values, column.bytes.data() + first * row_bytes,
                          rows * row_bytes};
    if (column.info.storage == STORAGE_NULLABLE)
      transfers[count++] = {buffer + placements[i].nulls, column.nulls.data() + first, rows};
  }
  backend::copy_out(transfers, count);
}

std::string shape_text(Shape shape) {
  std::string text = std::to_string(shape.dims[0]);
  return shape.ndims > 1 ? text + " x " + std::to_string(shape.dims[1]) : text;
}

Column column_from_buffer(const ColumnInfo &info, const char *buffer, Placement placement) {
  const auto *bytes = reinterpret_cast<const uint8_t *>(buffer);
  Column column;
  column.info = info;
  column.bytes = Array<uint8_t>(info.rows * static_cast<int64_t>(column_row_bytes(&info)));
  column.bytes.copy_from(bytes + placement.values);
  if (info.storage == STORAGE_NULLABLE) {
    column.nulls = Array<uint8_t>(info.rows);
    column.nulls.copy_from(bytes + placement.nulls);
  }
  return column;
}

}  // namespace gpugraph
