// The subgraph that a sample's nodes induce. Each edge of each sampled node is looked up among the
// sampled nodes, so unlike a draw this takes time by their degrees.
#include "operators/training/draw_plan.h"

namespace gpugraph {
namespace {

constexpr int64_t most_induced_candidates = int64_t{1} << 32;

// Finds a sampled node's number. For a seed that is repeated, that is the first one's.
struct SortedNodes {
  Array<uint64_t> items;
  Order numbers;

  DEVICE Node number_of(uint64_t item) const {
    const int64_t place = lower_bound(items, 0, items.size(), item);
    return place < items.size() && items[place] == item ? static_cast<Node>(numbers[place])
                                                        : no_node;
  }
};

SortedNodes sort_nodes(const SampledNodes &nodes) {
  SortedNodes sorted{nodes.arrivals.items().clone(), {}};
  sorted.numbers = sort_with_order(sorted.items);
  return sorted;
}

}  // namespace

HopEdges induced_edges(const SampleRules &rules, const EdgeRule &rule, const TypedSample &sample) {
  const SampledNodes &drawing = sample.nodes[rule.drawing_type];
  const SampledNodes &reached = sample.nodes[rule.reached_type];
  const int64_t count = drawing.arrivals.count();
  if (count == 0 || reached.arrivals.count() == 0) return {};
  const DrawPlan plan = plan_draws(rules, rule, drawing, 0, count, -1);
  const int64_t candidates = plan.offsets.read(count);
  if (candidates > most_induced_candidates)
    throw Error(sqlstate::past_limit,
                "an induced batch would look at %" PRId64
                " edges of one type, and the limit is %" PRId64,
                candidates, most_induced_candidates)
        .with_hint(
            "Pass fewer seeds, or lower the fan-outs. In a disjoint batch, a hub's edges count "
            "once for each seed that reaches it.");
  const Segments all = segments_from_offsets(plan.offsets, candidates);

  const Exclusions excluded = rule.excluded;
  auto entry_of = [=] DEVICE(int64_t owner, int64_t i) {
    return excluded.untag(excluded.skip(plan.windows[owner].first, i - plan.offsets[owner]));
  };
  const ReachedItems item_of(rule, reached);
  const SortedNodes sorted = sort_nodes(reached);
  auto number_of = [=] DEVICE(int64_t i) {
    const int64_t owner = all.owner(i);
    return sorted.number_of(item_of(plan.frontier.tree(owner), entry_of(owner, i)));
  };
  const Selection kept =
      select(all.total, [=] DEVICE(int64_t i) { return number_of(i) != no_node; });
  if (kept.count >= max_nodes) throw_sample_too_large();

  const Array<Offset> offsets =
      tabulate<Offset>(count + 1, [=] DEVICE(int64_t i) { return kept.rank(all.offsets[i]); });
  const Array<Offset> entries =
      collect<Offset>(kept, [=] DEVICE(int64_t i) { return entry_of(all.owner(i), i); });
  const Array<Node> numbers = collect<Node>(kept, number_of);
  return {segments_from_offsets(offsets, kept.count), 0, entries, numbers};
}

}  // namespace gpugraph
