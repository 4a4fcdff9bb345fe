// Appending chunks to an upload. A failure leaves it as it was, so that the chunk can come again.
#include "tables/upload.h"

namespace gpugraph {
namespace {

constexpr int64_t most_guessed_text_bytes = 40;

// Grows by half at least, so that all the copying stays in proportion to the final size.
void grow(Array<uint8_t> &storage, int64_t used, int64_t needed, int64_t reserved) {
  if (needed <= storage.size()) return;
  Array<uint8_t> larger(greater(greater(needed, reserved), storage.size() + storage.size() / 2));
  if (storage.empty()) {
    larger.slice(0, used).set_bytes(0);  // no earlier row was NULL
  } else {
    larger.slice(0, used).copy_from(storage.data());
  }
  storage = larger;
}

}  // namespace

Upload::Upload(const ColumnInfo *infos, size_t count, int64_t reserved_rows)
    : Table(std::vector<Column>(count)), storage_(count), reserved_rows_(reserved_rows) {
  for (size_t i = 0; i < count; i++) {
    columns[i].info.type = infos[i].type;
    columns[i].info.storage = column_has_values(&infos[i]) ? STORAGE_VALUES : STORAGE_ABSENT;
  }
}

void Upload::check_chunk(const ColumnInfo *chunk, size_t count) const {
  bool fits = count == columns.size();
  for (size_t i = 0; fits && i < count; i++)
    fits = column_has_values(&chunk[i]) == column_has_values(&columns[i].info) &&
           chunk[i].type == columns[i].info.type;
  if (!fits) throw Error(sqlstate::invalid_argument, "the columns do not match the upload");

  for (size_t i = 0; i < count && rows_ > 0; i++)
    if (!shapes_equal(chunk[i].shape, columns[i].info.shape))
      throw Error(sqlstate::shape_mismatch, "features differ in shape: %s and %s",
                  shape_text(columns[i].info.shape).c_str(), shape_text(chunk[i].shape).c_str());
}

void Upload::make_room(const ColumnInfo *chunk, int64_t rows) {
  int64_t total = 0;
  for (size_t i = 0; i < columns.size(); i++) {
    if (!column_has_values(&chunk[i])) continue;
    Column &stored = storage_[i];
    auto row_bytes = static_cast<int64_t>(column_row_bytes(&chunk[i]));
    // The estimate took no account of width, so wide rows get only as much as a key would.
    grow(stored.bytes, rows_ * row_bytes, rows * row_bytes,
         reserved_rows_ * lesser<int64_t>(row_bytes, 16));
    columns[i].bytes = stored.bytes.slice(0, rows_ * row_bytes);
    // The first chunk's keys are taken as typical.
    int64_t text_bytes = columns[i].words.size(), new_bytes = 8 * chunk[i].words;
    grow(stored.words, text_bytes, text_bytes + new_bytes,
         reserved_rows_ * lesser(divide_up(new_bytes, rows - rows_), most_guessed_text_bytes));
    columns[i].words = stored.words.slice(0, text_bytes);
    if (chunk[i].storage == STORAGE_NULLABLE || !stored.nulls.empty()) {
      grow(stored.nulls, rows_, rows, reserved_rows_);
      columns[i].nulls = stored.nulls.slice(0, rows_);
    }
    total += footprint(stored.bytes, stored.nulls, stored.words);
  }
  bytes_ = total;
}

void Upload::append(const ColumnInfo *chunk, size_t count, int64_t rows, const char *buffer,
                    const Placement *placements) {
  if (rows == 0) return;
  host->set_waiting(session().client, true);
  std::lock_guard<std::mutex> guard(mutex_);
  host->set_waiting(session().client, false);

  check_chunk(chunk, count);
  try {
    make_room(chunk, rows_ + rows);
  } catch (...) {
    backend::synchronize();  // the next chunk may come on another stream
    throw;
  }

  const auto *from = reinterpret_cast<const uint8_t *>(buffer);
  for (size_t i = 0; i < count; i++) {
    Column &column = columns[i];
    const Column &stored = storage_[i];
    column.info.rows = rows_ + rows;
    column.info.shape = chunk[i].shape;
    if (!column_has_values(&chunk[i])) continue;

    auto row_bytes = static_cast<int64_t>(column_row_bytes(&chunk[i]));
    stored.bytes.slice(rows_ * row_bytes, rows * row_bytes).copy_from(from + placements[i].values);
    column.bytes = stored.bytes.slice(0, column.rows() * row_bytes);
    stored.words.slice(column.words.size(), 8 * chunk[i].words)
        .copy_from(from + placements[i].words);
    column.words = stored.words.slice(0, column.words.size() + 8 * chunk[i].words);
    if (stored.nulls.empty()) continue;

    if (chunk[i].storage == STORAGE_NULLABLE) {
      stored.nulls.slice(rows_, rows).copy_from(from + placements[i].nulls);
    } else {
      stored.nulls.slice(rows_, rows).set_bytes(0);
    }
    column.nulls = stored.nulls.slice(0, column.rows());
    column.info.storage = STORAGE_NULLABLE;
  }
  rows_ += rows;
  backend::synchronize();
}

}  // namespace gpugraph
