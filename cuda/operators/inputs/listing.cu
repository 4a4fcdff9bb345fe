// Listing what an input holds: how often each key occurs, and a graph's nodes, edges and CSR.
#include "dispatch/operator.h"
#include "graph/graph.h"
#include "keys/input.h"
#include "primitives/reduce.h"
#include "primitives/sort.h"

namespace gpugraph {
namespace {

// Equal counts come by key, since `keys` ascend and the sort is stable. A negative `top` is no
// limit.
Result most_frequent(const Array<Key> &keys, const Array<int64_t> &counts, int64_t top) {
  int64_t most = reduce(counts.size(), int64_t{0}, Items<int64_t>{counts}, Greatest{}).read(0);
  Order order = identity_order(keys.size());
  sort_order_by(order, bits_for(most + 1),
                [=] DEVICE(uint32_t i) { return static_cast<uint64_t>(most - counts[i]); });
  if (top >= 0) order = order.slice(0, lesser(top, order.size()));
  return table_of({gather(keys, order), gather(counts, order)});
}

Array<int64_t> count_edge_ends(const Graph &graph) {
  const Csr out = graph.out;
  const Array<int64_t> in_degrees = graph.in_degrees();
  return tabulate<int64_t>(out.node_count(), [=] DEVICE(int64_t node) {
    return out.degree(static_cast<Node>(node)) + in_degrees[node];
  });
}

}  // namespace

OPERATOR(count_keys)(const Arguments &arguments) {
  int64_t top = arguments.integer("top");
  if (const auto *graph = arguments.object_if<Graph>("map"))
    return most_frequent(graph->nodes.keys, count_edge_ends(*graph), top);

  const auto &map = arguments.object<Map>("map");
  Array<Key> keys = map.nodes.keys;
  if (!map.stored_numbers.empty()) keys = number_ascending({keys, {}}).keys;
  return most_frequent(keys, map.counts.empty() ? filled<int64_t>(keys.size(), 1) : map.counts,
                       top);
}

OPERATOR(array_count_keys)(const Arguments &arguments) {
  Numbering numbering = number_ascending(arguments.list("keys"));
  return most_frequent(numbering.keys, numbering.counts(), arguments.integer("top"));
}

OPERATOR(nodes)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  const Csr out = graph.out;
  Array<int64_t> out_degrees = tabulate<int64_t>(
      out.node_count(), [=] DEVICE(int64_t node) { return out.degree(static_cast<Node>(node)); });
  return table_of({graph.nodes.keys, graph.numbers_of(sequence<Node>(out.node_count())),
                   out_degrees,
                   arguments.wants(3) ? graph.in_degrees() : Column::absent(out.node_count())});
}

OPERATOR(edges)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  const Array<Node> sources = graph.out.sources();
  auto keys_of = [&](size_t column, const Array<Node> &ends) {
    return arguments.wants(column) ? gather(graph.nodes.keys, ends) : Column::absent(ends.size());
  };
  return table_of({keys_of(0, sources), keys_of(1, graph.out.targets), graph.weight_column(),
                   graph.id_column(), graph.numbers_of(sources),
                   graph.numbers_of(graph.out.targets)});
}

OPERATOR(csr)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  return table_of({graph.nodes.keys, graph.out.offsets, graph.numbers_of(graph.out.targets),
                   graph.weight_column(), graph.id_column()});
}

}  // namespace gpugraph
