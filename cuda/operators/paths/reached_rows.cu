// Putting what searches have reached in order, and the results of their batches together.
#include "operators/paths/reached_rows.h"

namespace gpugraph {
namespace {

Array<Place> places_in_order(const Origins &origins, const Reached &reached) {
  const Places places = reached.places;
  Order order = positions_of<uint32_t>(select(
      places.size, [=] DEVICE(int64_t i) { return reached.contains(static_cast<Place>(i)); }));
  if (places.is_hashed())
    sort_order_by(order, bits_for(places.node_count),
                  [=] DEVICE(Place place) { return places.at(place).node; });
  sort_order_by(order, reached.distance_bits,
                [=] DEVICE(Place place) { return reached.sortable_distance(place); });
  if (origins.searches() > 1)
    sort_order_by(order, bits_for(origins.searches()),
                  [=] DEVICE(Place place) { return places.at(place).search; });
  return order.as<Place>();
}

// Merges two lists in order: a row's new position is its own rank plus its rank in the other list.
Array<Place> with_absent_starts(const ReachedRows &rows, const Origins &origins) {
  const Array<Node> absent = positions_of<Node>(select(
      origins.starts.size(), [=] DEVICE(int64_t i) { return origins.starts[i] == no_node; }));
  if (absent.empty()) return rows.places;

  const int64_t count = rows.size();
  auto is_before = [=] DEVICE(int64_t row, Node start) {
    if (origins.apart) return rows.reached.places.at(rows.places[row]).search < start;
    return rows.distance(row) == 0 && rows.key(row) < rows.start_keys[start];
  };
  Array<Place> merged(count + absent.size());
  for_each(merged.size(), [=] DEVICE(int64_t i) {
    if (i < count) {
      auto precedes = [&](int64_t j) { return !is_before(i, absent[j]); };
      merged[i + partition_point(0, absent.size(), precedes)] = rows.places[i];
    } else {
      const Node start = absent[i - count];
      auto precedes = [&](int64_t row) { return is_before(row, start); };
      merged[i - count + partition_point(0, count, precedes)] = ~start;
    }
  });
  return merged;
}

}  // namespace

ReachedRows rows_of(const Graph &graph, const Array<Key> &start_keys, const Origins &origins,
                    const Reached &reached) {
  ReachedRows rows{places_in_order(origins, reached), reached, graph.nodes.keys, start_keys};
  rows.places = with_absent_starts(rows, origins);
  return rows;
}

std::vector<Column> concatenate_rows(const std::vector<std::vector<Column>> &parts) {
  std::vector<Column> whole = parts.front();
  for (size_t i = 0; i < whole.size(); i++) {
    std::vector<Array<uint8_t>> bytes, nulls;
    whole[i].info.rows = 0;
    for (const std::vector<Column> &part : parts) {
      bytes.push_back(part[i].bytes);
      nulls.push_back(part[i].nulls);
      whole[i].info.rows += part[i].rows();
      // A part without rows cannot tell whether the column has NULLs.
      if (part[i].rows() > 0) whole[i].info.storage = part[i].info.storage;
    }
    whole[i].bytes = concatenate(bytes);
    whole[i].nulls = concatenate(nulls);
  }
  return whole;
}

}  // namespace gpugraph
