// Connected components, as a forest in which each parent is lower than its child, so that a root is
// its tree's smallest node.
//
// In a round, each root hooks under the lowest root that an edge joins it to, and the edges that
// now lie within a tree are dropped. Any two rounds halve the trees that still have an edge, so a
// long path takes few. Once the edges are few, one pass of a lock-free union-find takes them all
// (Anderson and Woll, 1991), since a round's waits would cost more than its work.
//
// Two edges of each node go first, and join most of a large component into one tree. Only the nodes
// outside that tree then need their other edges, in and out (Sutton, Ben-Nun and Barak's Afforest).
// Where the inward edges are not at hand, a pass over all edges finds them, at one bit's test each.
#include <algorithm>

#include "dispatch/operator.h"
#include "forms/matrix.h"
#include "operators/structure/per_node.h"
#include "primitives/flatten.h"

namespace gpugraph {
namespace {

// This bounds the depth of a tree that one thread may have to climb.
constexpr int64_t most_united_at_once = on_gpu ? 1 << 15 : 1 << 6;

struct alignas(8) Ends {
  Node a;
  Node b;
};

// Halves the path as it climbs. Any value that a racing read sees is an ancestor.
DEVICE Node find_root(const Array<Node> &parents, Node node) {
  for (Node parent; (parent = atomic_load(parents[node])) != node;) {
    const Node above = atomic_load(parents[parent]);
    if (above != parent) atomic_store(parents[node], above);
    node = above;
  }
  return node;
}

// Joins the trees of the edges ends_of(i), and leaves every node pointing at its root.
template <class EndsOf>
void unite(const Array<Node> &parents, int64_t count, EndsOf ends_of) {
  for_each(count, [=] DEVICE(int64_t i) {
    for (Ends ends = ends_of(i);;) {
      const Node a = find_root(parents, ends.a), b = find_root(parents, ends.b);
      ends = {greater(a, b), lesser(a, b)};
      if (a == b || atomic_compare_swap(parents[ends.a], ends.a, ends.b) == ends.a) return;
    }
  });
  flatten_all(parents);
}

// Keeps the edges ends_of(i) that join two trees, and gives each as its two roots, the higher
// first. The edges' ends must point at their roots.
template <class EndsOf>
Array<Ends> bridges_among(const Array<Node> &parents, int64_t count, EndsOf ends_of) {
  Selection between = select(count, [=] DEVICE(int64_t i) {
    Ends ends = ends_of(i);
    return ends.a != ends.b && parents[ends.a] != parents[ends.b];
  });
  return collect<Ends>(between, [=] DEVICE(int64_t i) {
    Ends ends = ends_of(i);
    Node a = parents[ends.a], b = parents[ends.b];
    return Ends{greater(a, b), lesser(a, b)};
  });
}

// One round. Returns the bridges that are left.
Array<Ends> hook(const Array<Node> &parents, const Array<Ends> &bridges) {
  for_each(bridges.size(),
           [=] DEVICE(int64_t i) { lower_to(parents[bridges[i].a], bridges[i].b); });
  flatten(parents, bridges.size(), [=] DEVICE(int64_t i) { return bridges[i].a; });
  return bridges_among(parents, bridges.size(), [=] DEVICE(int64_t i) { return bridges[i]; });
}

// Joins the trees, and leaves every node pointing at its root.
void join(const Array<Node> &parents, Array<Ends> bridges) {
  if (bridges.empty()) return;
  while (bridges.size() > most_united_at_once) bridges = hook(parents, bridges);
  unite(parents, bridges.size(), [=] DEVICE(int64_t i) { return bridges[i]; });
}

// Each node hooks itself under its lowest neighbour, if that is lower, and so needs no atomic. Then
// the highest neighbours are joined.
Array<Node> first_forest(const Csr &out) {
  Array<Node> parents = tabulate<Node>(out.node_count(), [=] DEVICE(int64_t i) {
    auto node = static_cast<Node>(i);
    return out.degree(node) == 0 ? node : lesser(node, out.targets[out.offsets[node]]);
  });
  flatten_all(parents);
  join(parents, bridges_among(parents, parents.size(), [=] DEVICE(int64_t i) {
         auto node = static_cast<Node>(i);
         return Ends{node, out.degree(node) == 0 ? node : out.targets[out.offsets[node + 1] - 1]};
       }));
  return parents;
}

// The root that most of a sample of the edges lead to. Only the speed depends on the choice.
Node busiest_root(const Csr &out, const Array<Node> &parents) {
  constexpr int64_t samples = 63;
  auto root_of_sample = [=] DEVICE(int64_t i) {
    return parents[out.targets[i * out.edge_count() / samples]];
  };
  const std::vector<Node> roots = tabulate<Node>(samples, root_of_sample).read_all();
  auto votes = [&](Node root) { return std::count(roots.begin(), roots.end(), root); };
  return *std::max_element(roots.begin(), roots.end(),
                           [&](Node a, Node b) { return votes(a) < votes(b); });
}

// Joins the edges that `csr` lists for the nodes outside the root's tree.
void join_outsiders(const Csr &csr, const Array<Node> &parents, Node root) {
  const Array<Node> outsiders = positions_of<Node>(select(parents.size(), [=] DEVICE(int64_t i) {
    return parents[i] != parents[root] && csr.degree(static_cast<Node>(i)) > 0;
  }));
  const Expansion edges = expand(csr, outsiders);
  join(parents, bridges_among(parents, edges.size(), [=] DEVICE(int64_t i) {
         int64_t owner = edges.owner(i);
         return Ends{outsiders[owner], csr.targets[edges.edge(owner, i)]};
       }));
}

void join_edges_that_end_outside(const Csr &out, const Array<Node> &parents, Node root) {
  const Marks inside = mark(parents.size(), [=] DEVICE(int64_t i) { return parents[i] == root; });
  auto ends_outside = [=] DEVICE(int64_t edge) { return !inside.contains(out.targets[edge]); };
  const Csr rest = keep_entries(out, select(out.edge_count(), ends_outside));
  const Segments rows = rest.rows();
  join(parents, bridges_among(parents, rest.edge_count(), [=] DEVICE(int64_t edge) {
         return Ends{static_cast<Node>(rows.owner(edge)), rest.targets[edge]};
       }));
}

Array<Node> components_of_few_edges(const Csr &out) {
  Array<Node> parents = sequence<Node>(out.node_count());
  const Segments rows = out.rows();
  unite(parents, out.edge_count(), [=] DEVICE(int64_t edge) {
    return Ends{static_cast<Node>(rows.owner(edge)), out.targets[edge]};
  });
  return parents;
}

}  // namespace

Array<Node> components(const Graph &graph) {
  const Csr &out = graph.out;
  if (out.edge_count() <= most_united_at_once) return components_of_few_edges(out);

  Array<Node> parents = first_forest(out);
  const Node root = busiest_root(out, parents);
  if (const auto *inward = graph.derived_if_built<Adjacency>(Direction::in)) {
    join_outsiders(inward->csr, parents, root);
  } else {
    join_edges_that_end_outside(out, parents, root);
  }
  join_outsiders(out, parents, root);
  return parents;
}

OPERATOR(components)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  return table_of({graph.nodes.keys, gather(graph.nodes.keys, components(graph))});
}

}  // namespace gpugraph
