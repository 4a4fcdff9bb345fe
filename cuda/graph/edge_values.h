// What edges carry besides their ends, and the order in which that puts parallel edges.
//
// The order is by id and weight, each as PostgreSQL sorts it with NULLs last, then by the weight's
// bits, which tell the two zeros and the NaNs apart, and then by time. So two edges tie only if no
// one could tell them apart, and a graph does not depend on the order in which its rows arrived.
// Time comes last so that a graph with times is, in all else, the graph without them.
#pragma once

#include "primitives/sort.h"
#include "tables/table.h"

namespace gpugraph {

// Each column may be empty, and then compares as NULL.
struct EdgeValues {
  Nullable<double> weights;
  Nullable<int64_t> ids;
  Nullable<int64_t> times;

  bool empty() const { return weights.size() == 0 && ids.size() == 0 && times.size() == 0; }
};

namespace detail {

DEVICE inline int compare_unsigned(uint64_t a, uint64_t b) { return a < b ? -1 : a > b ? 1 : 0; }

template <class T>
DEVICE bool is_missing(const Nullable<T> &column, int64_t i) {
  return column.size() == 0 || column.is_null(i);
}

template <class T>
DEVICE int compare_values(const Nullable<T> &a, int64_t i, const Nullable<T> &b, int64_t j) {
  if (is_missing(a, i) || is_missing(b, j))
    return compare_unsigned(is_missing(a, i), is_missing(b, j));
  return compare_unsigned(sortable(a[i]), sortable(b[j]));
}

DEVICE inline uint64_t weight_bits(const Nullable<double> &weights, int64_t i) {
  return is_missing(weights, i) ? 0 : bit_cast<uint64_t>(weights[i]);
}

}  // namespace detail

// Edge i of `a` against edge j of `b`: negative, zero or positive.
DEVICE inline int compare(const EdgeValues &a, int64_t i, const EdgeValues &b, int64_t j) {
  int order = detail::compare_values(a.ids, i, b.ids, j);
  if (order == 0) order = detail::compare_values(a.weights, i, b.weights, j);
  if (order == 0)
    order = detail::compare_unsigned(detail::weight_bits(a.weights, i),
                                     detail::weight_bits(b.weights, j));
  return order != 0 ? order : detail::compare_values(a.times, i, b.times, j);
}

// A stable order of `edges` by their values.
Order order_by_values(const EdgeValues &values, const Array<Offset> &edges);

// Drops NULL flags of which none is set, and ids that are all NULL. Waits if there are any flags.
void drop_needless_nulls(EdgeValues &values);

}  // namespace gpugraph
