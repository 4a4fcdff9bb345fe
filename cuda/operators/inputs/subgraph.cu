// Induced subgraphs: look the nodes up, expand their edges, keep those that end in the list, and
// sort by the list's numbers. The work follows the listed nodes' edges, not the graph's size. A
// node with far more edges than the list has nodes looks each listed node up instead.
#include "dispatch/operator.h"
#include "graph/graph.h"
#include "graph/node_sets.h"
#include "primitives/sort_groups.h"

namespace gpugraph {
namespace {

// Items are in the order of their numbers, so the work goes by item and nothing waits for a count.
struct List {
  Array<Key> keys;  // by item
  Marks firsts;

  int64_t size() const { return keys.size(); }
  DEVICE Node number(int64_t item) const { return static_cast<Node>(firsts.rank(item)); }
};

// From a position in the graph to an item. Only the set is cleared, and it is small enough to
// stay in cache.
struct Membership {
  NodeSet nodes;
  Array<Node> items;

  DEVICE void add(Node node, int64_t item) const {
    nodes.add(node);
    items[node] = static_cast<Node>(item);
  }
};

struct FoundList {
  List list;
  Array<Node> positions;  // no_node for a repeat too
  Membership members;
};

FoundList find_list(const KeyMap &nodes, const Nullable<Key> &keys) {
  FirstOccurrences occurrences = first_occurrences(keys);
  Array<Node> positions(keys.size());
  Membership members{empty_node_set(nodes.size()), Array<Node>(nodes.size())};
  Marks firsts = mark(keys.size(), [=] DEVICE(int64_t item) {
    bool is_first = occurrences.contains(item);
    Node node = positions[item] = is_first ? nodes.find(keys[item]) : no_node;
    if (node != no_node) members.add(node, item);
    return is_first;
  });
  return {{keys.values, firsts}, positions, members};
}

// Edges between two lists, sorted by their packed pairs of items. The sorts are stable, so parallel
// edges keep their order.
struct Induced {
  PairPacking packing;
  Array<uint64_t> pairs;
  Array<Offset> edges;
};

// The edges that may end in the list, as ranges. A source has one range of all its edges, or else
// one for each item of the list, with the edges to that item.
struct Candidates {
  Expansion edges;
  Segments ranges;  // of each source; without offsets if each has one

  DEVICE int64_t source_of(int64_t range) const {
    return ranges.offsets.empty() ? range : ranges.owner(range);
  }
  DEVICE Offset first_of(int64_t source) const {
    return edges.segments.offsets[ranges.offsets.empty() ? source : ranges.offsets[source]];
  }
};

Candidates find_candidates(const Csr &csr, const Array<Node> &sources, const Array<Node> &targets) {
  // Looking a node up costs about as much as testing this many edges.
  constexpr int64_t cost_of_lookup = 16;
  constexpr int64_t cost_of_launches = 4096;
  const Array<Offset> firsts(sources.size());
  const Array<Offset> offsets = offsets_from_sizes(sources.size(), [=] DEVICE(int64_t source) {
    firsts[source] = sources[source] == no_node ? 0 : csr.offsets[sources[source]];
    return csr.degree(sources[source]);
  });
  const int64_t total = offsets.read(sources.size());
  if (total <= 4 * cost_of_lookup * targets.size() + cost_of_launches)
    return {{segments_from_offsets(offsets, total), firsts}, {}};

  auto looks_up = [=] DEVICE(int64_t source) {
    return csr.degree(sources[source]) > cost_of_lookup * targets.size();
  };
  const Segments ranges = segments_from_sizes(
      sources.size(), [=] DEVICE(int64_t source) { return looks_up(source) ? targets.size() : 1; });
  const Array<Offset> first_edges(ranges.total);
  const Segments edges = segments_from_sizes(ranges.total, [=] DEVICE(int64_t range) {
    const int64_t source = ranges.owner(range);
    Offset first = firsts[source], last = first + csr.degree(sources[source]);
    if (looks_up(source)) {
      // No edge ends at no_node, so that gives an empty range.
      const Node target = targets[range - ranges.offsets[source]];
      first = lower_bound(csr.targets, first, last, target);
      last = lower_bound(csr.targets, first, last, target + 1);
    }
    first_edges[range] = first;
    return last - first;
  });
  return {{edges, first_edges}, ranges};
}

Induced induce(const Csr &csr, const FoundList &from, const FoundList &to) {
  const Membership members = to.members;
  const Candidates found = find_candidates(csr, from.positions, to.positions);
  const Expansion candidates = found.edges;
  Selection kept = select(candidates.size(), [=] DEVICE(int64_t i) {
    return members.nodes.contains(csr.targets[candidates.edge(candidates.owner(i), i)]);
  });

  PairPacking packing(from.list.size(), to.list.size());
  Array<uint64_t> pairs(kept.count), edges(kept.count);
  for_each_selected(kept, [=] DEVICE(int64_t i, int64_t rank) {
    int64_t range = candidates.owner(i);
    Offset edge = candidates.edge(range, i);
    pairs[rank] = packing.pack(found.source_of(range), members.items[csr.targets[edge]]);
    edges[rank] = edge;
  });
  sort_groups(pairs, edges, packing, from.list.size(),
              [=] DEVICE(int64_t source) { return kept.rank(found.first_of(source)); });
  return {packing, pairs, edges.as<Offset>()};
}

Result edge_rows(const Induced &induced, const List &from, const List &to, const Column &weights,
                 const Column &ids) {
  int64_t count = induced.pairs.size();
  Array<Key> src(count), dst(count);
  Array<Node> src_numbers(count), dst_numbers(count);
  for_each(count, [=] DEVICE(int64_t i) {
    Node source = induced.packing.high(induced.pairs[i]);
    Node target = induced.packing.low(induced.pairs[i]);
    src[i] = from.keys[source];
    dst[i] = to.keys[target];
    src_numbers[i] = from.number(source);
    dst_numbers[i] = to.number(target);
  });
  return table_of({src, dst, weights, ids, src_numbers, dst_numbers});
}

Result edges_between(const Graph &graph, const FoundList &from, const FoundList &to) {
  Induced induced = induce(graph.out, from, to);
  return edge_rows(induced, from.list, to.list, graph.weight_column(induced.edges),
                   graph.id_column(induced.edges));
}

}  // namespace

OPERATOR(subgraph)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  FoundList nodes = find_list(graph.nodes, arguments.list("nodes"));
  return edges_between(graph, nodes, nodes);
}

