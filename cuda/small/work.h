// What a small operator has on the device: its team, its lists of keys, and the rows that it
// writes.
//
// Lists and conditions come as mail: the host puts them in its mailbox, and the team starts by
// copying that into its scratch memory. Rows go straight into the connection's buffer.
#pragma once

#include "keys/words.h"
#include "primitives/team.h"

namespace gpugraph {

// Where some items lie in the mail.
template <class T>
struct Mailed {
  int32_t offset = -1;  // in bytes; -1 if there are none

  DEVICE bool is_there() const { return offset >= 0; }
  DEVICE const T *in(const Team &team) const {
    return reinterpret_cast<const T *>(team.memory() + offset);
  }
};

// A list of keys, as overlay.h takes them: a bigint is one word that holds the number.
struct SmallList {
  int32_t size;
  int32_t width;  // the words of each key, unless there are offsets
  Mailed<uint64_t> words;
  Mailed<int32_t> offsets;
  Mailed<uint8_t> nulls;

  DEVICE bool is_null(const Team &team, int i) const {
    return nulls.is_there() && nulls.in(team)[i] != 0;
  }
  DEVICE WordKey key(const Team &team, int i) const {
    if (!offsets.is_there()) return {words.in(team) + int64_t{i} * width, width};
    const int32_t *firsts = offsets.in(team);
    return {words.in(team) + firsts[i], firsts[i + 1] - firsts[i]};
  }
};

constexpr int most_small_columns = 8;

// Where the result's columns lie in the buffer.
struct ResultPlaces {
  struct Place {
    char *values;    // null for a column that is not to be written
    uint8_t *nulls;  // null unless the column may have NULLs
    uint64_t *words;
  };

  Place columns[most_small_columns];
  ColumnType key_type;
  int32_t most_rows;
  int32_t most_words;  // of each column of text
};

// One row of the result, inside a loop. Setting a column that nobody wants does nothing.
class ResultRow {
 public:
  DEVICE ResultRow(const ResultPlaces &places, int32_t *words_used, int row)
      : places_(places), words_used_(words_used), row_(row) {}

  DEVICE bool wants(int column) const { return places_.columns[column].values != nullptr; }

  // T must be the column's type.
  template <class T>
  DEVICE void set(int column, T value) const {
    if (!wants(column)) return;
    reinterpret_cast<T *>(places_.columns[column].values)[row_] = value;
    mark(column, false);
  }

  // For a column of eight bytes, or of keys.
  DEVICE void set_null(int column, bool holds_keys = false) const {
    const uint64_t zero = 0;
    if (holds_keys) {
      set_key(column, {&zero, 0});
    } else {
      set(column, zero);
    }
    mark(column, true);
  }

  DEVICE void set_key(int column, WordKey key) const {
    if (!wants(column)) return;
    if (places_.key_type == TYPE_INT64) return set(column, key[0]);
    if (places_.key_type == TYPE_UUID) return set(column, Uuid{key[0], key[1]});
    const int32_t first = atomic_add(words_used_[column], static_cast<int32_t>(key.length));
    if (first + key.length > places_.most_words) return;
    for (int64_t k = 0; k < key.length; k++) places_.columns[column].words[first + k] = key[k];
    set(column, MAKE_SPAN(first, key.length));
  }

  DEVICE void set_key(int column, const Team &team, const SmallList &list, int i) const {
    if (list.is_null(team, i)) return set_null(column, true);
    set_key(column, list.key(team, i));
  }

 private:
  struct alignas(16) Uuid {
    uint64_t first, second;
  };

  DEVICE void mark(int column, bool is_null) const {
    if (places_.columns[column].nulls != nullptr) places_.columns[column].nulls[row_] = is_null;
  }

  const ResultPlaces &places_;
  int32_t *words_used_;
  int row_;
};

class ResultWriter {
 public:
  DEVICE ResultWriter(Team &team, const ResultPlaces &places)
      : places_(places), words_used_(team.take<int32_t>(most_small_columns)) {
    if (places.key_type == TYPE_TEXT)
      team.for_each(most_small_columns, [&](int column) { words_used_[column] = 0; });
  }

  DEVICE bool wants(int column) const { return places_.columns[column].values != nullptr; }

  // Adds `count` rows, with write(i, row) for each. The team gives up if they do not fit one chunk.
  template <class Write>
  DEVICE void add_rows(Team &team, int count, const Write &write) {
    if (count > places_.most_rows - rows_) team.give_up();
    team.for_each(count, [&](int i) { write(i, ResultRow(places_, words_used_, rows_ + i)); });
    rows_ += count;
    if (places_.key_type != TYPE_TEXT) return;
    team.for_each(most_small_columns, [&](int column) {
      if (words_used_[column] > places_.most_words) team.count();
    });
    if (team.end_count() > 0) team.give_up();
  }

  DEVICE int rows() const { return rows_; }

 private:
  const ResultPlaces &places_;
  int32_t *words_used_;  // by column
  int rows_ = 0;
};

}  // namespace gpugraph
