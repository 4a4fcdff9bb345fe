// The host filters, sorts and cuts the few rows, and moves those that are left to the front.
#include "small/pushdown.h"

#include <algorithm>
#include <numeric>

#include "comparisons.h"
#include "primitives/sort.h"
#include "tables/host_column.h"

namespace gpugraph {
namespace {

// Orders as SQL does. A number has only its first part, and a uuid or text only its second.
using Value = std::pair<uint64_t, std::string_view>;

Value value_at(const HostColumn &column, int64_t row) {
  if (column.info.storage == STORAGE_CONSTANT) return {sortable(column.info.constant.number), {}};
  switch (column.info.type) {
    case TYPE_INT64:
      return {sortable(column.value<int64_t>(row)), {}};
    case TYPE_INT32:
      return {sortable(int64_t{column.value<int32_t>(row)}), {}};
    case TYPE_FLOAT64:
      return {sortable(column.value<double>(row)), {}};
    default:
      return {0, column.words(row)};
  }
}

void filter(std::vector<int32_t> &rows, const HostColumn &column, int64_t accepts,
            const HostColumn &list) {
  std::vector<Value> values(list.info.rows);
  for (int64_t i = 0; i < list.info.rows; i++) values[i] = value_at(list, i);
  std::sort(values.begin(), values.end());
  auto is_refused = [&](int32_t row) {
    if (column.is_null(row)) return (accepts & COMPARES_NULL) == 0;
    const Value value = value_at(column, row);
    const auto found = std::lower_bound(values.begin(), values.end(), value);
    const int outcome = found != values.end() && *found == value ? COMPARES_EQUAL
                        : found == values.begin()                ? COMPARES_LESS
                                                                 : COMPARES_GREATER;
    return (accepts & outcome) == 0;
  };
  rows.erase(std::remove_if(rows.begin(), rows.end(), is_refused), rows.end());
}

void sort_by(std::vector<int32_t> &rows, const HostColumn &column, bool descending,
             bool nulls_first) {
  std::stable_sort(rows.begin(), rows.end(), [&](int32_t a, int32_t b) {
    if (column.is_null(a) || column.is_null(b))
      return column.is_null(a) != column.is_null(b) && column.is_null(a) == nulls_first;
    return descending ? value_at(column, b) < value_at(column, a)
                      : value_at(column, a) < value_at(column, b);
  });
}

void keep(const std::vector<int32_t> &rows, char *items, size_t item_bytes) {
  std::vector<char> kept;
  for (int32_t row : rows)
    kept.insert(kept.end(), items + row * item_bytes, items + (row + 1) * item_bytes);
  std::copy(kept.begin(), kept.end(), items);
}

}  // namespace

void apply_pushdown_in_buffer(const Arguments &arguments, const char *sent,
                              std::vector<ColumnInfo> &columns, const Placement *placements,
                              char *buffer) {
  const size_t conditions = arguments.count("where_column");
  const bool has_limit = arguments.count("limit_rows") > 0;
  if (conditions == 0 && !has_limit) return;
  auto column_named_by = [&](Name name) {
    const int64_t number = arguments.integer(name);
    const ColumnInfo &info = columns.at(number);
    return HostColumn(info, buffer, placements[number], HostColumn::Spans::placed);
  };

  std::vector<int32_t> rows(columns[0].rows);
  std::iota(rows.begin(), rows.end(), 0);
  for (size_t i = 0; i < conditions; i++) {
    const Argument &values = arguments.argument({"where_values", i});
    filter(rows, column_named_by({"where_column", i}), arguments.integer({"where_accepts", i}),
           HostColumn(values.column, sent, values.placement));
  }
  if (has_limit) {
    for (size_t i = arguments.count("order_column"); i-- > 0;)
      sort_by(rows, column_named_by({"order_column", i}), arguments.flag({"order_descending", i}),
              arguments.flag({"order_nulls_first", i}));
    rows.resize(lesser<uint64_t>(rows.size(), arguments.integer("limit_rows")));
  }

  for (size_t i = 0; i < columns.size(); i++) {
    columns[i].rows = static_cast<int64_t>(rows.size());
    if (column_has_values(&columns[i]))
      keep(rows, buffer + placements[i].values, type_bytes(columns[i].type));
    if (columns[i].storage == STORAGE_NULLABLE) keep(rows, buffer + placements[i].nulls, 1);
  }
}

}  // namespace gpugraph
