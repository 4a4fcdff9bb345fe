// Filters, sorts and cuts a result. See call.h.
//
// Every comparison is between sortable numbers, which order values as PostgreSQL does: NaN is equal
// to itself and above every number, and the two zeros are equal. uuid and text keys are still
// codes.
#include "dispatch/call.h"

#include "comparisons.h"
#include "primitives/search.h"
#include "primitives/select.h"
#include "primitives/sort.h"

namespace gpugraph {
namespace {

// Below this many rows, sorting them all is as quick as narrowing them down first.
constexpr int64_t rows_worth_narrowing = 4096;

// A column of scalars, of any type and storage, as a kernel compares it.
struct Comparable {
  Array<uint8_t> bytes, nulls;
  uint8_t type, storage;
  double constant;

  explicit Comparable(const Column &column)
      : bytes(column.bytes),
        nulls(column.nulls),
        type(column.info.type),
        storage(column.info.storage),
        constant(column.info.constant.number) {}

  DEVICE bool is_null(int64_t row) const {
    return storage == STORAGE_ABSENT || (!nulls.empty() && nulls[row] != 0);
  }

  template <class T>
  DEVICE T at(int64_t row) const {
    return reinterpret_cast<const T *>(bytes.data())[row];
  }

  // For a row that is not NULL.
  DEVICE uint64_t sortable_at(int64_t row) const {
    if (storage == STORAGE_CONSTANT) return sortable(constant);
    if (type == TYPE_INT64) return sortable(at<int64_t>(row));
    if (type == TYPE_INT32) return sortable(int64_t{at<int32_t>(row)});
    return sortable(type == TYPE_FLOAT64 ? at<double>(row) : double{at<float>(row)});
  }
};

struct OrderTerm {
  Comparable column;
  bool descending, nulls_first;

  // A number that ascends in the term's order. A NULL may tie with the least or the greatest value.
  DEVICE uint64_t coarse(int64_t row) const {
    if (column.is_null(row)) return nulls_first ? 0 : UINT64_MAX;
    return descending ? ~column.sortable_at(row) : column.sortable_at(row);
  }
};

// The rows that are left, as positions in the table. Without a list, they are the table's first
// rows.
struct Rows {
  int64_t count;
  Array<int64_t> listed;

  DEVICE int64_t operator[](int64_t i) const { return listed.empty() ? i : listed[i]; }
};

Rows keep(const Rows &rows, const Selection &selection) {
  if (selection.count == rows.count) return rows;
  return {selection.count, collect<int64_t>(selection, [=] DEVICE(int64_t i) { return rows[i]; })};
}

Rows filter(const Rows &rows, const Comparable &column, int64_t accepts, const Column &list) {
  const Comparable listed(list);
  Array<uint64_t> values =
      tabulate<uint64_t>(list.rows(), [=] DEVICE(int64_t i) { return listed.sortable_at(i); });
  sort_numbers(values);
  auto is_accepted = [=] DEVICE(int64_t i) {
    if (column.is_null(rows[i])) return (accepts & COMPARES_NULL) != 0;
    uint64_t value = column.sortable_at(rows[i]);
    int64_t below = lower_bound(values, 0, values.size(), value);
    int outcome = below < values.size() && values[below] == value ? COMPARES_EQUAL
                  : below == 0                                    ? COMPARES_LESS
                                                                  : COMPARES_GREATER;
    return (accepts & outcome) != 0;
  };
  return keep(rows, select(rows.count, is_accepted));
}

// Drops rows that cannot be among the first `limit`. Row number `limit` of a sorted sample is no
// earlier than row number `limit` of the whole, so it is a safe bound. This stride makes the sample
// and the rows that pass about equally many.
Rows narrow(const Rows &rows, const OrderTerm &first, int64_t limit) {
  auto stride = static_cast<int64_t>(std::sqrt(rows.count / limit));
  if (rows.count < rows_worth_narrowing || stride < 2) return rows;
  Array<uint64_t> sample = tabulate<uint64_t>(
      rows.count / stride, [=] DEVICE(int64_t i) { return first.coarse(rows[i * stride]); });
  sort_numbers(sample);
  auto may_be_early = [=] DEVICE(int64_t i) { return first.coarse(rows[i]) <= sample[limit - 1]; };
  return keep(rows, select(rows.count, may_be_early));
}

// Stable sorts, from the last term to the first.
Rows first_in_order(const Rows &rows, const std::vector<OrderTerm> &terms, int64_t limit) {
  Order order = identity_order(rows.count);
  for (auto each = terms.rbegin(); each != terms.rend(); ++each) {
    const OrderTerm term = *each;
    sort_order_by(order, 64, [=] DEVICE(int64_t i) { return term.coarse(rows[i]); });
    if (term.column.nulls.empty()) continue;
    sort_order_by(order, 1, [=] DEVICE(int64_t i) {
      return static_cast<uint64_t>(term.column.is_null(rows[i]) != term.nulls_first);
    });
  }
  return {limit, tabulate<int64_t>(limit, [=] DEVICE(int64_t i) { return rows[order[i]]; })};
}

// For items that are equally many for each of the `all` rows.
template <class T>
Array<uint8_t> gather_rows(const Array<T> &items, int64_t all, const Rows &rows) {
  const int64_t width = items.size() / all;
  auto item = [=] DEVICE(int64_t i) { return items[rows[i / width] * width + i % width]; };
  return tabulate<T>(rows.count * width, item).template as<uint8_t>();
}

void gather_column(Column &column, const Rows &rows) {
  const int64_t all = column.rows();
  column.info.rows = rows.count;
  if (!column_has_values(&column.info)) return;
  column.nulls = gather_rows(column.nulls, all, rows);
  column.bytes = type_bytes(column.info.type) == 8
                     ? gather_rows(column.bytes.as<uint64_t>(), all, rows)
                     : gather_rows(column.bytes.as<uint32_t>(), all, rows);
}

std::vector<OrderTerm> order_terms_of(const Arguments &arguments, const Table &table) {
  std::vector<OrderTerm> terms;
  for (size_t i = 0, count = arguments.count("order_column"); i < count; i++)
    terms.push_back({Comparable(table[arguments.integer({"order_column", i})]),
                     arguments.flag({"order_descending", i}),
                     arguments.flag({"order_nulls_first", i})});
  return terms;
}

}  // namespace

void apply_pushdown(const Arguments &arguments, Table &table) {
  int64_t all = 0;
  for (const Column &column : table.columns) all = greater(all, column.rows());

  Rows rows{all, {}};
  for (size_t i = 0, count = arguments.count("where_column"); i < count && rows.count > 0; i++)
    rows = filter(rows, Comparable(table[arguments.integer({"where_column", i})]),
                  arguments.integer({"where_accepts", i}), arguments.column({"where_values", i}));

  if (arguments.count("limit_rows") > 0) {
    const int64_t limit = lesser(arguments.integer("limit_rows"), rows.count);
    const std::vector<OrderTerm> terms = order_terms_of(arguments, table);
    if (!terms.empty() && limit > 0)
      rows = first_in_order(narrow(rows, terms[0], limit), terms, limit);
    rows.count = limit;
  }

  if (rows.count == all && rows.listed.empty()) return;
  for (Column &column : table.columns) gather_column(column, rows);
}

}  // namespace gpugraph
