// The usual features of each node, in one result. A column that the caller does not read is not
// computed.
#include "dispatch/operator.h"
#include "forms/matrix.h"
#include "operators/structure/per_node.h"
#include "primitives/reduce.h"

namespace gpugraph {
namespace {

// The SQL function's columns, in order.
enum class Feature {
  node,
  out_degree,
  in_degree,
  out_weight,
  in_weight,
  pagerank,
  component,
  strong_component,
  core,
  triangles,
  clustering,
  community,
  count
};

Array<int64_t> degrees(const Graph &graph, Direction direction) {
  if (direction == Direction::in) return graph.in_degrees();
  const Csr out = graph.out;
  return tabulate<int64_t>(
      out.node_count(), [=] DEVICE(int64_t node) { return out.degree(static_cast<Node>(node)); });
}

Array<double> weight_sums(const Graph &graph, Direction direction) {
  const Array<double> weights = graph.weights.values;
  if (weights.empty()) {
    const Array<int64_t> counts = degrees(graph, direction);
    return tabulate<double>(counts.size(),
                            [=] DEVICE(int64_t i) { return static_cast<double>(counts[i]); });
  }
  graph.require_weights();
  const Adjacency edges = adjacency(graph, direction);
  return reduce_segments(edges.csr.offsets, 0.0,
                         [=] DEVICE(Offset entry) { return weights[edges.edge(entry)]; });
}

}  // namespace

OPERATOR(node_features)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  Array<Key> keys = graph.nodes.keys;
  std::vector<Column> columns(static_cast<size_t>(Feature::count), Column::absent(keys.size()));
  auto wants = [&](Feature feature) { return arguments.wants(static_cast<size_t>(feature)); };
  auto fill = [&](Feature feature, auto compute) {
    if (wants(feature)) columns[static_cast<size_t>(feature)] = compute();
  };

  fill(Feature::node, [&] { return keys; });
  fill(Feature::out_degree, [&] { return degrees(graph, Direction::out); });
  fill(Feature::in_degree, [&] { return degrees(graph, Direction::in); });
  fill(Feature::out_weight, [&] { return weight_sums(graph, Direction::out); });
  fill(Feature::in_weight, [&] { return weight_sums(graph, Direction::in); });
  fill(Feature::pagerank, [&] { return pagerank(graph); });
  fill(Feature::component, [&] { return gather(keys, components(graph)); });
  fill(Feature::strong_component, [&] { return gather(keys, strong_components(graph)); });
  fill(Feature::core, [&] { return core_numbers(graph); });
  if (wants(Feature::triangles) || wants(Feature::clustering)) {
    const Triangles found = triangles(graph);
    fill(Feature::triangles, [&] { return found.counts; });
    fill(Feature::clustering, [&] { return found.clustering; });
  }
  fill(Feature::community, [&] { return gather(keys, communities(graph)); });
  return table_of(columns);
}

}  // namespace gpugraph
