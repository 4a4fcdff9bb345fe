// The whole graph: nodes, edges and csr.
#include "dispatch/operator.h"
#include "graph/graph.h"

namespace gpugraph {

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
