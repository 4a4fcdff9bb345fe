// The primitives over lists: loops, scans, selection, sorts, reductions and numbers.
#include <algorithm>
#include <numeric>
#include <set>

#include "check.h"
#include "primitives/half.h"
#include "primitives/random.h"
#include "primitives/reduce.h"
#include "primitives/segments.h"
#include "primitives/select.h"
#include "primitives/sort_groups.h"

namespace gpugraph {

TEST(for_each_visits_each_index_once) {
  for (int64_t size : sizes) {
    const Array<int64_t> visits = zeros<int64_t>(size + 1);
    for_each(size, [=] DEVICE(int64_t i) { atomic_add(visits[i], int64_t{1}); });
    std::vector<int64_t> expected(size + 1, 1);
    expected.back() = 0;
    CHECK(visits.read_all() == expected);
  }
}

TEST(find_first_gives_the_lowest_index) {
  for (int64_t size : sizes)
    for (int64_t first : {int64_t{0}, size / 2, size})
      CHECK(find_first(size, [=] DEVICE(int64_t i) { return i >= first; }) ==
            (first < size ? first : -1));
}

TEST(scans_carry_past_32_bits) {
  for (int64_t size : sizes) {
    std::vector<int64_t> items = random_numbers<int64_t>(size, int64_t{1} << 40), sums{0};
    std::partial_sum(items.begin(), items.end(), std::back_inserter(sums));
    CHECK(offsets_from_sizes(size, Items<int64_t>{to_device(items)}).read_all() == sums);
  }
}

TEST(selection_keeps_order_and_ranks) {
  for (int64_t size : sizes) {
    for (int64_t share : {0, 1, 50, 100}) {
      const std::vector<int64_t> draws = random_numbers<int64_t>(size, 100);
      std::vector<int64_t> positions, ranks{0};
      for (int64_t i = 0; i < size; i++) {
        if (draws[i] < share) positions.push_back(i);
        ranks.push_back(static_cast<int64_t>(positions.size()));
      }
      const Array<int64_t> items = to_device(draws);
      const Selection kept = select(size, [=] DEVICE(int64_t i) { return items[i] < share; });
      CHECK(positions_of(kept).read_all() == positions);
      auto rank = [=] DEVICE(int64_t i) { return kept.rank(i); };
      CHECK(tabulate<int64_t>(size + 1, rank).read_all() == ranks);
    }
  }
}

template <class T>
std::vector<T> stable_order(const std::vector<uint64_t> &numbers, uint64_t mask) {
  std::vector<T> order(numbers.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](T a, T b) { return (numbers[a] & mask) < (numbers[b] & mask); });
  return order;
}

TEST(sorts_are_stable_and_read_only_their_bits) {
  for (int64_t size : sizes) {
    for (int bits : {0, 1, 11, 33, 64}) {
      const std::vector<uint64_t> numbers = random_numbers<uint64_t>(size, UINT64_MAX);
      const auto order = stable_order<uint32_t>(numbers, bits == 64 ? ~0ULL : (1ULL << bits) - 1);
      Array<uint64_t> with_order = to_device(numbers), alone = to_device(numbers);
      CHECK(sort_with_order(with_order, bits).read_all() == order);
      sort_numbers(alone, bits);
      const auto sorted = gather(to_device(numbers), to_device(order)).read_all();
      CHECK(with_order.read_all() == sorted && alone.read_all() == sorted);
    }
  }
}

TEST(sortable_numbers_follow_the_order_of_postgresql) {
  const double ascending[] = {-INFINITY, -1, -5e-324, 0, 5e-324, 1, INFINITY, NAN};
  for (int i = 1; i < 8; i++) CHECK(sortable(ascending[i - 1]) < sortable(ascending[i]));
  CHECK(sortable(-0.0) == sortable(0.0) && sortable(-double{NAN}) == sortable(double{NAN}));
  CHECK(sortable(INT64_MIN) == 0 && sortable(int64_t{-1}) < sortable(int64_t{0}));
  CHECK(integer_from_sortable(sortable(INT64_MAX)) == INT64_MAX);
}

