// Bringing a KeyMap up to date without hashing its keys again.
//
// The table is copied with its numbers moved. A key that goes keeps its slot, with no number, so
// that searches still pass over it. Once too many slots are taken, the table is built afresh.
#include "keys/key_changes.h"

namespace gpugraph {
namespace {

// A new table has about 44 slots of 100 taken.
constexpr int64_t most_taken_of_100 = 60;

DEVICE Slot claim_slot(const Probing &probing, const Array<KeyMap::Entry> &entries, Key key) {
  if (key == empty_key) return probing.capacity;
  for (Slot slot = probing.home(key);; slot = probing.next(slot)) {
    Key seen = atomic_compare_swap(entries[slot].key, empty_key, key);
    if (seen == empty_key || seen == key) return slot;
  }
}

Array<KeyMap::Entry> patch_entries(const KeyMap &old, const KeyChanges &changes) {
  const Moves moves = moves_of(changes.splice);
  auto entries = tabulate<KeyMap::Entry>(old.entries.size(), [=] DEVICE(int64_t slot) {
    KeyMap::Entry entry = old.entries[slot];
    if (entry.number != no_node) entry.number = moves(entry.number);
    return entry;
  });
  const Probing probing = old.probing;
  for_each(changes.keys.size(), [=] DEVICE(int64_t change) {
    const Edit edit = changes.splice.edits[change];
    if (edit.adds != edit.removes)
      entries[claim_slot(probing, entries, changes.keys[change])].number =
          edit.adds ? changes.new_position(change) : no_node;
  });
  return entries;
}

}  // namespace

Splice plan_merge(int64_t old_size, const Array<Edit> &edits) {
  Splice splice = plan_splice(old_size, edits);
  if (!splice.is_valid)
    throw Error(sqlstate::invalid_argument,
                "the changes remove a row that is not there, or repeat a key");
  return splice;
}

Array<Key> merge_keys(const Array<Key> &old_keys, const KeyChanges &changes) {
  if (!changes.splice.resizes) return old_keys;
  if (changes.splice.size > max_nodes)
    throw Error(sqlstate::past_limit, "more than %" PRId64 " distinct keys", max_nodes);
  Array<Key> keys =
      spliced<Key>(changes.splice, ItemsOr<Key>{old_keys}, ItemsOr<Key>{changes.keys});
  verify_ascending(keys);
  return keys;
}

KeyMap map_of_distinct(const Array<Key> &keys) {
  const int64_t capacity = lesser<int64_t>(2 * (keys.size() + keys.size() / 8 + 4), no_slot - 1);
  const Probing probing{static_cast<Slot>(capacity), random_seed()};
  static_assert(empty_key == -1 && no_node == -1, "an empty entry has every bit set");
  const Array<KeyMap::Entry> entries = all_ones<KeyMap::Entry>(capacity + 1);
  for_each(keys.size(), [=] DEVICE(int64_t number) {
    entries[claim_slot(probing, entries, keys[number])].number = number;
  });
  KeyMap map{probing, entries, keys};
  map.verify();
  return map;
}

KeyMap merge_key_map(const KeyMap &old, const KeyChanges &changes) {
  if (!changes.splice.resizes) return old;
  Array<Key> keys = merge_keys(old.keys, changes);
  if (old.entries.empty()) return {{}, {}, keys};

  // An upper bound: the host knows only how many keys were named, and how many more came than went.
  int64_t growth = keys.size() - old.size();
  int64_t dead_slots = old.dead_slots + (changes.keys.size() - growth) / 2;
  if (100 * (keys.size() + dead_slots) > most_taken_of_100 * old.probing.capacity)
    return map_of_distinct(keys);
  KeyMap map{old.probing, patch_entries(old, changes), keys, dead_slots};
  map.verify();
  return map;
}

}  // namespace gpugraph
