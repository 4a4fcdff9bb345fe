// Finding the distinct keys among uuids or texts, and sorting them.
//
// Keys are grouped by a secretly seeded hash, and each is then compared with the first of its
// group. If any differs, all is done again with another seed, so a hash never decides alone.
//
// The sort works in rounds on the groups of keys that are still tied. A group draws one of its keys
// as a pivot, and is radix-sorted by where each key first differs from that, and by its word there.
// No word is compared twice, so the work follows the keys' bytes; and as in quicksort, the rounds
// follow the logarithm of their number, whatever prefixes they share.
#include "keys/words.h"

#include "keys/key_map.h"

namespace gpugraph {
namespace {

// A zero word adds nothing, since it equals the end of the key.
DEVICE Key hash_of(WordKey key, uint64_t seed) {
  uint64_t sum = 0;
  for (int64_t k = 0; k < key.length; k++)
    if (key[k] != 0) sum += mix(key[k] ^ mix(seed + k));
  return static_cast<Key>(sum);
}

Nullable<Key> hash_all(const std::vector<NullableWords> &lists) {
  int64_t count = 0;
  bool has_nulls = false;
  for (const NullableWords &list : lists) {
    count += list.keys.size();
    has_nulls |= !list.nulls.empty();
  }
  if (count > max_nodes)
    throw Error(sqlstate::past_limit, "more than %" PRId64 " uuid or text keys, repeats included",
                max_nodes);
  Nullable<Key> hashes{Array<Key>(count), Array<uint8_t>(has_nulls ? count : 0)};
  uint64_t seed = random_seed();
  int64_t first = 0;
  for (const NullableWords &list : lists) {
    for_each(list.keys.size(), [=] DEVICE(int64_t i) {
      hashes.values[first + i] = hash_of(list.keys[i], seed);
      if (has_nulls) hashes.nulls[first + i] = !list.nulls.empty() && list.nulls[i] != 0;
    });
    first += list.keys.size();
  }
  return hashes;
}

// The keys of the selected items, which are numbered through all the lists.
Words gather_selected(const std::vector<NullableWords> &lists, const Selection &selected) {
  const Array<int64_t> items = positions_of(selected);
  std::vector<Words> parts;
  int64_t first = 0, taken = 0;
  for (const NullableWords &list : lists) {
    int64_t end = first + list.keys.size();
    int64_t count =
        tabulate<int64_t>(1, [=] DEVICE(int64_t) { return selected.rank(end); }).read(0) - taken;
    parts.push_back(tabulate_words(count, list.keys.offsets.empty(), [=] DEVICE(int64_t i) {
      return list.keys[items[taken + i] - first];
    }));
    first = end;
    taken += count;
  }
  return concatenate(parts);
}

// Has no numbers if two different keys had the same hash.
DistinctWords try_grouping(const std::vector<NullableWords> &lists) {
  const FirstOccurrences occurrences = first_occurrences(hash_all(lists));
  const Array<Slot> item_slots = occurrences.item_slots;
  Selection firsts =
      select(item_slots.size(), [=] DEVICE(int64_t i) { return occurrences.contains(i); });
  const Words keys = gather_selected(lists, firsts);
  const Array<Node> slot_numbers = occurrences.first_items.as<Node>();
  for_each_selected(firsts, [=] DEVICE(int64_t i, int64_t number) {
    slot_numbers[item_slots[i]] = static_cast<Node>(number);
  });

  DistinctWords distinct{keys, {}};
  int64_t first = 0;
  for (const NullableWords &list : lists) {
    // Each item's number takes the place of its slot.
    const Array<Slot> slots = item_slots.slice(first, list.keys.size());
    const Array<Node> numbers = slots.as<Node>();
    int64_t collision = find_first(slots.size(), [=] DEVICE(int64_t i) {
      Node number = slots[i] == no_slot ? no_node : slot_numbers[slots[i]];
      numbers[i] = number;
      return number != no_node && compare(list.keys[i], keys[number]) != 0;
    });
    if (collision >= 0) return {};
    distinct.numbers.push_back(numbers);
    first += slots.size();
  }
  return distinct;
}

// The keys whose order is not yet known. They lie in groups, each of which shares a prefix.
struct Ties {
  Array<uint32_t> places;  // in the whole order, ascending
  Selection starts;        // of the groups
  Array<uint32_t> depths;  // for each group, the words that it is known to share

  DEVICE int64_t group(int64_t i) const { return starts.rank(i + 1) - 1; }
};

// Where a key parts from its group's pivot. Of the keys below the pivot, those that part sooner are
// lower, and of those above it they are higher. So `branch` orders keys that part in different
// ways.
struct Parting {
  static constexpr int branch_bits = 11;
  static constexpr uint32_t pivot_branch = 1 << (branch_bits - 1);
  static_assert(MAX_TEXT_KEY_WORDS < pivot_branch);

