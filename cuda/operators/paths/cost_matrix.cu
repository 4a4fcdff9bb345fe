// The distances from each of a list of sources to each of a list of targets. Each source has a
// search, which ends at its last target. Of a batch of searches only the targets' rows are kept, so
// the working memory does not grow with the sources.
#include "forms/edge_lengths.h"
#include "operators/sparse/matrix_rows.h"
#include "primitives/dijkstra.h"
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

// The source and the target of each are their positions in the batch and in the list.
Array<Scored> costs_in(const Reached &reached, const Targets &targets) {
  const Places places = reached.places;
  const Array<Node> numbers = targets.numbers;
  const Selection found = select(places.size, [=] DEVICE(int64_t i) {
    const auto place = static_cast<Place>(i);
    return reached.contains(place) && numbers[places.at(place).node] != no_node;
  });
  return collect<Scored>(found, [=] DEVICE(int64_t i) {
    const auto place = static_cast<Place>(i);
    const Places::Pair pair = places.at(place);
    return Scored{pair.search, numbers[pair.node], reached.distance(place)};
  });
}

// A source that the graph lacks is an isolated node, and reaches itself.
void append_in_order(MatrixRows &result, const Array<Scored> &found, const Array<Key> &keys,
                     const Array<Node> &sources, const KeyMap &targets) {
  const Selection isolated = select(keys.size(), [=] DEVICE(int64_t i) {
    return sources[i] == no_node && targets.find(keys[i]) != no_node;
  });
  const Array<Scored> own = collect<Scored>(isolated, [=] DEVICE(int64_t i) {
    return Scored{static_cast<Node>(i), targets.find(keys[i]), 0};
  });
  const Array<Scored> costs = own.empty() ? found : concatenate<Scored>({found, own});
  const PairPacking packing(keys.size(), targets.size());
  Order order = identity_order(costs.size());
  sort_order_by(order, packing.bits(),
                [=] DEVICE(uint32_t i) { return packing.pack(costs[i].row, costs[i].node); });
  result.append(gather(costs, order), keys, targets.keys);
}

}  // namespace

OPERATOR(cost_matrix)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  const Array<Key> keys = number_by_first_occurrence(arguments.list("sources")).keys;
  const Array<Node> sources = graph.nodes.find_all({keys, {}});
  const Targets targets = targets_in(graph, arguments.list("targets"));
  SearchTerms terms{arguments.choice<Direction>("direction"), arguments.flag("weighted"),
                    targets.nodes.empty() ? 0 : arguments.number("max_distance")};
  terms.wants_parents = false;
  terms.targets = targets.nodes;
  terms.places_per_batch = places_per_batch;

  MatrixRows result;
  auto append = [&](int64_t first, int64_t count, const Array<Scored> &found) {
    append_in_order(result, found, keys.slice(first, count), sources.slice(first, count),
                    targets.list);
  };
  if constexpr (!on_gpu) {
    if (terms.weighted && graph.weights.size() > 0 &&
        suits_dijkstra(sources.size(), graph.nodes.size(), graph.out.edge_count())) {
      const EdgeLengths &edges = edge_lengths(graph, terms.direction);
      append(0, sources.size(),
             dijkstra({edges.csr.offsets, edges.csr.targets, edges.lengths, targets.numbers,
                       targets.nodes.size(), terms.max_distance},
                      sources));
      return result.finish();
    }
  }
  search_in_batches(graph, terms, {sources, true, {}, {}},
                    [&](int64_t first, const Origins &batch, const Reached &reached) {
                      append(first, batch.starts.size(), costs_in(reached, targets));
                    });
  return result.finish();
}

}  // namespace gpugraph
