// Triangles and clustering coefficients. Nodes are ranked by falling degree, and each link is kept
// only at its end of lesser degree. No list is then longer than the square root of twice the
// number of links, however large the hubs.
#include "dispatch/operator.h"
#include "forms/matrix.h"
#include "operators/structure/per_node.h"
#include "primitives/segments.h"
#include "primitives/sort.h"
#include "primitives/wedges.h"

namespace gpugraph {
namespace {

// Costs are in candidates looked up. Reaching a list costs about as much as `list_cost` of them.
constexpr int64_t list_cost = 64;
constexpr int64_t launch_cost = int64_t{1} << (on_gpu ? 32 : 27);

Array<Node> rank_by_degree(const Csr &csr) {
  int64_t count = csr.node_count();
  Order order = identity_order(count);
  sort_order_by(order, bits_for(count), [=] DEVICE(uint32_t node) {
    return static_cast<uint64_t>(count - 1 - csr.degree(static_cast<Node>(node)));
  });
  return places_in(order);
}

// The graph over ranks, in which each node lists its neighbours of lower rank.
Csr orient(const Csr &csr, const Array<Node> &ranks) {
  Segments rows = csr.rows();
  PairPacking packing(csr.node_count(), csr.node_count());
  Selection once =
      select(csr.edge_count(), [=] DEVICE(int64_t i) { return csr.targets[i] < rows.owner(i); });
  Array<uint64_t> pairs = collect<uint64_t>(once, [=] DEVICE(int64_t i) {
    Node a = ranks[rows.owner(i)], b = ranks[csr.targets[i]];
    return packing.pack(greater(a, b), lesser(a, b));
  });
  sort_numbers(pairs, packing.bits());
  return csr_from_sorted(pairs, packing, csr.node_count());
}

// Offsets of an upper bound on each tile's cost.
Array<Offset> tile_costs(const Wedges &wedges) {
  return offsets_from_sizes(wedges.tiles.total, [=] DEVICE(int64_t index) {
    WedgeTile tile = wedges.tile(index);
    int64_t cost = list_cost * (tile.second_count + 4);
    for (int i = 0; i < tile.second_count; i++) {
      Node second = wedges.targets[tile.seconds + i];
      cost += lesser<int64_t>(wedges.offsets[second + 1] - wedges.offsets[second],
                              tile.high - tile.low);
    }
    return cost;
  });
}

Tally count_triangles(const Csr &oriented) {
  Segments tiles = segments_from_sizes(oriented.node_count(), [=] DEVICE(int64_t node) {
    return Wedges::tiles_for(oriented.degree(static_cast<Node>(node)));
  });
  Wedges wedges{oriented.offsets, oriented.targets, tiles};
  Array<Offset> costs = tile_costs(wedges);
  Tally tally(oriented.node_count());
  for (int64_t first = 0; first < tiles.total;) {
    int64_t last = end_of_batch(costs, first, launch_cost);
    close_wedges(wedges, first, last, tally);
    first = last;
  }
  return tally;
}

}  // namespace

Triangles triangles(const Graph &graph) {
  const Csr csr = links(graph);
  Array<Node> ranks = rank_by_degree(csr);
  Tally tally = count_triangles(orient(csr, ranks));

  Array<int64_t> counts(csr.node_count());
  Array<double> clustering(csr.node_count());
  for_each(csr.node_count(), [=] DEVICE(int64_t node) {
    int64_t degree = csr.degree(static_cast<Node>(node));
    int64_t closed = tally.total(ranks[node]), possible = degree * (degree - 1) / 2;
    counts[node] = closed;
    clustering[node] =
        closed == 0 ? 0 : static_cast<double>(closed) / static_cast<double>(possible);
  });
  return {counts, clustering};
}

OPERATOR(triangles)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  const Triangles found = triangles(graph);
  return table_of({graph.nodes.keys, found.counts, found.clustering});
}

}  // namespace gpugraph