  uint64_t word;
  uint32_t depth;
  uint32_t branch;
};

Array<Parting> part_from_pivots(const Words &keys, const Order &items, const Ties &ties) {
  const Array<Offset> offsets = offsets_from_starts(ties.starts);
  const uint64_t seed = random_seed();
  return tabulate<Parting>(items.size(), [=] DEVICE(int64_t i) {
    int64_t group = ties.group(i), size = offsets[group + 1] - offsets[group];
    int64_t drawn = offsets[group] + static_cast<int64_t>(multiply_high(mix(seed + group), size));
    if (i == drawn) return Parting{0, 0, Parting::pivot_branch};
    WordKey key = keys[items[i]], pivot = keys[items[drawn]];
    auto depth =
        static_cast<uint32_t>(first_difference(key, pivot, ties.depths[group], MAX_TEXT_KEY_WORDS));
    uint64_t word = word_order(key[depth]);
    bool is_lower = word < word_order(pivot[depth]);
    return Parting{word, depth, is_lower ? depth : 2 * Parting::pivot_branch - 1 - depth};
  });
}

// Sorts each group by its keys' partings, and returns the ties that remain.
Ties break_ties(const Words &keys, const Order &order, const Ties &ties) {
  const Order items = gather(order, ties.places);
  const Array<Parting> partings = part_from_pivots(keys, items, ties);
  Order moved = identity_order(items.size());
  sort_order_by(moved, 64, [=] DEVICE(uint32_t i) { return partings[i].word; });
  sort_order_by(moved, bits_for(ties.starts.count) + Parting::branch_bits, [=] DEVICE(uint32_t i) {
    return static_cast<uint64_t>(ties.group(i)) << Parting::branch_bits | partings[i].branch;
  });

  const Marks starts = mark(items.size(), [=] DEVICE(int64_t i) {
    order[ties.places[i]] = items[moved[i]];
    if (ties.starts.contains(i)) return true;
    const Parting &own = partings[moved[i]], &previous = partings[moved[i - 1]];
    return own.word != previous.word || own.branch != previous.branch;
  });
  const Array<int64_t> tied = positions_of(select(items.size(), [=] DEVICE(int64_t i) {
    return !starts.contains(i) || (i + 1 < items.size() && !starts.contains(i + 1));
  }));
  if (tied.empty()) return {};
  Selection new_starts =
      select(tied.size(), [=] DEVICE(int64_t i) { return starts.contains(tied[i]); });
  return {gather(ties.places, tied), new_starts,
          collect<uint32_t>(new_starts,
                            [=] DEVICE(int64_t i) { return partings[moved[tied[i]]].depth + 1; })};
}

// The keys must be distinct.
Order ascending_order(const Words &keys) {
  Order order = identity_order(keys.size());
  if (keys.size() < 2) return order;
  Ties ties{order.clone(), select(keys.size(), [] DEVICE(int64_t i) { return i == 0; }),
            zeros<uint32_t>(1)};
  while (!ties.places.empty()) ties = break_ties(keys, order, ties);
  return order;
}

Words join(const Words &a, const Words &b) {
  if (a.size() == 0 || b.size() == 0) return a.size() == 0 ? b : a;
  return tabulate_words(a.size() + b.size(), a.offsets.empty() && b.offsets.empty(),
                        [=] DEVICE(int64_t i) { return i < a.size() ? a[i] : b[i - a.size()]; });
}

}  // namespace

Words concatenate(const std::vector<Words> &parts) {
  if (parts.size() < 2) return parts.empty() ? Words{} : parts[0];
  auto middle = parts.begin() + static_cast<ptrdiff_t>(parts.size() / 2);
  return join(concatenate(std::vector<Words>(parts.begin(), middle)),
              concatenate(std::vector<Words>(middle, parts.end())));
}

Words words_of(const Column &column) {
  if (column.info.type == TYPE_UUID) return {column.bytes.as<uint64_t>(), {}};
  if (column.info.type == TYPE_INT64) {
    const Array<int64_t> integers = column.bytes.as<int64_t>();
    return {tabulate<uint64_t>(2 * integers.size(),
                               [=] DEVICE(int64_t i) {
                                 return i % 2 == 0 ? word_of_integer(integers[i / 2]) : 0;
                               }),
            {}};
  }
  // The keys follow each other, so their lengths are enough, whichever chunks they came in.
  const Array<uint32_t> spans = column.bytes.as<uint32_t>();
  return {column.words.as<uint64_t>(),
          offsets_from_sizes(spans.size(), [=] DEVICE(int64_t i) { return SPAN_WORDS(spans[i]); })};
}

DistinctWords distinct_by_first_occurrence(const std::vector<NullableWords> &lists) {
  for (;;) {
    DistinctWords distinct = try_grouping(lists);
    if (distinct.numbers.size() == lists.size()) return distinct;
  }
}

DistinctWords distinct_ascending(const std::vector<NullableWords> &lists) {
  DistinctWords distinct = distinct_by_first_occurrence(lists);
  const Order order = ascending_order(distinct.keys);
  const Array<Node> places = places_in(order);
  for (const Array<Node> &numbers : distinct.numbers)
    for_each(numbers.size(), [=] DEVICE(int64_t i) {
      if (numbers[i] != no_node) numbers[i] = places[numbers[i]];
    });
  const Words sorted = distinct.keys = gather(distinct.keys, order);
  verify_each(sorted.size() - 1,
              [=] DEVICE(int64_t i) { INVARIANT(compare(sorted[i], sorted[i + 1]) < 0); });
  return distinct;
}

}  // namespace gpugraph
