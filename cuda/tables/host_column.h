// A column of scalars that lies in host memory as in a chunk, for the little that the host reads.
#pragma once

#include <cstring>
#include <string_view>
#include <vector>

#include "chunks.h"

namespace gpugraph {

class HostColumn {
 public:
  // The spans of a result say where its text keys lie. Those of an argument give only lengths.
  enum class Spans { placed, consecutive };

  HostColumn(const ColumnInfo &info, const char *buffer, Placement placement,
             Spans spans = Spans::consecutive)
      : info(info), buffer_(buffer), placement_(placement) {
    if (info.type != TYPE_TEXT || !column_has_values(&info)) return;
    keys_.reserve(info.rows);
    size_t next_word = 0;
    for (int64_t row = 0; row < info.rows; row++) {
      const auto span = value<uint32_t>(row);
      const size_t first = spans == Spans::placed ? SPAN_FIRST_WORD(span) : next_word;
      keys_.emplace_back(buffer + placement.words + 8 * first, size_t{8} * SPAN_WORDS(span));
      next_word += SPAN_WORDS(span);
    }
  }

  bool is_null(int64_t row) const {
    return info.storage == STORAGE_ABSENT ||
           (info.storage == STORAGE_NULLABLE && buffer_[placement_.nulls + row] != 0);
  }

  template <class T>
  T value(int64_t row) const {
    T item;
    memcpy(&item, buffer_ + placement_.values + row * sizeof item, sizeof item);
    return item;
  }

  // The whole words of a key of any type. Those of uuids and text compare as the keys do.
  std::string_view words(int64_t row) const {
    if (info.type == TYPE_TEXT) return keys_[row];
    return {buffer_ + placement_.values + row * type_bytes(info.type), type_bytes(info.type)};
  }

  ColumnInfo info;

 private:
  const char *buffer_;
  Placement placement_;
  std::vector<std::string_view> keys_;
};

}  // namespace gpugraph