OPERATOR(bipartite_subgraph)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  return edges_between(graph, find_list(graph.nodes, arguments.list("src_nodes")),
                       find_list(graph.nodes, arguments.list("dst_nodes")));
}

OPERATOR(subgraph_csr)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  FoundList nodes = find_list(graph.nodes, arguments.list("nodes"));
  Induced induced = induce(graph.out, nodes, nodes);
  int64_t count = induced.pairs.size();
  const List list = nodes.list;
  Array<Key> keys =
      collect<Key>(counted(list.firsts), [=] DEVICE(int64_t item) { return list.keys[item]; });
  Array<Offset> offsets = offsets_from_sorted(keys.size(), count, [=] DEVICE(int64_t i) {
    return list.number(induced.packing.high(induced.pairs[i]));
  });
  Array<Node> targets = tabulate<Node>(
      count, [=] DEVICE(int64_t i) { return list.number(induced.packing.low(induced.pairs[i])); });
  return table_of(
      {keys, offsets, targets, graph.weight_column(induced.edges), graph.id_column(induced.edges)});
}

// The edges are used once, so filtering them beats building CSR.
OPERATOR(array_subgraph)(const Arguments &arguments) {
  Nullable<Key> src = arguments.list("src"), dst = arguments.list("dst");
  if (src.size() != dst.size()) throw Error(sqlstate::internal, "src and dst differ in length");
  KeyMap nodes = number_by_first_occurrence(arguments.list("nodes")).to_map();
  Selection kept = select(src.size(), [=] DEVICE(int64_t i) {
    return !src.is_null(i) && !dst.is_null(i) && nodes.find(src[i]) != no_node &&
           nodes.find(dst[i]) != no_node;
  });
  PairPacking packing(nodes.size(), nodes.size());
  Array<uint64_t> pairs(kept.count), edges(kept.count);
  for_each_selected(kept, [=] DEVICE(int64_t i, int64_t rank) {
    pairs[rank] = packing.pack(nodes.find(src[i]), nodes.find(dst[i]));
    edges[rank] = i;
  });
  sort_pairs(pairs, edges, packing.bits());
  Induced induced{packing, pairs, edges.as<Offset>()};
  List distinct{nodes.keys, mark(nodes.size(), [] DEVICE(int64_t) { return true; })};
  return edge_rows(induced, distinct, distinct, Column::constant(kept.count, 1), induced.edges);
}

}  // namespace gpugraph
