// Spanning forests, and the bridges and articulation points that are found from one.
#include "dispatch/operator.h"
#include "graph/graph.h"
#include "primitives/flatten.h"

namespace gpugraph {
namespace {

// A minimum spanning forest, by Borůvka's method (1926).
//
// In a round, each tree hooks itself to another by its best link, and the links that then lie
// within a tree are dropped. So a round at least halves the trees that still have a link. No two
// links rank alike, which makes the forest unique, and leaves only one kind of cycle among the
// hooks: two trees that choose the same link.

// An edge, without its direction.
struct alignas(16) Link {
  Node a;
  Node b;
  Offset edge;
};

struct Forest {
  Array<Node> roots;         // for each node, one node of its tree, which is the same for all
  Array<uint8_t> has_edges;  // 1 for each edge that is in the forest
};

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

// The graph's edges in their order, less the self-loops.
Array<Link> links_of(const Csr &csr) {
  const Array<Node> sources = csr.sources();
  auto is_proper = [=] DEVICE(Offset edge) { return sources[edge] != csr.targets[edge]; };
  return collect<Link>(select(sources.size(), is_proper), [=] DEVICE(Offset edge) {
    return Link{sources[edge], csr.targets[edge], edge};
  });
}

// The links ascend by `edge`, which is below edge_count, and none is a self-loop. The forest is the
// one with the least `weights`, which are by edge and may be empty. Ties go to the lower edge.
Forest minimum_forest(int64_t node_count, int64_t edge_count, Array<Link> links,
                      const Array<double> &weights) {
  Forest forest{sequence<Node>(node_count), zeros<uint8_t>(edge_count)};
  while (!links.empty()) links = hook(forest, links, weights);
  return forest;
}

// The columns `src` and `dst` of some of the graph's edges.
std::vector<Column> ends_of(const Graph &graph, const Array<Offset> &edges) {
  const Csr csr = graph.out;
  const Array<Key> keys = graph.nodes.keys, src(edges.size()), dst(edges.size());
  for_each(edges.size(), [=] DEVICE(int64_t i) {
    src[i] = keys[lower_bound(csr.offsets, 0, csr.offsets.size(), edges[i] + 1) - 1];
    dst[i] = keys[csr.targets[edges[i]]];
  });
  return {src, dst};
}

// Bridges and articulation points, from any spanning forest (Tarjan and Vishkin, "An efficient
// parallel biconnectivity algorithm", 1985).
//
// An Euler tour of each tree numbers the nodes in preorder, so that a subtree is a range of
// numbers. A tree edge is a bridge if no other edge leaves the subtree below it. No step takes a
// pass for each level of a tree, so a long path costs no more than a bushy graph of its size.

// An arc is a tree edge in one direction. Arcs 2i and 2i + 1 are the two of the forest's link i.
using Arc = uint32_t;
constexpr Arc no_arc = UINT32_MAX;

struct Arcs {
  Array<Link> links;

  int64_t size() const { return 2 * links.size(); }
  DEVICE Node tail(int64_t arc) const { return arc % 2 == 0 ? links[arc / 2].a : links[arc / 2].b; }
};

struct alignas(8) TourStep {
  Arc ahead;       // a later arc of the tour, or no_arc
  uint32_t steps;  // the arcs from this one up to that one, or to the tour's end
};

// A tour that arrives at a node leaves it by the next arc in a circular list of the node's arcs. It
// starts with its root's first arc, and ends where it would take that arc again.
Array<TourStep> link_tours(const Arcs &arcs, const Array<Node> &roots) {
  Order order = identity_order(arcs.size());
  sort_order_by(order, bits_for(roots.size()), [=] DEVICE(Arc arc) { return arcs.tail(arc); });
  const Array<Offset> offsets = offsets_from_sorted(
      roots.size(), order.size(), [=] DEVICE(int64_t i) { return arcs.tail(order[i]); });
  Array<TourStep> tours(arcs.size());
  for_each(order.size(), [=] DEVICE(int64_t i) {
    const Node node = arcs.tail(order[i]);
    const Arc first = roots[node] == node ? no_arc : order[offsets[node]];
    tours[order[i] ^ 1] = {i + 1 < offsets[node + 1] ? order[i + 1] : first, 1};
  });
  return tours;
}

// Counts each arc's steps to the end of its tour, by pointer jumping (Wyllie, 1979).
Array<TourStep> rank_tours(Array<TourStep> tours) {
  Array<TourStep> longer(tours.size());
  for (bool is_unfinished = true; is_unfinished; std::swap(tours, longer)) {
    auto jump = [=] DEVICE(int64_t arc) {
      TourStep step = tours[arc];
      if (step.ahead != no_arc) {
        const TourStep next = tours[step.ahead];
        step = {next.ahead, step.steps + next.steps};
      }
      longer[arc] = step;
      return step.ahead != no_arc;
    };
    is_unfinished = find_first(tours.size(), jump) >= 0;
  }
  return tours;
}

// The lowest and the highest of some preorder numbers. The highest is complemented, so that
// lower_to() serves both.
struct alignas(8) Extent {
  Node low;
  Node not_high;

