// Writing rows into a journal, and reading them back as columns. See journal.h.
#include "pending/journal.h"

#include <algorithm>
#include <tuple>

namespace gpugraph {
namespace {

constexpr int weight_column = 2, id_column = 3, time_column = 4;

std::string_view bytes_of(WordKey key) {
  return {reinterpret_cast<const char *>(key.words), static_cast<size_t>(8 * key.length)};
}

Column column_of_rows(const Journal &journal, const std::vector<RowAt> &rows, int column) {
  const RowShape &shape = journal.shape;
  const auto count = static_cast<int64_t>(rows.size());
  if (!shape.has_column(column)) return Column::absent(count);

  std::vector<uint64_t> words;
  std::vector<uint32_t> lengths;
  std::vector<uint8_t> nulls;
  for (RowAt row : rows) {
    nulls.push_back(journal.is_null(row, column));
    const WordKey value = column < shape.ends ? journal.key(row, column)
                                              : WordKey{&journal.words[row + 1 + column], 1};
    words.insert(words.end(), value.words, value.words + value.length);
    lengths.push_back(static_cast<uint32_t>(value.length));
    if (column < shape.ends && shape.key_type == TYPE_UUID) words.resize(2 * nulls.size());
  }

  Column made;
  made.info.rows = count;
  made.info.type = column < shape.ends                             ? shape.key_type
                   : column == shape.column_of(Attributes::weight) ? TYPE_FLOAT64
                                                                   : TYPE_INT64;
  (made.info.type == TYPE_TEXT ? made.words : made.bytes) = to_device(words).as<uint8_t>();
  if (made.info.type == TYPE_TEXT) made.bytes = to_device(lengths).as<uint8_t>();
  if (std::find(nulls.begin(), nulls.end(), 1) != nulls.end()) {
    made.info.storage = STORAGE_NULLABLE;
    made.nulls = to_device(nulls);
  }
  return made;
}

}  // namespace

int RowShape::column_of(int attribute_place) const {
  if (ends == 1) return attribute_place == Attributes::id ? 1 : -1;
  const int own = columns - extras;
  if (attribute_place == Attributes::id) return id_column;
  if (attribute_place == Attributes::weight) return weight_column;
  if (attribute_place == Attributes::time) return own > time_column ? time_column : -1;
  const int extra = attribute_place - Attributes::first_extra;
  return extra < extras ? own + extra : -1;
}

AttributeViews RowShape::attributes(const uint64_t *words, const uint8_t *nulls) const {
  // A shared copy has one more, which marks its lone rows. No such row is ever pending.
  AttributeViews views{{}, Attributes::first_extra + extras + (is_shared ? 1 : 0)};
  for (int place = 0; place < views.count; place++) {
    const int column = column_of(place);
    if (has_column(column))
      views.columns[place] = {reinterpret_cast<const int64_t *>(words) + 1 + column,
                              nulls + 1 + column};
  }
  return views;
}

bool RowShape::operator==(const RowShape &other) const {
  auto parts = [](const RowShape &shape) {
    return std::tie(shape.key_type, shape.ends, shape.columns, shape.extras, shape.is_shared,
                    shape.absent_columns);
  };
  return parts(*this) == parts(other);
}

int Journal::compare_keys(WordKey a, WordKey b) const {
  if (shape.has_words()) return bytes_of(a).compare(bytes_of(b));
  const auto left = static_cast<int64_t>(*a.words), right = static_cast<int64_t>(*b.words);
  return left < right ? -1 : left > right ? 1 : 0;
}

int Journal::compare_other_columns(RowAt a, RowAt b) const {
  const size_t first = 1 + shape.ends, count = shape.columns - shape.ends;
  const int order = memcmp(&words[a + first], &words[b + first], 8 * count);
  return order != 0 ? order : memcmp(&nulls[a + first], &nulls[b + first], count);
}

void Journal::add(const std::vector<HostColumn> &columns, int64_t row, bool is_removed) {
  const RowAt at = end();
  words.resize(at + 1 + shape.columns);
  nulls.resize(words.size());
  for (int column = 0; column < shape.columns; column++) {
    const HostColumn &from = columns[column];
    nulls[at + 1 + column] = from.is_null(row);
    if (from.is_null(row)) continue;
    if (!type_has_words(from.info.type)) {
      words[at + 1 + column] = from.value<uint64_t>(row);
      continue;
    }
    const std::string_view key = from.words(row);
    const size_t first = words.size();
    words[at + 1 + column] = key.size() / 8;
    words.resize(first + key.size() / 8);
    std::copy(key.begin(), key.end(), reinterpret_cast<char *>(words.data() + first));
  }
  nulls.resize(words.size());
  words[at] = 2 * uint64_t{end() - at} + is_removed;
  rows++;
}

void Journal::add(const Journal &other, RowAt row, bool is_removed) {
  const RowAt at = end();
  words.insert(words.end(), other.words.begin() + row, other.words.begin() + other.next(row));
  nulls.insert(nulls.end(), other.nulls.begin() + row, other.nulls.begin() + other.next(row));
  words[at] = 2 * uint64_t{end() - at} + is_removed;
  rows++;
}

void Journal::add_all(const Journal &other) {
  words.insert(words.end(), other.words.begin(), other.words.end());
  nulls.insert(nulls.end(), other.nulls.begin(), other.nulls.end());
  rows += other.rows;
}

// Two journals on one base nearly always begin with the same rows. The difference is the rest of
// `other` with its signs reversed, followed by the rest of this journal.
Journal Journal::less(const Journal &other) const {
  auto both_have = [&](RowAt row) {
    return row < end() && row < other.end() && words[row] == other.words[row] &&
           std::equal(&words[row], words.data() + next(row), &other.words[row]) &&
           std::equal(&nulls[row], nulls.data() + next(row), &other.nulls[row]);
  };
  RowAt first = 0;
  while (both_have(first)) first = next(first);

  Journal difference{shape, {}, {}};
  for (RowAt row = first; row < other.end(); row = other.next(row))
    difference.add(other, row, !other.is_removed(row));
  for (RowAt row = first; row < end(); row = next(row)) difference.add(*this, row, is_removed(row));
  return difference;
}

Table Journal::to_table(const std::vector<RowAt> &listed) const {
  std::vector<Column> columns(shape.columns);
  for (int column = 0; column < shape.columns; column++)
    columns[column] = column_of_rows(*this, listed, column);
  return Table(columns);
}

}  // namespace gpugraph
