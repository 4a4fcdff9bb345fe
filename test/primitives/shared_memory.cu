// Small tests of each kernel that uses a GPU's shared memory. scripts/test-long runs those of this
// file under racecheck, which is too slow for the others.
#include <algorithm>
#include <numeric>

#include "check.h"
#include "primitives/election.h"
#include "primitives/frontier.h"
#include "primitives/products.h"
#include "primitives/reduce.h"
#include "primitives/screen.h"
#include "primitives/team.h"
#include "primitives/wedges.h"

namespace gpugraph {
namespace {

// The items are the nodes of a complete tree, level by level. Its leaves go to the pile.
struct Tree {
  struct Visit {
    Offset first;
    int64_t count;
  };

  int64_t arity;
  Node first_leaf;

  DEVICE int64_t degree(Node) const { return arity; }
  DEVICE Visit visit(Node node) const { return {node * arity + 1, arity}; }
  DEVICE Join relax(const Visit &, Offset edge, int32_t) const {
    auto child = static_cast<Node>(edge);
    if (child >= first_leaf) return Join::later(child);
    return child % 2 == 0 ? Join::next_if(true, child) : Join::again(child);
  }
};

// Lists each segment's number as often as the segment has items, in no order, and sorts that list.
struct ListAndSort {
  Array<int32_t> sizes;
  Array<int32_t> sorted;

