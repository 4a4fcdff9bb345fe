// One launch looks up all the changed rows. See locate.h.
#include "pending/locate.h"

#include "conditions/shared_copy.h"
#include "pending/packed_lists.h"
#include "primitives/team.h"

namespace gpugraph {
namespace {

template <class T>
DEVICE T item_or(const T *items, int64_t i, T otherwise) {
  return items != nullptr ? items[i] : otherwise;
}

// The pointers are null for what the base does not have.
struct Locator {
  BaseKeys keys;
  RowShape shape;
  const RowAt *rows;
  const uint64_t *words;
  const uint8_t *nulls;
  AttributeViews of_rows;

  // of a graph
  AttributeViews of_edges = {};
  const Offset *offsets = nullptr;
  const Node *targets = nullptr;
  const int64_t *in_degrees = nullptr;
  const int64_t *lone_rows = nullptr;

  // of a map
  const int64_t *counts = nullptr;
  SortedList<int64_t> stored_numbers = {};

  DEVICE LocatedRow operator()(int64_t i) const {
    const RowAt row = rows[i];
    LocatedRow found{{locate_end(row, 0), locate_end(row, 1)}, 0, -1};
    if (shape.ends == 2) {
      find_edges(row, found);
    } else if (stored_numbers.size > 0) {
      const auto number = static_cast<int64_t>(words[row + 2]);
      if (stored_numbers.contains(number)) found.first = stored_numbers.count_below(number);
      found.equal_rows = found.first >= 0 && found.first == found.ends[0].position;
    } else {
      found.equal_rows = found.ends[0].mentions;
    }
    return found;
  }

  DEVICE bool is_null(RowAt row, int end) const {
    return end >= shape.ends || nulls[row + 1 + end] != 0;
  }

  DEVICE LocatedEnd locate_end(RowAt row, int end) const {
    if (is_null(row, end)) return {no_node, 0, 0};
    const WordKey key = shape.key(words + row, end);
    const Node position = keys.find(key);
    if (position == no_node)
      return {no_node, stored_numbers.size > 0 ? stored_numbers.size : keys.count_below(key), 0};
    if (shape.ends == 1) return {position, 0, item_or<int64_t>(counts, position, 1)};
    if (in_degrees == nullptr) return {position, 0, -1};
    return {position, 0,
            offsets[position + 1] - offsets[position] + in_degrees[position] +
                item_or<int64_t>(lone_rows, position, 0)};
  }

  DEVICE void find_edges(RowAt row, LocatedRow &found) const {
    const Node source = found.ends[0].position, target = found.ends[1].position;
    if (is_null(row, 0) || is_null(row, 1)) {
      const Node named = greater(source, target);
      if (named != no_node) found.equal_rows = item_or<int64_t>(lone_rows, named, 0);
    } else if (source != no_node && target != no_node) {
      auto order_of = [&](Offset edge) {
        if (targets[edge] != target) return targets[edge] < target ? -1 : 1;
        return compare(of_edges, edge, of_rows, row);
      };
      const Offset last = offsets[source + 1];
      found.first =
          partition_point(offsets[source], last, [&](Offset edge) { return order_of(edge) < 0; });
      found.equal_rows =
          partition_point(found.first, last, [&](Offset edge) { return order_of(edge) == 0; }) -
          found.first;
    }
  }
};

// A team writes its answers straight into the host's mailbox, which spares a copy and a wait.
struct LocateSome {
  Locator locator;
  int64_t first;
  int32_t count;
  LocatedRow *answers;

  DEVICE int32_t operator()(Team &team) const {
    team.for_each(count, [&](int i) { answers[i] = locator(first + i); });
    return count;
  }
};

std::vector<LocatedRow> locate_all(const Locator &locator, int64_t rows) {
  constexpr int64_t most_at_once = backend::mailbox_bytes / sizeof(LocatedRow);
  auto *answers = reinterpret_cast<LocatedRow *>(backend::mailbox());
  std::vector<LocatedRow> located;
  for (int64_t first = 0; first < rows; first += most_at_once) {
    const auto count = static_cast<int32_t>(lesser(rows - first, most_at_once));
    run_team(LocateSome{locator, first, count, answers}, {0, INT32_MAX});
    located.insert(located.end(), answers, answers + count);
  }
  return located;
}

bool fits_graph(const Graph &base, const RowShape &shape) {
  const auto *shared = dynamic_cast<const SharedCopy *>(&base);
  if (shared != nullptr &&
      (shared->kind != SharedCopy::Kind::graph || shared->attribute_columns() != shape.extras))
    return false;
  auto has = [&](Attributes::Place place) { return shape.has_column(shape.column_of(place)); };
  return shape.ends == 2 && shape.is_shared == (shared != nullptr) && base.out.edge_count() > 0 &&
         has(Attributes::weight) == (base.weights.size() > 0) &&
         has(Attributes::time) == (base.times.size() > 0) &&
         (has(Attributes::id) || base.ids.size() == 0);
}

}  // namespace

bool can_locate(const Input &base, const RowShape &shape) {
  if (base.nodes.size() == 0 || shape.has_words() != (base.dictionary.size() > 0)) return false;
  if (const auto *graph = dynamic_cast<const Graph *>(&base)) return fits_graph(*graph, shape);
  const auto *map = dynamic_cast<const Map *>(&base);
  return map != nullptr && shape.ends == 1 && shape.has_column(1) != map->stored_numbers.empty();
}

std::vector<LocatedRow> locate(const Input &base, const Journal &rows) {
  std::vector<RowAt> places;
  bool has_removals = false;
  for (RowAt row = 0; row < rows.end(); row = rows.next(row)) {
    places.push_back(row);
    has_removals |= rows.is_removed(row);
  }
  const auto *graph = dynamic_cast<const Graph *>(&base);
  const int64_t *in_degrees =
      graph != nullptr && has_removals ? graph->in_degrees().data() : nullptr;

  PackedLists packed(places, rows.words, rows.nulls);
  const auto *words = packed.list<uint64_t>(1).items;
  const auto *nulls = packed.list<uint8_t>(2).items;
  Locator locator{BaseKeys(base), rows.shape, packed.list<RowAt>(0).items,
                  words,          nulls,      rows.shape.attributes(words, nulls)};
  if (graph != nullptr) {
    locator.of_edges = views_of(graph->attributes());
    locator.offsets = graph->out.offsets.data();
    locator.targets = graph->out.targets.data();
    locator.in_degrees = in_degrees;
    locator.lone_rows = graph->lone_rows.data();
  } else {
    const auto &map = static_cast<const Map &>(base);
    locator.counts = map.counts.data();
    locator.stored_numbers = {map.stored_numbers.data(),
                              static_cast<int32_t>(map.stored_numbers.size())};
  }
  return locate_all(locator, rows.rows);
}

}  // namespace gpugraph
