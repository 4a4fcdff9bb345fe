// Induced subgraphs: look the nodes up, expand their edges, keep those that end in the list, and
// sort by the list's numbers. The work follows the listed nodes' edges, not the graph's size.
#include "operators/operator.h"
#include "primitives/sort.h"
#include "structures/graph.h"

namespace gpugraph {
namespace {

struct NodeList {
  Array<Key> keys;  // by number
  Array<Node> positions;
};

NodeList find_list(const Graph &graph, const Nullable<Key> &list) {
  Array<Key> keys = number_by_first_occurrence(list).keys;
  return {keys, graph.nodes.find_all({keys, {}})};
}

// From a position in the graph to a number in the list. Only the bits are cleared, and they are
// few enough to stay in cache.
struct Membership {
  Array<uint32_t> bits;
  Array<Node> numbers;

  DEVICE bool contains(Node node) const { return (bits[node >> 5] >> (node & 31) & 1) != 0; }
};

Membership mark_members(int64_t node_count, const Array<Node> &positions) {
  Membership members{zeros<uint32_t>(divide_up(node_count, 32)), Array<Node>(node_count)};
  for_each(positions.size(), [=] DEVICE(int64_t number) {
    Node node = positions[number];
    if (node == no_node) return;
    atomic_or(members.bits[node >> 5], 1U << (node & 31));
    members.numbers[node] = static_cast<Node>(number);
  });
  return members;
}

// Edges between two lists, sorted by their packed pairs of numbers.
struct Induced {
  PairPacking packing;
  Array<uint64_t> pairs;
  Array<Offset> edges;
};

// Calls describe(i) for each selected i, which gives the pair and the edge. The sort is stable, so
// parallel edges keep their order.
template <class Describe>
Induced sorted_edges(const Selection &kept, PairPacking packing, Describe describe) {
  Array<uint64_t> pairs(kept.count), edges(kept.count);
  for_each_selected(kept,
                    [=] DEVICE(int64_t i, int64_t rank) { describe(i, pairs[rank], edges[rank]); });
  sort_pairs(pairs, edges, packing.bits());
  return {packing, pairs, edges.as<Offset>()};
}

Induced induce(const Csr &csr, const NodeList &from, const NodeList &to) {
  Membership members = mark_members(csr.node_count(), to.positions);
  Expansion candidates = expand(csr, from.positions);
  Selection kept = select(candidates.size(), [=] DEVICE(int64_t i) {
    return members.contains(csr.targets[candidates.edge(candidates.owner(i), i)]);
  });
  PairPacking packing(from.keys.size(), to.keys.size());
  return sorted_edges(kept, packing, [=] DEVICE(int64_t i, uint64_t & pair, uint64_t & edge) {
    int64_t source = candidates.owner(i);
    edge = candidates.edge(source, i);
    pair = packing.pack(source, members.numbers[csr.targets[static_cast<Offset>(edge)]]);
  });
}

Result edge_rows(const Induced &induced, const Array<Key> &src_keys, const Array<Key> &dst_keys,
                 const Column &weights, const Column &ids) {
  int64_t count = induced.pairs.size();
  Array<Key> src(count), dst(count);
  Array<Node> src_numbers(count), dst_numbers(count);
  for_each(count, [=] DEVICE(int64_t i) {
    src[i] = src_keys[src_numbers[i] = induced.packing.high(induced.pairs[i])];
    dst[i] = dst_keys[dst_numbers[i] = induced.packing.low(induced.pairs[i])];
  });
  return table_of({src, dst, weights, ids, src_numbers, dst_numbers});
}

Result edges_between(const Graph &graph, const NodeList &from, const NodeList &to) {
  Induced induced = induce(graph.out, from, to);
  return edge_rows(induced, from.keys, to.keys, graph.weight_column(induced.edges),
                   graph.id_column(induced.edges));
}

}  // namespace

OPERATOR(subgraph)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>(0);
  NodeList nodes = find_list(graph, arguments.list(1));
  return edges_between(graph, nodes, nodes);
}

OPERATOR(bipartite_subgraph)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>(0);
  return edges_between(graph, find_list(graph, arguments.list(1)),
                       find_list(graph, arguments.list(2)));
}

OPERATOR(subgraph_csr)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>(0);
  NodeList nodes = find_list(graph, arguments.list(1));
  Induced induced = induce(graph.out, nodes, nodes);
  int64_t count = induced.pairs.size();
  Array<Offset> offsets = offsets_from_sorted(nodes.keys.size(), count, [=] DEVICE(int64_t i) {
    return induced.packing.high(induced.pairs[i]);
  });
  Array<Node> targets = tabulate<Node>(
      count, [=] DEVICE(int64_t i) { return induced.packing.low(induced.pairs[i]); });
  return table_of({nodes.keys, offsets, targets, graph.weight_column(induced.edges),
                   graph.id_column(induced.edges)});
}

// The edges are used once, so filtering them beats building CSR.
OPERATOR(array_subgraph)(const Arguments &arguments) {
  Nullable<Key> src = arguments.list(0), dst = arguments.list(1);
  if (src.size() != dst.size()) throw Error(sqlstate::internal, "src and dst differ in length");
  KeyMap nodes = number_by_first_occurrence(arguments.list(2)).to_map();
  Selection kept = select(src.size(), [=] DEVICE(int64_t i) {
    return !src.is_null(i) && !dst.is_null(i) && nodes.find(src[i]) != no_node &&
           nodes.find(dst[i]) != no_node;
  });
  PairPacking packing(nodes.size(), nodes.size());
  Induced induced =
      sorted_edges(kept, packing, [=] DEVICE(int64_t i, uint64_t & pair, uint64_t & edge) {
        pair = packing.pack(nodes.find(src[i]), nodes.find(dst[i]));
        edge = i;
      });
  return edge_rows(induced, nodes.keys, nodes.keys, Column::constant(kept.count, 1), induced.edges);
}

}  // namespace gpugraph
