// The rows that were added to a graph or a map, or removed from it, since its base was made. They
// are kept on the host, in the order of their arrival, as one list of words.
//
// A row is a header, a word for each column, and then the words of any uuid or text keys, whose
// columns hold their lengths. A NULL is a zero with a flag. So a row means the same wherever it
// lies, and is known by where it starts.
#pragma once

#include <string_view>

#include "graph/attributes.h"
#include "keys/words.h"
#include "tables/host_column.h"

namespace gpugraph {

using RowAt = uint32_t;

// The columns are those of a build: first the ends, which are two keys for a graph and one for a
// map, and last the attribute columns of a shared copy.
struct RowShape {
  ColumnType key_type = TYPE_INT64;
  int ends = 0;
  int columns = 0;
  int extras = 0;
  bool is_shared = false;
  uint32_t absent_columns = 0;  // a bit for each

  HOST_DEVICE bool has_words() const { return key_type != TYPE_INT64; }
  bool has_column(int column) const {
    return column >= 0 && column < columns && (absent_columns >> column & 1) == 0;
  }
  // -1 if there is none. A stored map's `idx` counts as an id.
  int column_of(int attribute_place) const;

  // A bigint is one word, which holds the number itself.
  HOST_DEVICE WordKey key(const uint64_t *row, int end) const {
    if (!has_words()) return {row + 1 + end, 1};
    return {row + 1 + columns + (end == 1 ? row[1] : 0), static_cast<int64_t>(row[1 + end])};
  }

  // Views of a journal on the device, whose "edges" are the places of its rows.
  AttributeViews attributes(const uint64_t *words, const uint8_t *nulls) const;

  bool operator==(const RowShape &other) const;
};

struct Journal {
  RowShape shape;
  std::vector<uint64_t> words;
  std::vector<uint8_t> nulls;  // for each word
  int64_t rows = 0;

  // A header is twice the row's length, plus 1 if the row is removed.
  RowAt end() const { return static_cast<RowAt>(words.size()); }
  RowAt next(RowAt row) const { return row + static_cast<RowAt>(words[row] / 2); }
  bool is_removed(RowAt row) const { return words[row] % 2 != 0; }

  bool is_null(RowAt row, int column) const { return nulls[row + 1 + column] != 0; }
  uint64_t word(RowAt row, int column) const { return words[row + 1 + column]; }
  WordKey key(RowAt row, int end) const { return shape.key(&words[row], end); }

  // These two give negative, zero or positive. Keys are ordered as in an input, and the other
  // columns in some order that is only good for finding equal rows.
  int compare_keys(WordKey a, WordKey b) const;
  int compare_other_columns(RowAt a, RowAt b) const;

  void add(const std::vector<HostColumn> &columns, int64_t row, bool is_removed);
  void add(const Journal &other, RowAt row, bool is_removed);
  void add_all(const Journal &other);

  // The rows that, added to `other`, have the effect of this journal.
  Journal less(const Journal &other) const;

  // These rows as an upload would have them. Waits for the device.
  Table to_table(const std::vector<RowAt> &listed) const;
};

}  // namespace gpugraph
