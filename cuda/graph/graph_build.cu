// From rows to CSR: number the ends, pack each edge into one word, sort, and cut into rows.
#include "graph/edge_values.h"
#include "graph/graph.h"
#include "primitives/reduce.h"

namespace gpugraph {
namespace {

// Reuses the memory of the item slots, two of which make one edge.
Array<uint64_t> pack_edges(const Numbering &numbering, PairPacking packing) {
  Array<uint64_t> packed = numbering.item_slots.as<uint64_t>();
  for_each(packed.size(), [=] DEVICE(int64_t row) {
    struct Ends {
      Slot src, dst;
    };
    auto ends = bit_cast<Ends>(packed[row]);
    packed[row] =
        ends.src == no_slot || ends.dst == no_slot
            ? UINT64_MAX
            : packing.pack(numbering.slot_numbers[ends.src], numbering.slot_numbers[ends.dst]);
  });
  return packed;
}

template <class T>
Nullable<T> keep(const Nullable<T> &items, const Selection &rows) {
  Nullable<T> kept;
  if (items.size() > 0) kept.values = collect<T>(rows, [=] DEVICE(int64_t i) { return items[i]; });
  if (!items.nulls.empty())
    kept.nulls = collect<uint8_t>(rows, [=] DEVICE(int64_t i) { return items.nulls[i]; });
  return kept;
}

Array<int64_t> count_lone_rows(const Numbering &numbering) {
  return histogram(numbering.size(), numbering.item_slots.size() / 2, [=] DEVICE(int64_t row) {
    Slot src = numbering.item_slots[2 * row], dst = numbering.item_slots[2 * row + 1];
    return src == no_slot || dst == no_slot ? numbering.number_of_slot(lesser(src, dst)) : no_node;
  });
}

// A row with a NULL end names a node but is no edge.
void drop_half_edges(Array<uint64_t> &packed, EdgeValues &values) {
  const Array<uint64_t> all = packed;
  Selection whole = select(all.size(), [=] DEVICE(int64_t i) { return all[i] != UINT64_MAX; });
  packed = collect<uint64_t>(whole, [=] DEVICE(int64_t i) { return all[i]; });
  values = {keep(values.weights, whole), keep(values.ids, whole), keep(values.times, whole)};
}

template <class T>
void permute(const Array<T> &items, const Array<Offset> &places, const Array<Offset> &origins) {
  Array<T> moved = gather(items, origins);
  for_each(moved.size(), [=] DEVICE(int64_t i) { items[places[i]] = moved[i]; });
}

// Most edges have no parallel edge, so only those that do are sorted by id, weight and time.
void order_parallel_edges(const Array<uint64_t> &packed, int bits, const Graph &graph) {
  int64_t count = packed.size();
  Array<Offset> tied = positions_of(select(count, [=] DEVICE(int64_t i) {
    return (i > 0 && packed[i - 1] == packed[i]) || (i + 1 < count && packed[i + 1] == packed[i]);
  }));
  Order order = order_by_values({graph.weights, graph.ids, graph.times}, tied);
  sort_order_by(order, bits, [=] DEVICE(uint32_t i) { return packed[tied[i]]; });

  Array<Offset> origins = gather(tied, order);
  permute(graph.weights.values, tied, origins);
  permute(graph.weights.nulls, tied, origins);
  permute(graph.ids.values, tied, origins);
  permute(graph.ids.nulls, tied, origins);
  permute(graph.times.values, tied, origins);
  permute(graph.times.nulls, tied, origins);
}

// One column of values travels through the sort, which beats gathering it afterwards.
template <class T>
Array<T> sort_carrying(Array<uint64_t> &packed, int bits, const Array<T> &values) {
  Array<uint64_t> carried = values.template as<uint64_t>().clone();
  sort_pairs(packed, carried, bits);
  return carried.as<T>();
}

void sort_with_values(Array<uint64_t> &packed, int bits, const EdgeValues &values, Graph &graph) {
  const auto &[weights, ids, times] = values;
  if (times.size() == 0 && ids.size() == 0 && weights.nulls.empty()) {
    graph.weights.values = sort_carrying(packed, bits, weights.values);
  } else if (times.size() == 0 && weights.size() == 0 && ids.nulls.empty()) {
    graph.ids.values = sort_carrying(packed, bits, ids.values);
  } else {
    Order order = sort_with_order(packed, bits);
    graph.weights = gather(weights, order);
    graph.ids = gather(ids, order);
    graph.times = gather(times, order);
  }
}

}  // namespace

std::unique_ptr<Graph> build_graph(const Nullable<Key> &src, const Nullable<Key> &dst,
                                   const Nullable<double> &weights, const Nullable<int64_t> &ids,
                                   const Nullable<int64_t> &times) {
  auto graph = std::make_unique<Graph>();
  Numbering numbering = number_ascending(src, dst);
  graph->nodes = numbering.to_map();
  const bool has_null_ends = !src.nulls.empty() || !dst.nulls.empty();
  if (has_null_ends) graph->lone_rows = count_lone_rows(numbering);
  PairPacking packing(numbering.size(), numbering.size());
  Array<uint64_t> packed = pack_edges(numbering, packing);
  numbering = {};

  EdgeValues values{weights, ids, times};
  if (has_null_ends) drop_half_edges(packed, values);
  drop_needless_nulls(values);

  if (values.empty()) {
    sort_numbers(packed, packing.bits());
  } else {
    sort_with_values(packed, packing.bits(), values, *graph);
    order_parallel_edges(packed, packing.bits(), *graph);
  }

  graph->out = csr_from_sorted(packed, packing, graph->nodes.size());
  INVARIANT(has_null_ends || graph->out.edge_count() == src.size());
  graph->verify();
  return graph;
}

}  // namespace gpugraph
