// The distances from each of a list of sources to each of a list of targets. Each source has a
// search, which ends at its last target. Of a batch of searches only the targets' rows are kept, so
// the working memory does not grow with the sources.
#include "operators/sparse/matrix_rows.h"
#include "search/search_terms.h"

namespace gpugraph {
namespace {

// A CPU runs the searches quickest when their distances stay in its caches.
constexpr int64_t places_per_batch = on_gpu ? 1 << 24 : 1 << 18;

struct Targets {
  KeyMap list;          // the distinct keys, numbered in the list's order
  Array<Node> nodes;    // those that the graph has
  Array<Node> numbers;  // of the graph's nodes; no_node for one that is no target
};

Targets targets_in(const Graph &graph, const Nullable<Key> &list) {
  const KeyMap distinct = number_by_first_occurrence(list).to_map();
  const Array<Node> nodes = graph.nodes.find_all({distinct.keys, {}});
  const Array<Node> numbers = all_ones<Node>(graph.nodes.size());
  const Selection present = select(nodes.size(), [=] DEVICE(int64_t i) {
    if (nodes[i] != no_node) numbers[nodes[i]] = static_cast<Node>(i);
    return nodes[i] != no_node;
  });
  return {distinct, collect<Node>(present, [=] DEVICE(int64_t i) { return nodes[i]; }), numbers};
}

// By source and target. A source that the graph lacks is an isolated node, and reaches itself.
Array<Scored> costs_of(const Array<Key> &source_keys, const Origins &sources,
                       const Reached &reached, const Targets &targets) {
  const int64_t place_count = reached.places.size;
  auto cost_of = [=] DEVICE(int64_t i) {
    if (i >= place_count) {
      const auto source = static_cast<Node>(i - place_count);
      const bool is_absent = sources.starts[source] == no_node;
      return Scored{source, is_absent ? targets.list.find(source_keys[source]) : no_node, 0};
    }
    const auto place = static_cast<Place>(i);
    if (!reached.contains(place)) return Scored{0, no_node, 0};
    const Places::Pair pair = reached.places.at(place);
    const Node target = targets.numbers[pair.node];
    return Scored{pair.search, target, target == no_node ? 0 : reached.distance(place)};
  };
  const Selection found = select(place_count + source_keys.size(),
                                 [=] DEVICE(int64_t i) { return cost_of(i).node != no_node; });
  const Array<Scored> costs = collect<Scored>(found, cost_of);
  const PairPacking packing(source_keys.size(), targets.list.size());
  Order order = identity_order(costs.size());
  sort_order_by(order, packing.bits(),
                [=] DEVICE(uint32_t i) { return packing.pack(costs[i].row, costs[i].node); });
  return gather(costs, order);
}

}  // namespace

OPERATOR(cost_matrix)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  const Array<Key> keys = number_by_first_occurrence(arguments.list("sources")).keys;
  const Targets targets = targets_in(graph, arguments.list("targets"));
  SearchTerms terms{arguments.choice<Direction>("direction"), arguments.flag("weighted"),
                    targets.nodes.empty() ? 0 : arguments.number("max_distance")};
  terms.wants_parents = false;
  terms.targets = targets.nodes;
  terms.places_per_batch = places_per_batch;

  MatrixRows result;
  search_in_batches(graph, terms, {graph.nodes.find_all({keys, {}}), true, {}, {}},
                    [&](int64_t first, const Origins &batch, const Reached &reached) {
                      const Array<Key> sources = keys.slice(first, batch.starts.size());
                      result.append(costs_of(sources, batch, reached, targets), sources,
                                    targets.list.keys);
                    });
  return result.finish();
}

}  // namespace gpugraph
