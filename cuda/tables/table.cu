// Moving columns between the device and a connection's buffer.
#include "tables/table.h"

namespace gpugraph {

Column Column::constant(int64_t rows, double value) {
  Column column;
  column.info = {TYPE_FLOAT64, STORAGE_CONSTANT, 0, {}, rows, 0, {}};
  column.info.constant.number = value;
  return column;
}

Column Column::absent(int64_t rows) {
  Column column;
  column.info = {TYPE_INT64, STORAGE_ABSENT, 0, {}, rows, 0, {}};
  return column;
}

int64_t Table::bytes() const {
  int64_t total = 0;
  for (const Column &column : columns) total += footprint(column.bytes, column.nulls, column.words);
  return total;
}

std::vector<Column> Table::slice(int64_t first, int64_t capacity) const {
  std::vector<Column> chunk(columns.size());
  for (size_t i = 0; i < columns.size(); i++) {
    const Column &whole = columns[i];
    int64_t rows = column_rows_in_chunk(&whole.info, first, capacity);
    chunk[i].info = whole.info;
    chunk[i].info.rows = rows;
    if (rows == 0) continue;
    // Not by the column's type, since keys that await decoding are still codes.
    int64_t row_bytes = whole.bytes.size() / whole.rows();
    chunk[i].bytes = whole.bytes.slice(first * row_bytes, rows * row_bytes);
    int64_t row_nulls = whole.nulls.size() / whole.rows();
    chunk[i].nulls = whole.nulls.slice(first * row_nulls, rows * row_nulls);
  }
  return chunk;
}

void Table::copy_to_buffer(const std::vector<Column> &chunk, char *buffer,
                           const Placement *placements) {
  backend::Transfer transfers[backend::max_transfers];
  size_t count = 0;
  auto send = [&](uint32_t place, const Array<uint8_t> &part) {
    if (!part.empty())
      transfers[count++] = {buffer + place, part.data(), static_cast<size_t>(part.size())};
  };
  for (size_t i = 0; i < chunk.size(); i++) {
    send(placements[i].values, chunk[i].bytes);
    send(placements[i].words, chunk[i].words);
    send(placements[i].nulls, chunk[i].nulls);
  }
  backend::copy_out(transfers, count);
  backend::synchronize();
}

int64_t Table::copy_chunk(int64_t first, int64_t capacity, char *buffer,
                          const Placement *placements) const {
  copy_to_buffer(slice(first, capacity), buffer, placements);
  return capacity;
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
  column.words = Array<uint8_t>(8 * info.words);
  column.words.copy_from(bytes + placement.words);
  if (info.storage == STORAGE_NULLABLE) {
    column.nulls = Array<uint8_t>(info.rows);
    column.nulls.copy_from(bytes + placement.nulls);
  }
  return column;
}

}  // namespace gpugraph
