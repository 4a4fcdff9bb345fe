// Building the hash map: estimate the distinct keys, insert them all at once, then number them.
#include "keys/key_map.h"

#include "primitives/reduce.h"
#include "primitives/sort.h"

namespace gpugraph {
namespace {

// Up to this many items, a table with room for all costs less than estimating the distinct ones.
constexpr int64_t few_items = 1 << 18;
// At the load that we size for, a run this long does not happen; it means a low estimate.
constexpr int max_probes = 1024;
constexpr int64_t max_capacity = no_slot - 1;

struct OneColumn {
  Nullable<Key> items;

  int64_t size() const { return items.size(); }
  DEVICE bool is_null(int64_t i) const { return items.is_null(i); }
  DEVICE Key operator[](int64_t i) const { return items[i]; }
};

struct TwoColumns {
  Nullable<Key> a;
  Nullable<Key> b;

  int64_t size() const { return 2 * a.size(); }
  DEVICE bool is_null(int64_t i) const {
    return i % 2 == 0 ? a.is_null(i >> 1) : b.is_null(i >> 1);
  }
  DEVICE Key operator[](int64_t i) const {
    const Key *column = i % 2 == 0 ? a.values.data() : b.values.data();
    return column[i >> 1];
  }
};

[[noreturn]] void throw_too_many_keys() {
  throw Error(sqlstate::past_limit, "more than %" PRId64 " distinct keys", max_nodes);
}

// HyperLogLog (Flajolet and others, 2007), within about 2%. A table sized to the distinct keys
// stays in cache where one sized to the items would not.
template <class Source>
double estimate_distinct(const Source &items) {
  constexpr int register_bits = 12;
  constexpr int64_t register_count = int64_t{1} << register_bits;
  Array<uint32_t> least = all_ones<uint32_t>(register_count);
  uint64_t seed = random_seed();
  Lanes lanes(items.size(), 16);
  auto observe = [=] DEVICE(int64_t lane) {
    lanes.visit(lane, [&](int64_t i) {
      if (items.is_null(i)) return;
      uint64_t hash = mix(static_cast<uint64_t>(items[i]) ^ seed);
      lower_to(least[hash % register_count], static_cast<uint32_t>(64 - leading_zeros(hash)));
    });
  };
  for_each(lanes.lanes, observe, lanes.grain());

  double sum = 0;
  for (uint32_t length : least.read_all())
    sum += length > 64 ? 1 : std::ldexp(1.0, static_cast<int>(length) - 65);
  return 0.7213 * register_count * register_count / sum;
}

// Returns no_slot if the table is too full.
DEVICE Slot insert(const Probing &probing, const Array<Key> &slot_keys, Key key, int64_t probes) {
  if (key == empty_key) {
    if (cached_load(slot_keys[probing.capacity]) != 0)
      atomic_store(slot_keys[probing.capacity], Key{0});
    return probing.capacity;
  }
  for (Slot slot = probing.home(key); probes > 0; slot = probing.next(slot), probes--) {
    Key seen = cached_load(slot_keys[slot]);
    if (seen == empty_key) seen = atomic_compare_swap(slot_keys[slot], empty_key, key);
    if (seen == key || seen == empty_key) return slot;
  }
  return no_slot;
}

// Fills in the slots of a Numbering, with room for `distinct` keys. False if there are far more.
template <class Source>
bool try_insert_all(const Source &items, int64_t distinct, Numbering &numbering) {
  bool surely_fits = distinct >= items.size() && distinct <= max_nodes;
  int64_t capacity = lesser(2 * (distinct + distinct / 8 + 4), max_capacity);
  Probing probing{static_cast<Slot>(capacity), random_seed()};
  Array<Key> storage = all_ones<Key>(capacity + 2);
  Array<Key> slot_keys = storage.slice(0, capacity + 1);
  Array<Key> fits = storage.slice(capacity + 1, 1);
  int64_t probes = surely_fits ? capacity : max_probes;

  Array<Slot> item_slots = tabulate<Slot>(items.size(), [=] DEVICE(int64_t i) {
    if (items.is_null(i) || cached_load(fits[0]) == 0) return no_slot;
    Slot slot = insert(probing, slot_keys, items[i], probes);
    if (slot == no_slot) atomic_store(fits[0], Key{0});
    return slot;
  });
  if (!surely_fits && fits.read(0) == 0) return false;
  numbering = {probing, slot_keys, Array<Node>(capacity + 1), item_slots, {}};
  return true;
}

template <class Source>
Numbering insert_all(const Source &items) {
  int64_t distinct = items.size();
  if (distinct > few_items)
    distinct = lesser(distinct, static_cast<int64_t>(estimate_distinct(items)));
  Numbering numbering;
  for (;; distinct *= 2) {
    if (distinct > max_nodes + max_nodes / 8) throw_too_many_keys();
    if (try_insert_all(items, distinct, numbering)) return numbering;
  }
}

Numbering insert_list(const Nullable<Key> &items) {
  if (items.size() > max_nodes) throw_too_many_keys();
  return insert_all(OneColumn{items});
}

// Until the numbers are known, their places hold each slot's first item.
FirstOccurrences find_firsts(const Numbering &numbering) {
  FirstOccurrences firsts{numbering.item_slots, numbering.slot_numbers.as<uint32_t>()};
  firsts.first_items.set_bytes(0xff);
  for_each(firsts.item_slots.size(), [=] DEVICE(int64_t i) {
    Slot slot = firsts.item_slots[i];
    if (slot != no_slot) lower_to(firsts.first_items[slot], static_cast<uint32_t>(i));
  });
  return firsts;
}

DEVICE Key key_in_slot(const Numbering &numbering, int64_t slot) {
  return slot == numbering.probing.capacity ? empty_key : numbering.slot_keys[slot];
}

Numbering with_ascending_numbers(Numbering numbering) {
  Selection used = select(numbering.slot_keys.size(), [=] DEVICE(int64_t slot) {
    return numbering.slot_keys[slot] != empty_key;
  });
  if (used.count > max_nodes) throw_too_many_keys();

  Array<uint64_t> sorted(used.count);
  Array<Slot> slots(used.count);
  for_each_selected(used, [=] DEVICE(int64_t slot, int64_t rank) {
    sorted[rank] = sortable(key_in_slot(numbering, slot));
    slots[rank] = static_cast<Slot>(slot);
  });
  sort_pairs(sorted, slots);
  numbering.keys = tabulate<Key>(used.count, [=] DEVICE(int64_t number) {
    numbering.slot_numbers[slots[number]] = static_cast<Node>(number);
    return integer_from_sortable(sorted[number]);
  });
  verify_ascending(numbering.keys);
  return numbering;
}

}  // namespace

Array<Node> KeyMap::find_all(const Nullable<Key> &queries) const {
  const KeyMap map = *this;
  return tabulate<Node>(queries.size(), [=] DEVICE(int64_t i) {
    return queries.is_null(i) ? no_node : map.find(queries[i]);
  });
}

void KeyMap::verify() const {
  const KeyMap map = *this;
  verify_each(size(),
              [=] DEVICE(int64_t number) { INVARIANT(map.find(map.keys[number]) == number); });
  // No slot still has a number for a key that a merge has removed.
  verify_each(entries.size(), [=] DEVICE(int64_t slot) {
    const Entry entry = map.entries[slot];
    INVARIANT(entry.number == no_node || slot == map.probing.capacity ||
              map.keys[entry.number] == entry.key);
  });
}

KeyMap Numbering::to_map() const {
  const Numbering numbering = *this;
  auto entries = tabulate<KeyMap::Entry>(slot_keys.size(), [=] DEVICE(int64_t slot) {
    Key key = numbering.slot_keys[slot];
    return KeyMap::Entry{key, key == empty_key ? no_node : numbering.slot_numbers[slot]};
  });
  KeyMap map{probing, entries, keys};
  map.verify();
  return map;
}

Array<int64_t> Numbering::counts() const {
  const Numbering numbering = *this;
  return histogram(size(), item_slots.size(),
                   [=] DEVICE(int64_t i) { return numbering.number_of_item(i); });
}

FirstOccurrences first_occurrences(const Nullable<Key> &items) {
  return find_firsts(insert_list(items));
}

Numbering number_by_first_occurrence(const Nullable<Key> &items) {
  Numbering numbering = insert_list(items);
  const Array<Slot> item_slots = numbering.item_slots;
  const Array<Node> slot_numbers = numbering.slot_numbers;
  FirstOccurrences occurrences = find_firsts(numbering);
  Selection firsts =
      select(items.size(), [=] DEVICE(int64_t i) { return occurrences.contains(i); });

  Array<Key> keys(firsts.count);
  for_each_selected(firsts, [=] DEVICE(int64_t i, int64_t number) {
    slot_numbers[item_slots[i]] = static_cast<Node>(number);
    keys[number] = items[i];
  });
  numbering.keys = keys;
  return numbering;
}

Numbering number_ascending(const Nullable<Key> &items) {
  return with_ascending_numbers(insert_all(OneColumn{items}));
}

Numbering number_ascending(const Nullable<Key> &a, const Nullable<Key> &b) {
  return with_ascending_numbers(insert_all(TwoColumns{a, b}));
}

void require_unique(const Numbering &numbering, const char *what, std::string (*show)(Key)) {
  if (numbering.size() == numbering.item_slots.size()) return;
  Array<int64_t> counts = numbering.counts();
  int64_t repeated = find_first(counts.size(), [=] DEVICE(int64_t i) { return counts[i] > 1; });
  if (repeated >= 0)
    throw Error(sqlstate::repeated_key, "%s %s occurs more than once", what,
                show(numbering.keys.read(repeated)).c_str())
        .with_hint("Pass a view that has one row for each.");
}

}  // namespace gpugraph
