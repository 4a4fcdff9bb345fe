// The two kinds of map: one that numbers its keys, and one that stores the numbers it was given.
#include "keys/map_build.h"

#include "keys/key_codes.h"

namespace gpugraph {
namespace {

std::unique_ptr<Map> build_numbered_map(const Nullable<Key> &keys) {
  auto map = std::make_unique<Map>();
  Numbering numbering = number_ascending(keys);
  map->nodes = numbering.to_map();
  if (numbering.size() < keys.size()) map->counts = numbering.counts();
  return map;
}

std::unique_ptr<Map> build_stored_map(const Nullable<Key> &all_keys,
                                      const Nullable<int64_t> &all_numbers) {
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

std::unique_ptr<Map> build_map(const Nullable<Key> &keys, const Column &numbers) {
  if (numbers.info.storage == STORAGE_ABSENT) return build_numbered_map(keys);
  return build_stored_map(keys, numbers.as<int64_t>());
}

}  // namespace gpugraph
