// The hash map from keys to dense numbers.
//
// Open addressing with linear probing, under half full. The hash is seeded secretly for each table,
// so no choice of keys can aim at one place. The key that marks an empty slot has a slot of its own
// past the end, so every bigint is legal.
//
// The codes of uuid and text keys (key_codes.h) need no table: they ascend, and most tell their
// rank.
#pragma once

#include "primitives/search.h"
#include "primitives/select.h"
#include "primitives/verify.h"
#include "tables/table.h"

namespace gpugraph {

using Slot = uint32_t;
constexpr Slot no_slot = UINT32_MAX;
constexpr Key empty_key = -1;

HOST_DEVICE constexpr Key code_of_rank(int64_t rank) { return (rank + 1) << 32; }
HOST_DEVICE constexpr int64_t rank_of_code(Key code) { return (code >> 32) - 1; }

struct Probing {
  Slot capacity = 0;  // even; also the slot of empty_key
  uint64_t seed = 0;

  // Even, so that the first two probes share a 32-byte sector.
  DEVICE Slot home(Key key) const {
    return 2 *
           static_cast<Slot>(multiply_high(mix(static_cast<uint64_t>(key) ^ seed), capacity / 2));
  }
  DEVICE Slot next(Slot slot) const { return slot + 1 == capacity ? 0 : slot + 1; }
};

struct KeyMap {
  struct alignas(16) Entry {
    Key key;
    int64_t number;  // no_node in an empty slot
  };

  Probing probing;
  Array<Entry> entries;  // if empty, `keys` ascend and are searched instead
  Array<Key> keys;       // by number
  // At most this many slots hold a key that a merge has removed. Their number is no_node.
  int64_t dead_slots = 0;

  HOST_DEVICE int64_t size() const { return keys.size(); }

  // The key's number, or no_node.
  DEVICE Node find(Key key) const {
    if (entries.empty()) return search(key);
    if (key == empty_key) return static_cast<Node>(entries[probing.capacity].number);
    for (Slot slot = probing.home(key);; slot = probing.next(slot)) {
      Entry entry = entries[slot];
      if (entry.key == key || entry.key == empty_key) return static_cast<Node>(entry.number);
    }
  }

  // no_node for an absent or NULL key.
  Array<Node> find_all(const Nullable<Key> &queries) const;

  // In a checked build: the map is one-to-one, so each key leads back to its own number.
  void verify() const;

  DEVICE Node search(Key code) const {
    int64_t guess = rank_of_code(code);
    if (guess >= 0 && guess < size() && keys[guess] == code) return static_cast<Node>(guess);
    return static_cast<Node>(find_sorted(keys, 0, size(), code));
  }
};

// Distinct keys with their numbers, and the way from each input item to its number.
struct Numbering {
  Probing probing;
  Array<Key> slot_keys;
  Array<Node> slot_numbers;  // not initialized for an empty slot
  Array<Slot> item_slots;    // no_slot for NULL
  Array<Key> keys;           // by number

  HOST_DEVICE int64_t size() const { return keys.size(); }

  DEVICE Node number_of_slot(Slot slot) const {
    return slot == no_slot ? no_node : slot_numbers[slot];
  }
  DEVICE Node number_of_item(int64_t i) const { return number_of_slot(item_slots[i]); }

  KeyMap to_map() const;
  // How many items have each number.
  Array<int64_t> counts() const;
};

// The items that are not NULL and differ from all before them.
struct FirstOccurrences {
  Array<Slot> item_slots;
  Array<uint32_t> first_items;  // by slot

  DEVICE bool contains(int64_t i) const {
    return item_slots[i] != no_slot && first_items[item_slots[i]] == i;
  }
};

FirstOccurrences first_occurrences(const Nullable<Key> &items);

// NULLs take no number.
Numbering number_by_first_occurrence(const Nullable<Key> &items);
Numbering number_ascending(const Nullable<Key> &items);
// Of the items a[0], b[0], a[1], b[1] and so on.
Numbering number_ascending(const Nullable<Key> &a, const Nullable<Key> &b);

// Throws 23505, naming the smallest item that occurs twice as `show` does. `what` is the column, as
// users know it.
void require_unique(const Numbering &numbering, const char *what, std::string (*show)(Key));

}  // namespace gpugraph
