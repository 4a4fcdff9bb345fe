// Sorting, grouping and searching the coordinates of sparse tensors. See coordinates.h.
#include "forms/coordinates.h"

#include "primitives/reduce.h"

namespace gpugraph {
namespace {

// The least and the greatest sortable coordinate on one axis.
struct Extent {
  uint64_t least;
  uint64_t most;

  DEVICE Extent operator+(const Extent &other) const {
    return {lesser(least, other.least), greater(most, other.most)};
  }
};

Array<Extent> measure_axes(const Coordinates &entries) {
  std::vector<Array<Extent>> extents;
  extents.reserve(entries.rank);
  for (int64_t axis = 0; axis < entries.rank; axis++)
    extents.push_back(reduce(entries.size(), Extent{UINT64_MAX, 0}, [=] DEVICE(int64_t i) {
      uint64_t number = sortable(entries.at(i, axis));
      return Extent{number, number};
    }));
  return concatenate(extents);
}

int bits_of(Extent extent) {
  return extent.most == extent.least ? 0 : 64 - __builtin_clzll(extent.most - extent.least);
}

// From the last axis to the first, with as many axes in each sort as their extents fit in a word.
Order sort_entries(const Coordinates &entries) {
  Order order = identity_order(entries.size());
  if (order.size() < 2) return order;
  Array<Extent> extents = measure_axes(entries);
  std::vector<Extent> known = extents.read_all();

  for (int64_t last = entries.rank; last > 0;) {
    int64_t first = last;
    int bits = 0;
    while (first > 0 && bits + bits_of(known[first - 1]) <= 64) bits += bits_of(known[--first]);
    sort_order_by(order, bits, [=] DEVICE(uint32_t i) {
      uint64_t word = 0;
      for (int64_t axis = first; axis < last; axis++) {
        Extent extent = extents[axis];
        int width = 64 - leading_zeros(extent.most - extent.least);
        word = (width == 64 ? 0 : word << width) | (sortable(entries.at(i, axis)) - extent.least);
      }
      return word;
    });
    backend::synchronize();  // lets a cancel in between the sorts
    last = first;
  }
  return order;
}

}  // namespace

std::string Coordinates::describe(int64_t point) const {
  constexpr size_t longest = 160;
  std::string text;
  for (Key key : keys.slice(point * rank, rank).read_all()) {
    if (text.size() > longest) return text + ", ...)";
    text += (text.empty() ? "(" : ", ") + std::to_string(key);
  }
  return text + ")";
}

Grouping group_entries(const Coordinates &entries) {
  Order order = sort_entries(entries);
  Selection starts = select(order.size(), [=] DEVICE(int64_t i) {
    return i == 0 || entries.compare(order[i - 1], entries, order[i]) != 0;
  });
  Array<uint32_t> firsts = collect<uint32_t>(starts, [=] DEVICE(int64_t i) { return order[i]; });
  Array<Key> keys = tabulate<Key>(starts.count * entries.rank, [=] DEVICE(int64_t i) {
    return entries.at(firsts[i / entries.rank], i % entries.rank);
  });
  const Coordinates points{keys, entries.rank};
  verify_each(starts.count - 1,
              [=] DEVICE(int64_t i) { INVARIANT(points.compare(i, points, i + 1) < 0); });
  return {points, order, starts};
}

Array<SortedPlace> place_points(const Coordinates &own, const Coordinates &other) {
  int64_t count = other.size();
  return tabulate<SortedPlace>(own.size(), [=] DEVICE(int64_t point) {
    int64_t rank =
        partition_point(0, count, [&](int64_t i) { return other.compare(i, own, point) < 0; });
    return SortedPlace{rank, rank < count && other.compare(rank, own, point) == 0};
  });
}

}  // namespace gpugraph