// The awkward rows are placed number by number on a GPU, and the one long row is left to the radix
// sort.
TEST(sort_groups_is_a_stable_sort) {
  for (const auto &offsets : {awkward_offsets(), {0, 5, 5, 200, 330}, {0, 100000}}) {
    auto groups = static_cast<int64_t>(offsets.size()) - 1;
    const PairPacking packing(groups, 50);
    std::vector<uint64_t> numbers = random_numbers<uint64_t>(offsets.back(), 50);
    for (int64_t group = 0; group < groups; group++)
      for (Offset i = offsets[group]; i < offsets[group + 1]; i++)
        numbers[i] |= group << packing.low_bits;
    Array<uint64_t> sorted = to_device(numbers), values = sequence<uint64_t>(offsets.back());
    sort_groups(sorted, values, packing, groups, Items<Offset>{to_device(offsets)});
    CHECK(values.read_all() == stable_order<uint64_t>(numbers, UINT64_MAX));
  }
}

TEST(reductions_take_each_item_once) {
  for (int64_t size : sizes) {
    const std::vector<int64_t> items = random_numbers<int64_t>(size, 1000003);
    const Items<int64_t> values{to_device(items)};
    CHECK(reduce(size, int64_t{0}, values).read(0) ==
          std::accumulate(items.begin(), items.end(), int64_t{0}));
    CHECK(reduce(size, INT64_MAX, values, Least{}).read(0) ==
          (size == 0 ? INT64_MAX : *std::min_element(items.begin(), items.end())));
  }
}

TEST(histograms_count_skewed_bins) {
  for (int64_t size : sizes) {
    std::vector<int64_t> bins = random_numbers<int64_t>(size, 30), counts(10);
    for (int64_t &bin : bins) {
      bin = bin > 10 ? 4 : bin - 1;
      if (bin >= 0) counts[bin]++;
    }
    CHECK(histogram(10, size, Items<int64_t>{to_device(bins)}).read_all() == counts);
  }
}

TEST(searches_find_the_first_of_equals) {
  const Array<int64_t> sorted = to_device<int64_t>({1, 1, 3, 3, 3, 4});
  auto bound = [=] DEVICE(int64_t value) { return lower_bound(sorted, 0, sorted.size(), value); };
  auto find = [=] DEVICE(int64_t value) { return find_sorted(sorted, 1, 5, value); };
  CHECK(tabulate<int64_t>(6, bound).read_all() == std::vector<int64_t>{0, 0, 2, 2, 5, 6});
  CHECK(tabulate<int64_t>(6, find).read_all() == std::vector<int64_t>{-1, 1, -1, 2, -1, -1});
}

TEST(batches_fill_their_budget_and_take_at_least_one_item) {
  const Array<Offset> costs = to_device<Offset>({0, 4, 10, 10, 11, 99, 100});
  CHECK(end_of_batch(costs, 0, 10) == 3 && end_of_batch(costs, 3, 10) == 4);
  CHECK(end_of_batch(costs, 4, 10) == 5 && end_of_batch(costs, 5, 10) == 6);
}

TEST(distinct_draws_never_repeat) {
  for (int64_t bound : {1, 5, 33, 34, 1000}) {
    for (int64_t count : {int64_t{1}, lesser<int64_t>(bound, 32), bound - 1, bound}) {
      auto draw = [=] DEVICE(int64_t i) { return Random(7, bound).distinct(bound, count, i); };
      const std::vector<int64_t> drawn = tabulate<int64_t>(count, draw).read_all();
      CHECK(std::set<int64_t>(drawn.begin(), drawn.end()).size() == drawn.size());
      for (int64_t each : drawn) CHECK(each >= 0 && each < bound);
    }
  }
}

TEST(every_16_bit_number_survives_widening) {
  auto is_changed = [=] DEVICE(int64_t i) {
    auto bits = static_cast<uint16_t>(i);
    float half = widen(Float16{bits}), brain = widen(BFloat16{bits});
    return (!std::isnan(half) && round_to<Float16>(half).bits != bits) ||
           (!std::isnan(brain) && round_to<BFloat16>(brain).bits != bits);
  };
  CHECK(find_first(65536, is_changed) < 0);
  CHECK(convert<Float16>(to_device<double>({INFINITY, 65519, 65520, 1e9})).first_misfit == 2);
}

}  // namespace gpugraph
