// Drawing by weight from a window of a node's entries, in time that does not follow its degree.
//
// A binary tree holds the sum of the weights in each aligned block of entries. Any range is a few
// such blocks, so its sum needs no subtraction, and no weight outside the window can round away the
// weights within it. That is why draws.cu, whose prefix sums span a node's whole row, does not
// serve here: an edge of the future would change the chances of the past.
//
// As in PyG, a node draws as many edges as it would without weights. So once only edges of weight 0
// are left, those are drawn evenly.
#include "operators/training/draw_plan.h"
#include "primitives/random.h"

namespace gpugraph {
namespace {

// Without replacement, a node's draws cost one thread the square of their number.
constexpr int64_t most_distinct_draws = 1024;
// Keeps a sum of 2^32 weights finite.
constexpr double weight_scale = 0x1p-40;

// Where the sum of the block [first, first + size) lies. Its size is a power of two that divides
// `first`.
DEVICE int64_t block_place(Offset first, int64_t size) { return 2 * first + size - 1; }

// The weights of the entries that one tree may draw. `base` tags them, as in Exclusions.
struct AllowedWeights {
  const Array<double> &sums;
  const Exclusions &excluded;
  uint64_t base;

  DEVICE double block(Offset first, int64_t size) const { return sums[block_place(first, size)]; }

  // Calls visit(first, size) for the blocks that make up [first, last) without its excluded
  // entries, from left to right, until that returns true.
  template <class Visit>
  DEVICE void visit_blocks(Offset first, Offset last, const Visit &visit) const {
    for (int64_t next = excluded.count_before(base + first); first < last; next++, first++) {
      const bool is_cut = next < excluded.tagged.size() && excluded.tagged[next] < base + last;
      const Offset stop = is_cut ? excluded.untag(excluded.tagged[next]) : last;
      while (first < stop) {
        const int64_t fitting = int64_t{1} << (64 - leading_zeros((stop - first) / 2));
        const int64_t size = first == 0 ? fitting : lesser(fitting, first & -first);
        if (visit(first, size)) return;
        first += size;
      }
    }
  }

  DEVICE double sum(Offset first, Offset last) const {
    double total = 0;
    visit_blocks(first, last, [&](Offset start, int64_t size) {
      total += block(start, size);
      return false;
    });
    return total;
  }

  // The entry whose weight covers `point`, in a range whose sum is positive. Whatever the rounding,
  // that entry's weight is positive.
  DEVICE Offset entry_at(Offset first, Offset last, double point) const {
    Offset entry = first;
    int64_t span = 1;
    visit_blocks(first, last, [&](Offset start, int64_t size) {
      const double weight = block(start, size);
      if (weight == 0) return false;
      entry = start;
      span = size;
      if (point < weight) return true;
      point -= weight;
      return false;
    });
    for (span /= 2; span > 0; span /= 2) {
      const double left = block(entry, span);
      if (point < left || block(entry + span, span) == 0) continue;
      point -= left;
      entry += span;
    }
    return entry;
  }
};

// A node's window as the range [first, last), which may hold excluded entries.
struct WeightedWindow {
  AllowedWeights weights;
  Offset first;
  Offset last;
  int64_t choices;

  DEVICE WeightedWindow(const Array<double> &sums, const Exclusions &excluded, Window window)
      : weights{sums, excluded, window.first & ~excluded.entry_mask},
        first(excluded.untag(window.first)),
        last(excluded.untag(excluded.skip(window.first, window.choices - 1)) + 1),
        choices(window.choices) {}

  // Among the window's entries that are not yet drawn, the one at `rank`. `drawn` ascends.
  DEVICE Offset undrawn(int64_t rank, const Offset *drawn, int64_t count) const {
    const Exclusions &excluded = weights.excluded;
    auto entry = [&] { return excluded.untag(excluded.skip(weights.base + first, rank)); };
    for (int64_t i = 0; i < count && drawn[i] <= entry(); i++) rank++;
    return entry();
  }

