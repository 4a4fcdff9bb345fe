// From a relation's uploaded rows to the object that other operators take. An object shares no
// memory with its upload, which has spare room and is about to be freed.
#include "dispatch/operator.h"
#include "graph/graph.h"
#include "keys/input.h"

namespace gpugraph {
namespace {

Result build_numbered_map(const Nullable<Key> &keys) {
  auto map = std::make_unique<Map>();
  Numbering numbering = number_ascending(keys);
  map->nodes = numbering.to_map();
  if (numbering.size() < keys.size()) map->counts = numbering.counts();
  return map;
}

Result build_stored_map(const Nullable<Key> &all_keys, const Nullable<int64_t> &all_numbers) {
  Array<int64_t> rows = positions_of(select(all_keys.size(), [=] DEVICE(int64_t i) {
    return !all_keys.is_null(i) && !all_numbers.is_null(i);
  }));
  Array<Key> keys = gather(all_keys.values, rows);
  Numbering by_key = number_ascending({keys, {}});
  require_unique(by_key, "key", key_text);
  Numbering by_number = number_ascending({gather(all_numbers.values, rows), {}});
  require_unique(by_number, "idx", [](Key idx) { return std::to_string(idx); });

  for_each(keys.size(), [=] DEVICE(int64_t i) {
    Node position = by_number.number_of_item(i);
    by_key.slot_numbers[by_key.item_slots[i]] = position;
    by_key.keys[position] = keys[i];
  });
  auto map = std::make_unique<Map>();
  map->nodes = by_key.to_map();
  map->stored_numbers = by_number.keys;
  return map;
}

}  // namespace

OPERATOR(build_graph)(const Arguments &arguments) {
  const auto &rows = arguments.object<Table>("rows");
  return build_graph(rows[0].as<Key>(), rows[1].as<Key>(), rows[2].as<double>(),
                     rows[3].as<int64_t>(),
                     rows.columns.size() > 4 ? rows[4].as<int64_t>() : Nullable<int64_t>());
}

OPERATOR(build_map)(const Arguments &arguments) {
  const auto &rows = arguments.object<Table>("rows");
  if (rows[1].info.storage == STORAGE_ABSENT) return build_numbered_map(rows[0].as<Key>());
  return build_stored_map(rows[0].as<Key>(), rows[1].as<int64_t>());
}

}  // namespace gpugraph
