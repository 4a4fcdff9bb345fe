// From rows to CSR: number the ends, pack each edge into one word, sort, and cut into rows.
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

Attribute keep(const Attribute &items, const Selection &rows) {
  Attribute kept;
  if (items.size() > 0)
    kept.values = collect<int64_t>(rows, [=] DEVICE(int64_t i) { return items[i]; });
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
void drop_half_edges(Array<uint64_t> &packed, Attributes &attributes) {
  const Array<uint64_t> all = packed;
  Selection whole = select(all.size(), [=] DEVICE(int64_t i) { return all[i] != UINT64_MAX; });
  packed = collect<uint64_t>(whole, [=] DEVICE(int64_t i) { return all[i]; });
  for (Attribute &each : attributes.columns) each = keep(each, whole);
}

template <class T>
void permute(const Array<T> &items, const Array<Offset> &places, const Array<Offset> &origins) {
  Array<T> moved = gather(items, origins);
  for_each(moved.size(), [=] DEVICE(int64_t i) { items[places[i]] = moved[i]; });
}

// Most edges have no parallel edge, so only those that do are sorted by their attributes.
void order_parallel_edges(const Array<uint64_t> &packed, int bits, const Attributes &attributes) {
  int64_t count = packed.size();
  Array<Offset> tied = positions_of(select(count, [=] DEVICE(int64_t i) {
    return (i > 0 && packed[i - 1] == packed[i]) || (i + 1 < count && packed[i + 1] == packed[i]);
  }));
  Order order = order_by_attributes(attributes, tied);
  sort_order_by(order, bits, [=] DEVICE(uint32_t i) { return packed[tied[i]]; });

  Array<Offset> origins = gather(tied, order);
  for (const Attribute &each : attributes.columns) {
    permute(each.values, tied, origins);
    permute(each.nulls, tied, origins);
  }
}

// Replaces the attributes by sorted copies. A lone attribute without NULLs travels through the
// sort, which beats gathering it afterwards.
void sort_with_attributes(Array<uint64_t> &packed, int bits, Attributes &attributes) {
  for (Attribute &each : attributes.columns) {
    if (attributes.present() > 1 || each.size() == 0 || !each.nulls.empty()) continue;
    Array<uint64_t> carried = each.values.as<uint64_t>().clone();
    sort_pairs(packed, carried, bits);
    each.values = carried.as<int64_t>();
    return;
  }
  const Order order = sort_with_order(packed, bits);
  for (Attribute &each : attributes.columns) each = gather(each, order);
}

}  // namespace

Attributes attributes_of_rows(const std::vector<Column> &columns) {
  return {columns.at(2).as<double>(), columns.at(3).as<int64_t>(),
          columns.size() > 4 ? columns[4].as<int64_t>() : Attribute{}};
}

std::unique_ptr<Graph> build_graph(const Nullable<Key> &src, const Nullable<Key> &dst,
                                   Attributes attributes) {
  auto graph = std::make_unique<Graph>();
  Numbering numbering = number_ascending(src, dst);
  graph->nodes = numbering.to_map();
  const bool has_null_ends = !src.nulls.empty() || !dst.nulls.empty();
  if (has_null_ends) graph->lone_rows = count_lone_rows(numbering);
  PairPacking packing(numbering.size(), numbering.size());
  Array<uint64_t> packed = pack_edges(numbering, packing);
  numbering = {};

  if (has_null_ends) drop_half_edges(packed, attributes);
  drop_needless_nulls(attributes);

  if (attributes.present() == 0) {
    sort_numbers(packed, packing.bits());
    // An upload without rows may still have memory, which the graph must not keep alive.
    for (Attribute &each : attributes.columns) each = {};
  } else {
    sort_with_attributes(packed, packing.bits(), attributes);
    order_parallel_edges(packed, packing.bits(), attributes);
  }

  graph->set_attributes(attributes);
  graph->out = csr_from_sorted(packed, packing, graph->nodes.size());
  INVARIANT(has_null_ends || graph->out.edge_count() == src.size());
  graph->verify();
  return graph;
}

}  // namespace gpugraph