  // Fills `drawn` with `count` distinct entries, ascending. The entries that are drawn cut the
  // window into gaps, and `gaps` has room for the sum of each.
  DEVICE void draw_distinct(const Random &random, Offset *drawn, double *gaps,
                            int64_t count) const {
    gaps[0] = weights.sum(first, last);
    for (int64_t done = 0; done < count; done++) {
      auto start_of = [&](int64_t gap) { return gap == 0 ? first : drawn[gap - 1] + 1; };
      auto end_of = [&](int64_t gap) { return gap == done ? last : drawn[gap]; };
      double total = 0;
      for (int64_t gap = 0; gap <= done; gap++) total += gaps[gap];

      double point = total * random.fraction(done);
      int64_t place = 0;
      for (int64_t gap = 0; gap <= done; gap++) {
        if (gaps[gap] == 0) continue;
        place = gap;
        if (point < gaps[gap]) break;
        point -= gaps[gap];
      }
      const Offset entry = total > 0 ? weights.entry_at(start_of(place), end_of(place), point)
                                     : undrawn(random.below(choices - done, done), drawn, done);
      while (place < done && drawn[place] < entry) place++;

      const double before = weights.sum(start_of(place), entry);
      const double after = weights.sum(entry + 1, end_of(place));
      for (int64_t i = done; i > place; i--) {
        drawn[i] = drawn[i - 1];
        gaps[i + 1] = gaps[i];
      }
      drawn[place] = entry;
      gaps[place] = before;
      gaps[place + 1] = after;
    }
  }
};

}  // namespace

Array<double> sum_weights(const Graph &graph, const Adjacency &adjacency) {
  const Array<double> weights = graph.weights.values;
  const int64_t count = adjacency.csr.edge_count();
  Array<double> sums = zeros<double>(2 * count);
  for_each(count, [=] DEVICE(int64_t entry) {
    sums[block_place(entry, 1)] = weights[adjacency.edge(entry)] * weight_scale;
  });
  for (int64_t size = 2; size <= count; size *= 2)
    for_each(count / size, [=] DEVICE(int64_t block) {
      const int64_t first = block * size, half = size / 2;
      sums[block_place(first, size)] =
          sums[block_place(first, half)] + sums[block_place(first + half, half)];
    });
  return sums;
}

void redraw_by_weight(const EdgeRule &rule, const DrawPlan &plan, uint64_t seed,
                      const HopEdges &edges) {
  const Array<double> sums = rule.weight_sums;
  const Exclusions excluded = rule.excluded;
  if (plan.replace) {
    for_each(edges.size(), [=] DEVICE(int64_t i) {
      if (i >= plan.total()) return;
      const int64_t owner = edges.segments.owner(i);
      const WeightedWindow window(sums, excluded, plan.windows[owner]);
      const double total = window.weights.sum(window.first, window.last);
      const Random random(seed, plan.first_number + owner);
      if (total > 0)
        edges.entries[i] = window.weights.entry_at(
            window.first, window.last, total * random.fraction(i - plan.offsets[owner]));
    });
    return;
  }

  if (plan.fanout == max_nodes) return;
  if (plan.fanout > most_distinct_draws)
    throw Error(sqlstate::past_limit,
                "a weighted fan-out is limited to %" PRId64 " without replacement",
                most_distinct_draws)
        .with_hint("Lower the fan-out, or pass -1 for all edges.");
  const Array<double> gaps(edges.size() + plan.frontier.size());
  auto draw_for = [=] DEVICE(int64_t node) {
    const int64_t first = plan.offsets[node], count = plan.offsets[node + 1] - first;
    if (count == 0 || count == plan.windows[node].choices) return;
    WeightedWindow(sums, excluded, plan.windows[node])
        .draw_distinct(Random(seed, plan.first_number + node), &edges.entries[first],
                       &gaps[first + node], count);
  };
  for_each(plan.frontier.size(), draw_for, divide_up(default_grain, plan.fanout));
}

}  // namespace gpugraph
