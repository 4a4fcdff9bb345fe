// Choosing, building, searching and patching the indexes of a shared copy. See attribute_index.h.
#include "conditions/attribute_index.h"

#include <algorithm>

namespace gpugraph {
namespace {

// A pass over fewer edges than this costs no more than a search of an index.
constexpr int64_t fewest_indexed_edges = 4096;
constexpr int64_t sample_size = 1024;
// The edges that an index finds must be sorted, so beyond this share a pass over all is quicker.
constexpr double most_indexed_share = 1.0 / 32;
constexpr double most_share_of_few = 1.0 / 256;
constexpr size_t most_tests_in_cover = 8;

// An edge's attribute, in the order of an index: NULLs come last.
struct IndexKey {
  WideValue value;   // zero for NULL
  uint64_t is_null;  // a whole word, so that the host reads no padding

  HOST_DEVICE bool operator<(const IndexKey &other) const {
    return is_null != other.is_null ? is_null < other.is_null : value < other.value;
  }
};

DEVICE IndexKey key_of(const WideAttribute &attribute, Offset edge) {
  return attribute.is_null(edge) ? IndexKey{{0, 0}, true} : IndexKey{attribute[edge], false};
}

// Both forms have a variant for each attribute.
int variant_of(int column, int words) { return 2 * column + words - 1; }

struct AttributeIndex {
  Order edges;  // by key, and then ascending
};

// The keys of some edges, on the host. It only guides choices, so no result depends on it.
struct AttributeSample {
  std::vector<IndexKey> keys;
};

AttributeSample take_sample(const WideAttribute &attribute, int64_t edge_count) {
  auto draw = [=] DEVICE(int64_t i) {
    return key_of(attribute, static_cast<Offset>(multiply_high(mix(i), edge_count)));
  };
  return {tabulate<IndexKey>(sample_size, draw).read_all()};
}

double estimate_share(const SharedCopy &copy, const Clause &test) {
  const auto &sample = copy.derived<AttributeSample>(variant_of(test.column, test.words), [&] {
    return take_sample(copy.attribute(test.column, test.words), copy.out.edge_count());
  });
  const auto count = static_cast<int64_t>(test.ranges.size());
  auto passes = [&](const IndexKey &key) {
    return key.is_null ? test.accepts_null : is_in_ranges(key.value, test.ranges.data(), count);
  };
  return static_cast<double>(std::count_if(sample.keys.begin(), sample.keys.end(), passes)) /
         sample_size;
}

bool names_values(const Clause &test) {
  return std::none_of(test.ranges.begin(), test.ranges.end(),
                      [](const ValueRange &range) { return range.least < range.greatest; });
}

// Some tests, of which a row must pass at least one if it is to pass a clause.
struct Cover {
  std::vector<const Clause *> tests;
  double share = INFINITY;  // of the rows that pass those tests; infinite if there is no cover
};

enum class Tests { any, naming_values };

Cover smallest_cover(const SharedCopy &copy, const Clause &clause, Tests allowed) {
  if (clause.kind == CONDITION_TEST) {
    if (allowed == Tests::naming_values && !names_values(clause)) return {};
    return {{&clause}, estimate_share(copy, clause)};
  }
  Cover cover{{}, clause.kind == CONDITION_AND ? INFINITY : 0.0};
  for (const Clause &part : clause.parts) {
    const Cover of_part = smallest_cover(copy, part, allowed);
    if (clause.kind == CONDITION_OR) {
      cover.tests.insert(cover.tests.end(), of_part.tests.begin(), of_part.tests.end());
      cover.share += of_part.share;
      if (cover.tests.size() > most_tests_in_cover) return {};
    } else if (of_part.share < cover.share) {
      cover = of_part;
    }
  }
  return cover;
}

Cover cover_of(const Filter &filter, Tests allowed) {
  const int64_t edges = filter.copy.out.edge_count();
  if (edges < fewest_indexed_edges || edges > UINT32_MAX) return {};
  return smallest_cover(filter.copy, filter.condition, allowed);
}

// A stable order of `count` items by key_at(i).
template <class KeyAt>
Order order_by_keys(int64_t count, bool is_wide, bool has_nulls, KeyAt key_at) {
  Order order = identity_order(count);
  if (count < 2) return order;
  if (is_wide)
    sort_order_by(order, 64, [=] DEVICE(uint32_t i) { return sortable(key_at(i).value.low); });
  sort_order_by(order, 64, [=] DEVICE(uint32_t i) { return sortable(key_at(i).value.high); });
  if (has_nulls) sort_order_by(order, 1, [=] DEVICE(uint32_t i) { return key_at(i).is_null; });
  return order;
}

AttributeIndex build_index(const WideAttribute &attribute, int64_t edge_count) {
  return {order_by_keys(edge_count, attribute.low != nullptr, attribute.high.nulls != nullptr,
                        [=] DEVICE(Offset edge) { return key_of(attribute, edge); })};
}

void verify_index(const AttributeIndex &index, const WideAttribute &attribute) {
  const Order edges = index.edges;
  verify_each(edges.size() - 1, [=] DEVICE(int64_t i) {
    const IndexKey key = key_of(attribute, edges[i]), next = key_of(attribute, edges[i + 1]);
    INVARIANT(key < next || (!(next < key) && edges[i] < edges[i + 1]));
  });
}

// The edges that pass one test, in the order of the index. Waits for the device.
Array<uint64_t> search_index(const SharedCopy &copy, const Clause &test) {
  const WideAttribute attribute = copy.attribute(test.column, test.words);
  const Order edges =
      copy.derived<AttributeIndex>(variant_of(test.column, test.words),
                                   [&] { return build_index(attribute, copy.out.edge_count()); })
          .edges;

  // Each range has two bounds, and so have the NULLs. A thread finds one bound.
  std::vector<IndexKey> listed;
  for (const ValueRange &range : test.ranges)
    listed.insert(listed.end(), {{range.least, false}, {range.greatest, false}});
  if (test.accepts_null) listed.insert(listed.end(), 2, {{0, 0}, true});
  const Array<IndexKey> bounds = to_device(listed);
  const Array<int64_t> places = tabulate<int64_t>(bounds.size(), [=] DEVICE(int64_t i) {
    const IndexKey bound = bounds[i];
    return partition_point(0, edges.size(), [&](int64_t entry) {
      const IndexKey key = key_of(attribute, edges[entry]);
      return i % 2 == 0 ? key < bound : !(bound < key);
    });
  });
  const Segments runs = segments_from_sizes(
      places.size() / 2, [=] DEVICE(int64_t run) { return places[2 * run + 1] - places[2 * run]; });
  return tabulate<uint64_t>(runs.total, [=] DEVICE(int64_t i) {
    const int64_t run = runs.owner(i);
    return edges[places[2 * run] + i - runs.offsets[run]];
  });
}

// The edges that have one key already ascend.
bool has_one_key(const Cover &cover) {
  if (cover.tests.size() != 1) return false;
  const Clause &test = *cover.tests[0];
  return names_values(test) && test.ranges.size() + test.accepts_null <= 1;
}

bool is_one_test(const Clause &clause) {
  return clause.kind == CONDITION_TEST ||
         (clause.parts.size() == 1 && is_one_test(clause.parts[0]));
}

Array<Offset> find_in_cover(const Filter &filter, const Cover &cover) {
  std::vector<Array<uint64_t>> parts;
  for (const Clause *test : cover.tests) parts.push_back(search_index(filter.copy, *test));
  Array<uint64_t> sorted = concatenate(parts);
  parts.clear();
  if (!has_one_key(cover)) sort_numbers(sorted, bits_for(filter.copy.out.edge_count()));

  Array<Offset> edges = sorted.as<Offset>();
  if (is_one_test(filter.condition)) return edges;
  const EdgeTest passes = filter.edge_test();
  const Selection passing = select(edges.size(), [=] DEVICE(int64_t i) {
    return (i == 0 || edges[i - 1] != edges[i]) && passes(edges[i]);
  });
  return collect<Offset>(passing, [=] DEVICE(int64_t i) { return edges[i]; });
}

// The edges of one key ascend, so an edit's place among the edges tells its place among those.
AttributeIndex merge_index(const Order &old, const WideAttribute &before,
                           const WideAttribute &after, bool is_wide, const Splice &edges) {
  // An edit that does nothing comes last among the edges, and as a NULL it stays last.
  const Array<IndexKey> keys = tabulate<IndexKey>(edges.edits.size(), [=] DEVICE(int64_t i) {
    const Edit edit = edges.edits[i];
    if (edit.removes) return key_of(before, edit.place);
    return edit.adds ? key_of(after, edges.new_place(i)) : IndexKey{{0, 0}, true};
  });
  const Order order =
      order_by_keys(keys.size(), is_wide, true, [=] DEVICE(int64_t i) { return keys[i]; });
  auto find_place = [=] DEVICE(int64_t i) {
    Edit edit = edges.edits[order[i]];
    const IndexKey own = keys[order[i]];
    const Offset edge = edit.place;
    edit.place = partition_point(0, old.size(), [&](int64_t entry) {
      const IndexKey key = key_of(before, old[entry]);
      return key < own || (!(own < key) && old[entry] < edge);
    });
    return edit;
  };
  const Splice entries = plan_merge(old.size(), tabulate<Edit>(order.size(), find_place));
  auto added = [=] DEVICE(int64_t i) { return static_cast<uint32_t>(edges.new_place(order[i])); };
  return {spliced<uint32_t>(entries, ItemsOr<uint32_t>{old}, added, moves_of(edges))};
}

}  // namespace

std::optional<Array<Offset>> find_by_index(const Filter &filter) {
  const Cover cover = cover_of(filter, Tests::any);
  if (cover.share > most_indexed_share) return std::nullopt;
  try {
    return find_in_cover(filter, cover);
  } catch (const Error &error) {
    if (strcmp(error.failure.sqlstate, sqlstate::out_of_memory) != 0) throw;
    return std::nullopt;
  }
}

bool names_few_rows(const Filter &filter) {
  return cover_of(filter, Tests::naming_values).share <= most_share_of_few;
}

void merge_indexes(const SharedCopy &base, const SharedCopy &merged, const GraphEdits &edits) {
  if (merged.out.edge_count() > UINT32_MAX) return;
  for (int column = 0; column < base.attribute_columns(); column++) {
    for (int words = 1; words <= 2; words++) {
      const auto *old = base.derived_if_built<AttributeIndex>(variant_of(column, words));
      if (old == nullptr) continue;
      const WideAttribute after = merged.attribute(column, words);
      auto patch = [&] {
        return merge_index(old->edges, base.attribute(column, words), after, words == 2,
                           edits.edges);
      };
      try {
        verify_index(merged.derived<AttributeIndex>(variant_of(column, words), patch), after);
      } catch (const Error &error) {
        // A merge must not fail, and so cause a read, for want of room for an index.
        if (strcmp(error.failure.sqlstate, sqlstate::out_of_memory) != 0) throw;
      }
    }
  }
}

}  // namespace gpugraph
