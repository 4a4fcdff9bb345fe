// A minimum spanning forest, by Borůvka's method (1926).
//
// In a round, each tree hooks itself to another by its best link, and the links that then lie
// within a tree are dropped. So a round at least halves the trees that still have a link. No two
// links rank alike, which makes the forest unique, and leaves only one kind of cycle among the
// hooks: two trees that choose the same link.
#include "operators/structure/spanning_forest.h"

#include "dispatch/operator.h"
#include "primitives/flatten.h"

namespace gpugraph {
namespace {

constexpr uint64_t no_link = UINT64_MAX;

// For each root, the position of its best link. The links' ends are roots.
Array<uint64_t> best_links(int64_t node_count, const Array<Link> &links,
                           const Array<double> &weights) {
  const Array<uint64_t> least = all_ones<uint64_t>(weights.empty() ? 0 : node_count);
  for_each(weights.empty() ? 0 : links.size(), [=] DEVICE(int64_t i) {
    const Link link = links[i];
    const uint64_t weight = sortable(weights[link.edge]);
    lower_to(least[link.a], weight);
    lower_to(least[link.b], weight);
  });
  Array<uint64_t> best = all_ones<uint64_t>(node_count);
  for_each(links.size(), [=] DEVICE(int64_t i) {
    const Link link = links[i];
    const uint64_t weight = weights.empty() ? 0 : sortable(weights[link.edge]);
    auto offer_to = [&](Node root) {
      if (weights.empty() || least[root] == weight) lower_to(best[root], static_cast<uint64_t>(i));
    };
    offer_to(link.a);
    offer_to(link.b);
  });
  return best;
}

// One round. Returns the links that are left, with their ends' new roots as their ends.
Array<Link> hook(const Forest &forest, const Array<Link> &links, const Array<double> &weights) {
  const Array<Node> roots = forest.roots;
  const Array<uint64_t> best = best_links(roots.size(), links, weights);
  for_each(roots.size(), [=] DEVICE(int64_t root) {
    if (best[root] == no_link) return;
    const Link link = links[static_cast<int64_t>(best[root])];
    const Node other = link.a == root ? link.b : link.a;
    if (best[other] == best[root] && root < other) return;
    roots[root] = other;
    forest.has_edges[link.edge] = 1;
  });
  flatten_all(roots);
  const Selection between = select(links.size(), [=] DEVICE(int64_t i) {
    const Link link = links[i];
    return roots[link.a] != roots[link.b];
  });
  return collect<Link>(between, [=] DEVICE(int64_t i) {
    const Link link = links[i];
    return Link{roots[link.a], roots[link.b], link.edge};
  });
}

Array<Offset> edges_in(const Forest &forest) {
  const Array<uint8_t> has = forest.has_edges;
  return positions_of(select(has.size(), [=] DEVICE(int64_t edge) { return has[edge] != 0; }));
}

}  // namespace

Array<Link> links_of(const Csr &csr) {
  const Array<Node> sources = csr.sources();
  auto is_proper = [=] DEVICE(Offset edge) { return sources[edge] != csr.targets[edge]; };
  return collect<Link>(select(sources.size(), is_proper), [=] DEVICE(Offset edge) {
    return Link{sources[edge], csr.targets[edge], edge};
  });
}

Forest minimum_forest(int64_t node_count, int64_t edge_count, Array<Link> links,
                      const Array<double> &weights) {
  Forest forest{sequence<Node>(node_count), zeros<uint8_t>(edge_count)};
  while (!links.empty()) links = hook(forest, links, weights);
  return forest;
}

std::vector<Column> ends_of(const Graph &graph, const Array<Offset> &edges) {
  const Csr csr = graph.out;
  const Array<Key> keys = graph.nodes.keys, src(edges.size()), dst(edges.size());
  for_each(edges.size(), [=] DEVICE(int64_t i) {
    src[i] = keys[lower_bound(csr.offsets, 0, csr.offsets.size(), edges[i] + 1) - 1];
    dst[i] = keys[csr.targets[edges[i]]];
  });
  return {src, dst};
}

OPERATOR(spanning_forest)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  const bool weighted = arguments.flag("weighted");
  if (weighted) graph.require_weights();
  const Array<Offset> edges =
      edges_in(minimum_forest(graph.nodes.size(), graph.out.edge_count(), links_of(graph.out),
                              weighted ? graph.weights.values : Array<double>()));
  const std::vector<Column> ends = ends_of(graph, edges);
  return table_of({ends[0], ends[1], graph.weight_column(edges), graph.id_column(edges)});
}

}  // namespace gpugraph