  DEVICE int32_t operator()(Team &team) const {
    const auto segments = static_cast<int>(sizes.size());
    auto *offsets = team.borrow<int32_t>(segments + 1);
    const int total = team.offsets_from_sizes(offsets, segments, [&](int i) { return sizes[i]; });
    auto *items = team.take<int32_t>(total);
    team.for_each_in_segments(offsets, segments, total,
                              [&](int segment, int) { items[team.count()] = -segment; });
    const int count = team.end_count();
    team.sort(items, count);
    team.for_each(count, [&](int i) { sorted[i] = items[i]; });
    return count;
  }
};

bool is_range(const Array<Node> &items, Node first, Node count) {
  std::vector<Node> found = items.read_all(), expected(count);
  std::sort(found.begin(), found.end());
  std::iota(expected.begin(), expected.end(), first);
  return found == expected;
}

}  // namespace

TEST(one_block_scans_a_short_list) {
  for (int64_t size : {1, 33, 4095}) {
    std::vector<int64_t> items = random_numbers<int64_t>(size, 1000), sums{0};
    std::partial_sum(items.begin(), items.end(), std::back_inserter(sums));
    CHECK(offsets_from_sizes(size, Items<int64_t>{to_device(items)}).read_all() == sums);
  }
}

// The vector is longer than any GPU's shared memory. Row i has the one entry 7i, modulo the size.
TEST(a_product_reads_popular_and_other_items) {
  constexpr Node size = 40000;
  const Array<Node> targets =
      tabulate<Node>(size, [] DEVICE(int64_t row) { return static_cast<Node>(7 * row % size); });
  const PieceLevels pieces = cut_into_pieces(sequence<Offset>(size + 1));
  const SlicedMatrix matrix = slice_matrix(pieces, size, targets, {});
  const Array<double> placed(size);
  for_each(size, [=] DEVICE(int64_t i) { placed[matrix.places[i]] = static_cast<double>(i); });
  const std::vector<Node> expected = targets.read_all();
  CHECK(spmv(pieces, matrix, placed).read_all() ==
        std::vector<double>(expected.begin(), expected.end()));
}

// The numbers are small integers, so the products are exact.
TEST(a_screen_takes_several_steps_of_columns) {
  constexpr int64_t count = 256, width = 27, across = count / square_side;
  const std::vector<float> numbers = random_numbers<float>(count * width, 5);
  const Array<float> rows = to_device(numbers);
  const Panels panels = make_panels(
      count, width, [=] DEVICE(int64_t row, int64_t column) { return rows[row * width + column]; });
  const Array<float> ramp = sequence<float>(count);
  std::vector<uint64_t> expected(across * across);
  for (int64_t q = 0; q < count; q++) {
    for (int64_t c = 0; c < count; c++) {
      const float *query = &numbers[q * width];
      const float sum =
          std::inner_product(query, query + width, &numbers[c * width], static_cast<float>(c));
      expected[q / 8 * across + c / 8] |= uint64_t{sum > static_cast<float>(q)}
                                          << (q % 8 * 8 + c % 8);
    }
  }
  CHECK(screen(panels, ramp, panels, ramp, 0, count).read_all() == expected);
}

TEST(a_team_scans_counts_and_sorts_within_its_budget) {
  for (int32_t segments : {1, 512, 1500}) {
    const auto sizes = random_numbers<int32_t>(segments, 5);
    std::vector<int32_t> expected;
    for (int32_t i = segments; i-- > 0;) expected.insert(expected.end(), sizes[i], -i);
    const auto count = static_cast<int32_t>(expected.size());
    const ListAndSort job{to_device(sizes), Array<int32_t>(count)};
    CHECK(run_team(job, {32768, 100000}) == count);
    CHECK(job.sorted.read_all() == expected);
    CHECK(run_team(job, {4 * (segments + count), 100000}) == -1);
    CHECK(run_team(job, {32768, segments}) == -1);
  }
}

// On a GPU the first levels share a launch of one block, and the later ones a launch of many.
TEST(narrow_levels_reuse_their_stage) {
  const Tree tree{4, 1365};
  Frontier frontier(5461, 5461);
  spread(frontier, tree, 1, [] DEVICE(int64_t) { return Join::next_if(true, 0); });
  CHECK(is_range(frontier.take_pile(), 1365, 4096));
}

// A wide level runs the same kernel as an offer.
TEST(an_offer_fills_both_ends_of_a_stage) {
  const Tree tree{1, 1000};
  Frontier frontier(2000, 2000);
  offer(frontier, tree, 2000,
        [=] DEVICE(int64_t i) { return tree.relax({}, i / 2 + i % 2 * 1000, 0); });
  frontier.turn();
  CHECK(is_range(frontier.items(), 0, 1000) && is_range(frontier.take_pile(), 1000, 1000));
}

// Each node is tied to the 40 before it, which is more than a warp has lanes.
TEST(wedges_close_the_triangles_of_a_band) {
  constexpr Node size = 60, reach = 40;
  std::vector<Offset> offsets{0};
  std::vector<Node> targets;
  std::vector<int64_t> triangles(size);
  for (Node node = 0; node < size; node++) {
    for (Node lower = std::max(node - reach, 0); lower < node; lower++) {
      targets.push_back(lower);
      for (Node middle = lower + 1; middle < node; middle++)
        for (Node corner : {lower, middle, node}) triangles[corner]++;
    }
    offsets.push_back(static_cast<Offset>(targets.size()));
  }
  const Array<Offset> starts = to_device(offsets);
  const Segments tiles = segments_from_sizes(
      size, [=] DEVICE(int64_t i) { return Wedges::tiles_for(starts[i + 1] - starts[i]); });
  const Tally tally(size);
  close_wedges({starts, to_device(targets), tiles}, 0, tiles.total, tally);
  auto total = [=] DEVICE(int64_t node) { return tally.total(static_cast<Node>(node)); };
  CHECK(tabulate<int64_t>(size, total).read_all() == triangles);
}

// The sums pass 32 bits, and the longest rows have several pieces.
TEST(voters_choose_the_heaviest_label) {
  const std::vector<Offset> offsets = awkward_offsets();
  const auto size = static_cast<Node>(offsets.size() - 1);
  const auto targets = random_numbers<Node>(offsets.back(), size);
  const auto labels = random_numbers<Node>(size, 50);
  const auto weights = random_numbers<int64_t>(offsets.back(), int64_t{1} << 33);
  Election election({to_device(offsets), to_device(targets), to_device(weights)},
                    sequence<Node>(size), 1, 0);
  const Election::Turn turn = election.hold(0, {to_device(labels)});
  const std::vector<Node> voters = turn.voters.read_all(), choices = turn.choices.read_all();
  CHECK(voters.size() == labels.size());
  for (Node i = 0; i < size; i++) {
    const Node node = voters[i];
    std::vector<int64_t> sums(size);
    for (Offset entry = offsets[node]; entry < offsets[node + 1]; entry++)
      if (targets[entry] != node) sums[labels[targets[entry]]] += weights[entry];
    const auto best = std::max_element(sums.begin(), sums.end());
    CHECK(choices[i] == (*best > 0 ? best - sums.begin() : std::min(node, labels[node])));
  }
}

}  // namespace gpugraph
