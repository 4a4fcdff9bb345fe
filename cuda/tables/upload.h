// A table that grows by chunks, from any number of connections, until an operator reads it.
#pragma once

#include <mutex>

#include "tables/table.h"

namespace gpugraph {

class Upload : public Table {
 public:
  // A column's shape is that of its first chunk. Room for `reserved_rows` is made then too.
  Upload(const ColumnInfo *infos, size_t count, int64_t reserved_rows);

  // Appends all of the chunk or none of it, and waits for the device.
  void append(const ColumnInfo *chunk, size_t count, int64_t rows, const char *buffer,
              const Placement *placements);

  int64_t bytes() const override { return bytes_; }

 private:
  void check_chunk(const ColumnInfo *chunk, size_t count) const;
  void make_room(const ColumnInfo *chunk, int64_t rows);

  std::mutex mutex_;
  std::vector<Column> storage_;  // `columns` are its first rows_ rows
  int64_t reserved_rows_;
  int64_t rows_ = 0;
  std::atomic<int64_t> bytes_{0};
};

}  // namespace gpugraph
