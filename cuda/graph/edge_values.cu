// Sorting edges by their values, from the least significant on. See edge_values.h.
#include "graph/edge_values.h"

namespace gpugraph {
namespace {

template <class T>
void sort_by_column(Order &order, const Array<Offset> &edges, const Nullable<T> &values) {
  if (values.size() == 0) return;
  sort_order_by(order, 64, [=] DEVICE(uint32_t i) {
    return values.is_null(edges[i]) ? 0 : sortable(values[edges[i]]);
  });
  if (!values.nulls.empty())
    sort_order_by(order, 1, [=] DEVICE(uint32_t i) { return uint64_t{values.nulls[edges[i]]}; });
}

// Only zeros and NaNs can tie while their bits differ. Giving the rest one number spares the CPU's
// sort its moves.
void sort_by_bits(Order &order, const Array<Offset> &edges, const Nullable<double> &weights) {
  if (weights.size() == 0) return;
  sort_order_by(order, 64, [=] DEVICE(uint32_t i) {
    double weight = weights[edges[i]];
    return weight < 0 || weight > 0 ? 0 : detail::weight_bits(weights, edges[i]);
  });
}

bool has_flag(const Array<uint8_t> &flags, uint8_t value) {
  return find_first(flags.size(), [=] DEVICE(int64_t i) { return flags[i] == value; }) >= 0;
}

}  // namespace

Order order_by_values(const EdgeValues &values, const Array<Offset> &edges) {
  Order order = identity_order(edges.size());
  if (edges.size() < 2) return order;
  sort_by_column(order, edges, values.times);
  sort_by_bits(order, edges, values.weights);
  sort_by_column(order, edges, values.weights);
  sort_by_column(order, edges, values.ids);
  return order;
}

void drop_needless_nulls(EdgeValues &values) {
  if (!values.ids.nulls.empty() && !has_flag(values.ids.nulls, 0)) values.ids = {};
  for (Array<uint8_t> *nulls : {&values.weights.nulls, &values.ids.nulls, &values.times.nulls})
    if (!has_flag(*nulls, 1)) *nulls = {};
}

}  // namespace gpugraph
