// Sorting packed pairs that are already in order of their high part, and so lie in groups. Each
// pair finds its own place, first within a short run and then among its group's runs: two launches,
// where a radix sort takes a dozen.
#pragma once

#include "primitives/search.h"
#include "primitives/sort.h"
#include "primitives/verify.h"

namespace gpugraph {
namespace detail {

constexpr int64_t sorted_run = on_gpu ? 128 : 32;

// Whether placing each pair within its group is cheaper than one radix sort of all the pairs.
// Placing costs the square of a group's size, so a few long groups rule it out. May wait for the
// device.
template <class GroupStart>
bool groups_are_short(int64_t count, int64_t groups, GroupStart group_start) {
  constexpr int64_t hopeless_size = int64_t{1} << 24;  // keeps the sum from overflowing
  constexpr int64_t worth_of_launches = on_gpu ? int64_t{1} << 28 : 0;
  int64_t budget = 4 * sorted_run * count + worth_of_launches;
  if (count <= budget / count) return true;
  Array<int64_t> squares = zeros<int64_t>(1);
  for_each(groups, [=] DEVICE(int64_t group) {
    int64_t size = lesser(group_start(group + 1) - group_start(group), hopeless_size);
    if (size > sorted_run) atomic_add(squares[0], size * size);
  });
  return squares.read(0) <= budget;
}

// The two passes. Each gives the new position of pairs[i], whose group is [first, last). To be
// stable, it counts the lower pairs and the equal ones that come earlier: hence `pair + 1` for
// those.
struct PlaceInRun {
  DEVICE int64_t operator()(const Array<uint64_t> &pairs, int64_t first, int64_t last,
                            int64_t i) const {
    int64_t run = i - (i - first) % sorted_run;
    auto size = static_cast<int>(lesser(sorted_run, last - run)), own = static_cast<int>(i - run);
    uint64_t pair = pairs[i];
    int rank = 0;
    for (int j = 0; j < size; j++) rank += pairs[run + j] < pair + (j < own);
    return run + rank;
  }
};

struct PlaceAmongRuns {
  DEVICE int64_t operator()(const Array<uint64_t> &pairs, int64_t first, int64_t last,
                            int64_t i) const {
    int64_t own = (i - first) % sorted_run, place = first + own;
    uint64_t pair = pairs[i];
    for (int64_t run = first; run < last; run += sorted_run)
      if (run != i - own)
        place += lower_bound(pairs, run, lesser(run + sorted_run, last), pair + (run < i)) - run;
    return place;
  }
};

template <class GroupStart, class Place>
void move_to_places(Array<uint64_t> &pairs, Array<uint64_t> &values, PairPacking packing,
                    GroupStart group_start, Place place_of) {
  const Array<uint64_t> new_pairs(pairs.size()), new_values(pairs.size());
  for_each(pairs.size(), [=] DEVICE(int64_t i) {
    int64_t group = packing.high(pairs[i]);
    int64_t place = place_of(pairs, group_start(group), group_start(group + 1), i);
    new_pairs[place] = pairs[i];
    new_values[place] = values[i];
  });
  pairs = new_pairs;
  values = new_values;
}

}  // namespace detail

// As sort_pairs. The pairs whose high part is g, below `groups`, begin at group_start(g).
template <class GroupStart>
void sort_groups(Array<uint64_t> &pairs, Array<uint64_t> &values, PairPacking packing,
                 int64_t groups, GroupStart group_start) {
  if (pairs.size() < 2) return;
  if (!detail::groups_are_short(pairs.size(), groups, group_start)) {
    sort_pairs(pairs, values, packing.bits());
    return;
  }
  detail::move_to_places(pairs, values, packing, group_start, detail::PlaceInRun{});
  if (pairs.size() > detail::sorted_run)
    detail::move_to_places(pairs, values, packing, group_start, detail::PlaceAmongRuns{});
  verify_sorted(pairs, packing.bits());
}

}  // namespace gpugraph