  DEVICE Extent with(Extent other) const {
    return {lesser(low, other.low), lesser(not_high, other.not_high)};
  }
};

// A forest whose nodes go by their preorder numbers. Only `numbers` is by the graph's nodes.
struct OrderedForest {
  Array<Node> numbers;
  Array<Node> parents;  // no_node for a root
  Array<Node> sizes;    // of the subtrees
  Array<Offset> edges;  // to the parents

  DEVICE bool subtree_has(Node top, Node node) const {
    return node >= top && node - top < sizes[top];
  }
  DEVICE bool subtree_has(Node top, Extent extent) const {
    return subtree_has(top, extent.low) && subtree_has(top, ~extent.not_high);
  }
};

// The tours are laid end to end, each behind a position that stands for entering its root. A node's
// number is then the count of the earlier positions that enter a node.
OrderedForest order_forest(const Arcs &arcs, const Array<Node> &roots) {
  const int64_t count = roots.size();
  const Array<TourStep> tours = rank_tours(link_tours(arcs, roots));
  // Of all its arcs, a root's first has the most steps to go, and they are all the tour's.
  const Array<uint32_t> not_lengths = all_ones<uint32_t>(count);
  for_each(arcs.size(), [=] DEVICE(int64_t arc) {
    const Node tail = arcs.tail(arc);
    if (roots[tail] == tail) lower_to(not_lengths[tail], ~tours[arc].steps);
  });
  const Array<Offset> firsts = offsets_from_sizes(count, [=] DEVICE(int64_t node) {
    return roots[node] == node ? int64_t{~not_lengths[node]} + 1 : 0;
  });

  // Of a link's two arcs, the earlier leads down.
  auto down_arc = [=] DEVICE(int64_t i) {
    return tours[2 * i].steps > tours[2 * i + 1].steps ? 2 * i : 2 * i + 1;
  };
  const Array<Offset> entered = firsts.slice(0, count).clone();
  for_each(arcs.links.size(), [=] DEVICE(int64_t i) {
    const Node child = arcs.tail(down_arc(i) ^ 1);
    entered[child] = firsts[roots[child] + 1] - tours[down_arc(i)].steps;
  });
  const Array<uint8_t> enters = zeros<uint8_t>(2 * count);
  for_each(count, [=] DEVICE(int64_t node) { enters[entered[node]] = 1; });
  const Marks entries = mark(enters.size(), [=] DEVICE(int64_t i) { return enters[i] != 0; });

  OrderedForest forest{Array<Node>(count), all_ones<Node>(count), Array<Node>(count),
                       Array<Offset>(count)};
  for_each(count, [=] DEVICE(int64_t node) {
    const Node number = forest.numbers[node] = static_cast<Node>(entries.rank(entered[node]));
    if (roots[node] == node) forest.sizes[number] = static_cast<Node>(~not_lengths[node] / 2 + 1);
  });
  for_each(arcs.links.size(), [=] DEVICE(int64_t i) {
    const int64_t down = down_arc(i);
    const Node child = forest.numbers[arcs.tail(down ^ 1)];
    forest.parents[child] = forest.numbers[arcs.tail(down)];
    forest.sizes[child] = static_cast<Node>((tours[down].steps - tours[down ^ 1].steps + 1) / 2);
    forest.edges[child] = arcs.links[i].edge;
  });
  return forest;
}

// For each subtree, the extent of its own nodes and those that a chord joins them to. The nodes'
// own extents are the leaves of a segment tree, in which item i covers items 2i and 2i + 1.
Array<Extent> subtree_extents(const OrderedForest &forest, const Array<Link> &chords) {
  const int64_t count = forest.sizes.size();
  const Array<Extent> tree(2 * count);
  for_each(count, [=] DEVICE(int64_t node) {
    tree[count + node] = {static_cast<Node>(node), ~static_cast<Node>(node)};
  });
  for_each(chords.size(), [=] DEVICE(int64_t i) {
    const Link chord = chords[i];
    lower_to(tree[count + chord.b].low, chord.a);
    lower_to(tree[count + chord.a].not_high, ~chord.b);
  });
  for (int64_t end = count; end > 1; end = divide_up(end, 2)) {
    const int64_t first = divide_up(end, 2);
    for_each(end - first, [=] DEVICE(int64_t i) {
      tree[first + i] = tree[2 * (first + i)].with(tree[2 * (first + i) + 1]);
    });
  }
  return tabulate<Extent>(count, [=] DEVICE(int64_t node) {
    Extent extent = tree[count + node];
    for (int64_t first = count + node, end = first + forest.sizes[node]; first < end;
         first /= 2, end /= 2) {
      if (first % 2 == 1) extent = extent.with(tree[first++]);
      if (end % 2 == 1) extent = extent.with(tree[--end]);
    }
    return extent;
  });
}

struct Skeleton {
  OrderedForest forest;
  Array<Link> chords;  // the edges outside the forest, between numbers, with a < b
  Array<Extent> extents;
};

Skeleton skeleton_of(const Graph &graph) {
  const Array<Link> links = links_of(graph.out);
  const Forest spanning = minimum_forest(graph.nodes.size(), graph.out.edge_count(), links, {});
  const Selection in_forest = select(
      links.size(), [=] DEVICE(int64_t i) { return spanning.has_edges[links[i].edge] != 0; });
  const OrderedForest forest = order_forest(
      {collect<Link>(in_forest, [=] DEVICE(int64_t i) { return links[i]; })}, spanning.roots);
  const Array<Link> chords(links.size() - in_forest.count);
  for_each(links.size(), [=] DEVICE(int64_t i) {
    if (in_forest.contains(i)) return;
    const Link link = links[i];
    const Node a = forest.numbers[link.a], b = forest.numbers[link.b];
    chords[i - in_forest.rank(i)] = {lesser(a, b), greater(a, b), link.edge};
  });
  return {forest, chords, subtree_extents(forest, chords)};
}

// For each node but a root, a name for the block that holds the edge to its parent. Two such edges
// share a cycle if a chord joins their nodes and neither is above the other, or if one is just
// below the other and a chord from its subtree leaves the other's. Blocks are what those rules
// connect.
Array<Node> blocks_of(const Skeleton &skeleton) {
  const OrderedForest &forest = skeleton.forest;
  const int64_t count = forest.sizes.size();
  auto link_of = [=] DEVICE(int64_t i) {
    if (i >= count) return Link{skeleton.chords[i - count].a, skeleton.chords[i - count].b, i};
    return Link{forest.parents[i], static_cast<Node>(i), i};
  };
  const Selection joined = select(count + skeleton.chords.size(), [=] DEVICE(int64_t i) {
    const Link link = link_of(i);
    if (i >= count) return !forest.subtree_has(link.a, link.b);
    return link.a != no_node && !forest.subtree_has(link.a, skeleton.extents[i]);
  });
  return minimum_forest(count, joined.candidates, collect<Link>(joined, link_of), {}).roots;
}

}  // namespace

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

OPERATOR(bridges)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  const Skeleton skeleton = skeleton_of(graph);
  const OrderedForest forest = skeleton.forest;
  const Array<Extent> extents = skeleton.extents;
  const Selection is_bridge = select(extents.size(), [=] DEVICE(int64_t node) {
    return forest.parents[node] != no_node &&
           forest.subtree_has(static_cast<Node>(node), extents[node]);
  });
  Array<uint64_t> sorted =
      collect<uint64_t>(is_bridge, [=] DEVICE(int64_t node) { return forest.edges[node]; });
  sort_numbers(sorted, bits_for(graph.out.edge_count()));
  const Array<Offset> edges = sorted.as<Offset>();
  const std::vector<Column> ends = ends_of(graph, edges);
  return table_of({ends[0], ends[1], graph.id_column(edges)});
}

// A node is an articulation point if its tree edges lie in more than one block. Each edge to a
// child is compared with the node's edge to its parent, or for a root with that to its first child.
OPERATOR(articulation_points)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  const Skeleton skeleton = skeleton_of(graph);
  const Array<Node> blocks = blocks_of(skeleton);
  const Array<Node> parents = skeleton.forest.parents, numbers = skeleton.forest.numbers;
  const Array<int32_t> is_point = zeros<int32_t>(parents.size());
  for_each(parents.size(), [=] DEVICE(int64_t child) {
    const Node parent = parents[child];
    if (parent != no_node &&
        blocks[child] != blocks[parents[parent] == no_node ? parent + 1 : parent])
      atomic_store(is_point[parent], 1);
  });
  auto is_listed = [=] DEVICE(int64_t node) { return is_point[numbers[node]] != 0; };
  return table_of({gather(graph.nodes.keys, positions_of(select(numbers.size(), is_listed)))});
}

}  // namespace gpugraph
