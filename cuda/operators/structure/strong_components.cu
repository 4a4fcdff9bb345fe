// Strongly connected components, by searching forwards and backwards (Fleischer, Hendrickson and
// Pinar, 2000), in the stages of Slota, Rajamanickam and Madduri's Multistep (2014). Each stage
// drops edges that can lie in no component still unknown, until none is left.
//
// 1. A pivot is chosen that is likely in the largest component. That component is the nodes that
//    the pivot both reaches and is reached by.
// 2. A node that no cycle leads to, or that leads to none, is a component alone.
// 3. In rounds, the nodes take a random order. Each learns the first node that reaches it, and the
//    first that it reaches. If those are the same node, it is in that node's component. And an edge
//    whose ends disagree on either is in none. As in quicksort, the random order cuts a long chain
//    of components in about log n rounds, where a fixed one could take n.
#include "dispatch/operator.h"
#include "forms/matrix.h"
#include "graph/node_sets.h"
#include "operators/structure/per_node.h"
#include "primitives/frontier.h"
#include "primitives/reduce.h"
#include "search/layered_search.h"

namespace gpugraph {
namespace {

// A node's place in an order in the high bits, and the node itself in the low bits.
using Tag = uint64_t;
constexpr Tag no_tag = UINT64_MAX;

DEVICE Node node_of(Tag tag) { return static_cast<Node>(tag & INT32_MAX); }

// The edges that are still in question, listed both ways.
struct Remainder {
  Csr out;
  Csr in;
};

template <class Keeps>
Csr filter(const Csr &csr, Keeps keeps) {
  const Segments rows = csr.rows();
  return keep_entries(csr, select(csr.edge_count(), [=] DEVICE(int64_t edge) {
                        auto node = static_cast<Node>(rows.owner(edge));
                        return node != csr.targets[edge] && keeps(node, csr.targets[edge]);
                      }));
}

// keeps(a, b) must not depend on which end is which.
template <class Keeps>
Remainder filter(const Remainder &edges, Keeps keeps) {
  return {filter(edges.out, keeps), filter(edges.in, keeps)};
}

// `from` and `to` give the first tagged node that reaches each node, and that it reaches.
Remainder split(const Remainder &edges, const Array<Tag> &from, const Array<Tag> &to,
                const Array<Node> &roots) {
  auto is_found = [=] DEVICE(int64_t node) { return from[node] == to[node] && to[node] != no_tag; };
  // A node of an earlier round has no edges left, and so finds only itself.
  for_each(roots.size(), [=] DEVICE(int64_t node) {
    if (is_found(node) && node_of(to[node]) != node) roots[node] = node_of(to[node]);
  });
  return filter(edges, [=] DEVICE(Node a, Node b) {
    return !is_found(a) && from[a] == from[b] && to[a] == to[b];
  });
}

// Gives the pivot's tag to each node that the pivot reaches. `pivot` holds one node.
Array<Tag> spread_pivot(const Csr &csr, const Csr &reverse, const Array<Node> &pivot) {
  LayeredSearch searches(csr.node_count(), 0);
  searches.run(csr, reverse, pivot);
  const Array<int32_t> levels = searches.levels();
  return tabulate<Tag>(levels.size(), [=] DEVICE(int64_t node) {
    return levels[node] == LayeredSearch::unreached ? no_tag : static_cast<Tag>(pivot[0]);
  });
}

Remainder split_by_pivot(const Remainder &edges, const Array<Node> &roots) {
  auto by_degrees = [=] DEVICE(int64_t i) {
    auto node = static_cast<Node>(i);
    int64_t degree = lesser(edges.out.degree(node), edges.in.degree(node));
    return static_cast<Tag>(lesser<int64_t>(degree, INT32_MAX) << 31 | node);
  };
  const Array<Tag> best = reduce(roots.size(), Tag{0}, by_degrees, Greatest{});
  const Array<Node> pivot = tabulate<Node>(1, [=] DEVICE(int64_t) { return node_of(best[0]); });
  return split(edges, spread_pivot(edges.out, edges.in, pivot),
               spread_pivot(edges.in, edges.out, pivot), roots);
}

// Keeps the edges that a cycle leads to.
Remainder trim(const Remainder &edges) {
  auto in_degree = [=] DEVICE(int64_t node) { return edges.in.degree(static_cast<Node>(node)); };
  const Array<int32_t> levels =
      topological_levels(edges.out, tabulate<int64_t>(edges.out.node_count(), in_degree));
  return filter(
      edges, [=] DEVICE(Node a, Node b) { return levels[a] == no_level && levels[b] == no_level; });
}

Remainder reversed(const Remainder &edges) { return {edges.in, edges.out}; }

// For each node, the lowest tag of those that reach it. In a random order, a node's tag falls about
// log n times.
Array<Tag> spread_lowest(Frontier &frontier, const Csr &csr, uint64_t round) {
  Array<Tag> tags(csr.node_count());
  const Array<int32_t> last_joined = zeros<int32_t>(csr.node_count());  // the level, negated
  auto lowers = [=] DEVICE(Node src, Offset, Node dst, int32_t level) {
    Tag tag = atomic_load(tags[src]);
    return tag < cached_load(tags[dst]) && tag < atomic_min(tags[dst], tag) &&
           atomic_min(last_joined[dst], -level) > -level;
  };
  auto start = [=] DEVICE(int64_t node) {
    tags[node] = mix(round << 32 | node) >> 32 << 31 | node;
    return Join::next_if(csr.degree(static_cast<Node>(node)) > 0, node);
  };
  spread(frontier, along_edges(csr.offsets, csr.targets, lowers), csr.node_count(), start);
  return tags;
}

}  // namespace

Array<Node> strong_components(const Graph &graph) {
  Array<Node> roots = sequence<Node>(graph.nodes.size());
  if (graph.out.edge_count() == 0) return roots;
  Remainder edges = split_by_pivot({graph.out, adjacency(graph, Direction::in).csr}, roots);
  edges = reversed(trim(reversed(trim(edges))));

  Frontier frontier(roots.size());
  for (uint64_t round = 1; edges.out.edge_count() > 0; round++)
    edges = split(edges, spread_lowest(frontier, edges.out, round),
                  spread_lowest(frontier, edges.in, round), roots);
  return named_by_smallest(roots, roots.size());
}

OPERATOR(strong_components)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  return table_of({graph.nodes.keys, gather(graph.nodes.keys, strong_components(graph))});
}

}  // namespace gpugraph
