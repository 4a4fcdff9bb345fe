// Bringing a built input up to date: merge_<kind> gives what build_<kind> would for the changed
// relation, and shares with `base` the arrays that stay as they were.
//
// `rows` has the columns of a build. Its first `removed` rows are taken away, and the rest are
// added. A removed row that is not there is an error, as is anything that a build would refuse.
#include "operators/inputs/merge.h"

#include "graph/features.h"
#include "graph/word_rows.h"
#include "keys/input.h"
#include "keys/key_changes.h"
#include "operators/inputs/graph_merge.h"

namespace gpugraph {
namespace {

constexpr int64_t no_row = -1;

Result merge_numbered_map(const Map &base, const Nullable<Key> &keys, int64_t removed) {
  const Numbering named = number_ascending(keys);
  const Array<int64_t> counts = zeros<int64_t>(named.size());
  for_each(keys.size(), [=] DEVICE(int64_t row) {
    Node change = named.number_of_item(row);
    if (change != no_node) atomic_add(counts[change], row < removed ? int64_t{-1} : int64_t{1});
  });
  const ItemsOr<int64_t> old_counts{base.counts, 1};
  const KeyChanges changes =
      plan_key_changes(base.nodes.keys, named.keys, [=] DEVICE(int64_t change, Node position) {
        if (position != no_node) counts[change] += old_counts(position);
        return counts[change];
      });

  auto map = std::make_unique<Map>();
  map->nodes = merge_key_map(base.nodes, changes);
  auto repeats = [=] DEVICE(int64_t change) { return counts[change] > 1; };
  if (!base.counts.empty() || find_first(counts.size(), repeats) >= 0)
    map->counts = spliced<int64_t>(changes.splice, old_counts, ItemsOr<int64_t>{counts});
  return map;
}

// Changes to a relation that has one row for each key.
struct RowChanges {
  KeyChanges keys;
  Array<int64_t> added_rows;  // by change, or no_row
};

// A row with a NULL is skipped, as in a build.
Numbering number_whole_rows(const Nullable<Key> &keys, const Array<uint8_t> &value_nulls) {
  if (value_nulls.empty()) return number_ascending(keys);
  return number_ascending({keys.values, tabulate<uint8_t>(keys.size(), [=] DEVICE(int64_t row) {
                             return keys.is_null(row) || value_nulls[row] != 0;
                           })});
}

RowChanges plan_rows(const Array<Key> &old_keys, const WordRows &old_values, const Numbering &named,
                     const WordRows &values, int64_t removed) {
  constexpr int64_t many_rows = -2;
  const Array<int64_t> removed_rows = all_ones<int64_t>(named.size());
  const Array<int64_t> added_rows = all_ones<int64_t>(named.size());
  for_each(named.item_slots.size(), [=] DEVICE(int64_t row) {
    Node change = named.number_of_item(row);
    if (change == no_node) return;
    int64_t &own = row < removed ? removed_rows[change] : added_rows[change];
    if (atomic_compare_swap(own, int64_t{no_row}, row) != no_row)
      atomic_store(own, int64_t{many_rows});
  });

  auto rows_left = [=] DEVICE(int64_t change, Node position) {
    int64_t gone = removed_rows[change], come = added_rows[change];
    bool fits = gone != many_rows && come != many_rows && (gone != no_row) == (position != no_node);
    for (int64_t k = 0; fits && gone != no_row && k < values.width; k++)
      fits = values[gone][k] == old_values[position][k];
    return fits ? int64_t{come != no_row} : int64_t{-1};
  };
  return {plan_key_changes(old_keys, named.keys, rows_left), added_rows};
}

Array<uint32_t> merge_values(const WordRows &old_values, const WordRows &values,
                             const RowChanges &changes) {
  const Array<int64_t> added_rows = changes.added_rows;
  // An old position, or the complement of a changed row.
  const Array<int64_t> origins = spliced<int64_t>(
      changes.keys.splice, [] DEVICE(int64_t position) { return position; },
      [=] DEVICE(int64_t change) { return ~added_rows[change]; });
  return pick_rows(old_values, values, origins);
}

// A stored map is ordered by its numbers, not by its keys. So plan_rows is given the numbers where
// it expects keys, and the keys where it expects values.
Result merge_stored_map(const Map &base, const Table &rows, int64_t removed) {
  const WordRows old_keys = word_rows(base.nodes.keys), keys = word_rows(rows[0]);
  const RowChanges changes =
      plan_rows(base.stored_numbers, old_keys,
                number_whole_rows(rows[1].as<int64_t>(), rows[0].nulls), keys, removed);
  const Numbering by_key =
      number_by_first_occurrence({merge_values(old_keys, keys, changes).as<Key>(), {}});
  require_unique(by_key, "key", key_text);

  auto map = std::make_unique<Map>();
  map->nodes = by_key.to_map();
  map->stored_numbers = merge_keys(base.stored_numbers, changes.keys);
  return map;
}

Result merge_rows(const Arguments &arguments) {
  const auto &base = arguments.object<Features>("base");
  const auto &rows = arguments.object<Table>("rows");
  const Numbering named = number_whole_rows(rows[0].as<Key>(), rows[1].nulls);
  if (named.size() == 0) return base.clone();
  const ColumnInfo &info = rows[1].info;
  if (base.nodes.size() > 0) require_same_shape(base.values.info, info);

  const WordRows old_values = word_rows(base.values), values = word_rows(rows[1]);
  const RowChanges changes =
      plan_rows(base.nodes.keys, old_values, named, values, removed_rows(arguments));
  const int64_t count = changes.keys.splice.size;
  Column merged(merge_values(old_values, values, changes).as<uint8_t>(), count,
                count == 0 ? Features::no_shape : info.shape);
  merged.info.type = info.type;
  return std::make_unique<Features>(merge_key_map(base.nodes, changes.keys), merged,
                                    base.may_have_nulls || has_null_element(rows[1]));
}

}  // namespace

int64_t removed_rows(const Arguments &arguments) {
  int64_t removed = arguments.integer("removed");
  if (removed < 0 || removed > arguments.column("rows").rows())
    throw Error(sqlstate::internal, "more rows are removed than were sent");
  return removed;
}

void require_same_shape(const ColumnInfo &old, const ColumnInfo &changed) {
  if (changed.type != old.type || !shapes_equal(changed.shape, old.shape))
    throw Error(sqlstate::shape_mismatch, "features differ in type or shape: %s and %s",
                shape_text(old.shape).c_str(), shape_text(changed.shape).c_str());
}

OPERATOR(merge_graph)(const Arguments &arguments) {
  const auto &rows = arguments.object<Table>("rows");
  return merge_graph(arguments.object<Graph>("base"), rows[0].as<Key>(), rows[1].as<Key>(),
                     attributes_of_rows(rows.columns), removed_rows(arguments))
      .graph;
}

OPERATOR(merge_map)(const Arguments &arguments) {
  const auto &base = arguments.object<Map>("base");
  const auto &rows = arguments.object<Table>("rows");
  bool has_numbers = rows[1].info.storage != STORAGE_ABSENT;
  if (base.nodes.size() > 0 && has_numbers == base.stored_numbers.empty())
    throw Error(sqlstate::invalid_argument, "the changes have other columns than the map");
  if (has_numbers) return merge_stored_map(base, rows, removed_rows(arguments));
  return merge_numbered_map(base, rows[0].as<Key>(), removed_rows(arguments));
}

OPERATOR(merge_vector)(const Arguments &arguments) { return merge_rows(arguments); }
OPERATOR(merge_times)(const Arguments &arguments) { return merge_rows(arguments); }
OPERATOR(merge_features)(const Arguments &arguments) { return merge_rows(arguments); }

}  // namespace gpugraph
