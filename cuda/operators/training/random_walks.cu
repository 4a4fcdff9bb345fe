// Random walks, a thread for each. A walk's draws depend only on the seed and its position.
//
// With p or q other than 1 they are node2vec's (Grover and Leskovec, 2016), drawn by rejection, so
// a step's cost does not follow the node's degree. The way back gets its excess chance apart, or a
// small p would have nearly every other edge rejected (Yang and others, "KnightKing", 2019).
//
// Extreme biases can still reject nearly every edge. So after enough rejections, one pass draws
// from the same distribution. The pass takes a whole run of edges with one bias at a time, and a
// run ends only at a neighbour of the previous node. A step between a hub and a leaf therefore
// costs no more than the leaf's edges do.
#include "dispatch/operator.h"
#include "operators/training/draws.h"
#include "primitives/random.h"

namespace gpugraph {
// Named, as nvcc 13 otherwise takes these structs' implicit destructors for host functions.
inline namespace walking {

// A walk between two tries, so that a launch can end at any of them.
struct Walker {
  Node at;
  Node before;
  int32_t steps;
  // The pass over the node's edges: where the run that it has chosen so far begins, and the count
  // and the summed chances of the edges passed.
  Offset chosen_run;
  int64_t passed;
  double chances;
  int64_t tries;  // at this step
};

struct WalkRules {
  Csr csr;
  Array<int64_t> units;  // SamplingWeights::units_before; empty if each entry has one unit
  double return_bias;    // 1 / p
  double outward_bias;   // 1 / q

  static constexpr int draws_per_try = 3;
  static constexpr int64_t least_rejections = 2;

  DEVICE int64_t units_before(Offset entry) const { return units.empty() ? entry : units[entry]; }
  DEVICE int64_t units_in(Offset first, Offset last) const {
    return units_before(last) - units_before(first);
  }

  DEVICE Node draw(const Random &random, int64_t counter, Offset first, Offset last) const {
    const int64_t unit = units_before(first) + random.below(units_in(first, last), counter);
    if (units.empty()) return csr.targets[unit];
    auto is_before = [&](int64_t entry) { return units[entry + 1] <= unit; };
    return csr.targets[partition_point(first, last, is_before)];
  }

  DEVICE double bias(Node before, Node next) const {
    if (next == before) return return_bias;
    bool is_near = outward_bias != 1 && find_sorted(csr.targets, csr.offsets[before],
                                                    csr.offsets[before + 1], next) >= 0;
    return is_near ? 1 : outward_bias;
  }

  DEVICE Node draw_or_reject(const Random &random, int64_t counter, Node before, Offset first,
                             Offset last) const {
    const double ceiling = greater(1.0, outward_bias);
    if (return_bias > ceiling) {
      const Offset back = lower_bound(csr.targets, first, last, before);
      const double excess = (return_bias - ceiling) *
                            units_in(back, lower_bound(csr.targets, back, last, before + 1));
      if (random.fraction(counter + 1) * (excess + ceiling * units_in(first, last)) < excess)
        return before;
    }
    const Node next = draw(random, counter, first, last);
    return random.fraction(counter + 2) * ceiling < bias(before, next) ? next : no_node;
  }

  // Where the entries from `entry` on stop having its bias, or sooner.
  DEVICE Offset end_of_run(Node before, Offset entry, Offset last) const {
    const Node next = csr.targets[entry];
    const Offset last_near = csr.offsets[before + 1];
    const Offset near = lower_bound(csr.targets, csr.offsets[before], last_near, next);
    // The least node from `next` on that is not biased as an outward step.
    Node special = near < last_near ? csr.targets[near] : INT32_MAX;
    if (before >= next) special = lesser(special, before);
    return lower_bound(csr.targets, entry, last, special == next ? next + 1 : special);
  }

  // The next node, or no_node if it takes another try. The walker's node must not be a dead end.
  DEVICE Node try_step(const Random &random, Walker &walker, Offset first, Offset last) const {
    const int64_t counter = (int64_t{walker.steps} << 40) + walker.tries * draws_per_try;
    if (walker.before == no_node || (return_bias == 1 && outward_bias == 1))
      return draw(random, counter, first, last);
    // By then the rejections have cost about as much as the pass will.
    const int64_t most_rejections =
        greater(lesser(last - first, csr.degree(walker.before)), least_rejections);
    if (walker.tries++ < most_rejections)
      return draw_or_reject(random, counter, walker.before, first, last);

    const Offset entry = first + walker.passed, end = end_of_run(walker.before, entry, last);
    const double chance = bias(walker.before, csr.targets[entry]) * units_in(entry, end);
    walker.chances += chance;
    if (random.fraction(counter) * walker.chances < chance) walker.chosen_run = entry;
    walker.passed = end - first;
    if (end < last) return no_node;
    return draw(random, counter + 1, walker.chosen_run,
                end_of_run(walker.before, walker.chosen_run, last));
  }
};

struct Walks {
  Array<int64_t> positions;
  Array<Walker> walkers;
  Array<Key> nodes;  // `width` for each walk, and zeros after a dead end
  Array<Node> lengths;
  int64_t width;
};

Walks begin_walks(const KeyMap &map, const Nullable<Key> &list, int64_t width) {
  const Array<int64_t> positions =
      positions_of(select(list.size(), [=] DEVICE(int64_t i) { return !list.is_null(i); }));
  const int64_t count = positions.size();
  Walks walks{positions, Array<Walker>(count), filled<Key>(count * width, 0), Array<Node>(count),
              width};
  for_each(count, [=] DEVICE(int64_t i) {
    walks.nodes[i * width] = list[positions[i]];
    walks.walkers[i] = {map.find(list[positions[i]]), no_node, 0, 0, 0, 0, 0};
  });
  return walks;
}

// Gives each walk a bounded number of tries. Returns whether any has further to go.
bool continue_walks(const Walks &walks, const WalkRules &rules, const Array<Key> &keys,
                    uint64_t seed) {
  constexpr int64_t tries_per_launch = int64_t{1} << 28;
  const int64_t count = walks.positions.size();
  const int64_t most_tries = lesser<int64_t>(divide_up(tries_per_launch, count + 1), 4096);
  const Array<int32_t> is_unfinished = zeros<int32_t>(1);
  auto walk = [=] DEVICE(int64_t i) {
    Walker walker = walks.walkers[i];
    const Random random(seed, walks.positions[i]);
    for (int64_t tries = 0; walker.at != no_node && walker.steps + 1 < walks.width; tries++) {
      const Offset first = rules.csr.offsets[walker.at], last = rules.csr.offsets[walker.at + 1];
      if (rules.units_in(first, last) == 0) break;
      if (tries == most_tries) {
        atomic_store(is_unfinished[0], 1);
        break;
      }
      const Node next = rules.try_step(random, walker, first, last);
      if (next == no_node) continue;
      walker = {next, walker.at, walker.steps + 1, 0, 0, 0, 0};
      walks.nodes[i * walks.width + walker.steps] = keys[next];
    }
    walks.walkers[i] = walker;
    walks.lengths[i] = walker.steps + 1;
  };
  for_each(count, walk, divide_up(default_grain, lesser(most_tries, walks.width)));
  return is_unfinished.read(0) != 0;
}

}  // namespace walking

OPERATOR(random_walks)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  const int64_t length = arguments.integer("length");
  if (length >= MAX_ROW_ELEMENTS)
    throw Error(sqlstate::past_limit, "a walk may have at most %d steps, not %" PRId64,
                MAX_ROW_ELEMENTS - 1, length);

  const auto direction = arguments.choice<Direction>("direction");
  const SamplingWeights *chances =
      arguments.flag("weighted") ? sampling_weights(graph, direction) : nullptr;
  const WalkRules rules{adjacency(graph, direction).csr,
                        chances != nullptr ? chances->units_before : Array<int64_t>(),
                        1 / arguments.number("p"), 1 / arguments.number("q")};
  const Walks walks = begin_walks(graph.nodes, arguments.list("nodes"), length + 1);
  const uint64_t seed = arguments.seed();
  while (continue_walks(walks, rules, graph.nodes.keys, seed)) {
  }
  const Shape shape{1, {static_cast<int32_t>(walks.width), 0}};
  return table_of({walks.positions,
                   Column(walks.nodes, walks.positions.size(), shape).with_lengths_in(2),
                   walks.lengths});
}

}  // namespace gpugraph
