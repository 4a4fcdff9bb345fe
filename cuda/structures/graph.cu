#include "structures/graph.h"

#include "primitives/reduce.h"

namespace gpugraph {
namespace {

Array<int64_t> count_in_degrees(const Csr &csr) {
  return histogram(csr.node_count(), csr.edge_count(),
                   [=] DEVICE(int64_t edge) { return csr.targets[edge]; });
}

}  // namespace

Array<Node> Csr::sources() const {
  Segments segments = rows();
  return tabulate<Node>(
      edge_count(), [=] DEVICE(int64_t edge) { return static_cast<Node>(segments.owner(edge)); });
}

Expansion expand(const Csr &csr, const Array<Node> &nodes) {
  Array<Offset> first_edges(nodes.size());
  Segments segments = segments_from_sizes(nodes.size(), [=] DEVICE(int64_t i) {
    first_edges[i] = nodes[i] == no_node ? 0 : csr.offsets[nodes[i]];
    return csr.degree(nodes[i]);
  });
  return {segments, first_edges};
}

const Array<int64_t> &Graph::in_degrees() const {
  return derived<Array<int64_t>>("in-degrees", [&] { return count_in_degrees(out); });
}

Column Graph::weight_column() const {
  return weights.size() == 0 ? Column::constant(out.edge_count(), 1) : Column(weights);
}

Column Graph::id_column() const {
  return ids.size() == 0 ? Column::absent(out.edge_count()) : Column(ids);
}

Column Graph::weight_column(const Array<Offset> &edges) const {
  return weights.size() == 0 ? Column::constant(edges.size(), 1) : Column(gather(weights, edges));
}

Column Graph::id_column(const Array<Offset> &edges) const {
  return ids.size() == 0 ? Column::absent(edges.size()) : Column(gather(ids, edges));
}

void Graph::require_weights() const {
  const Array<uint8_t> nulls = weights.nulls;
  Offset edge = find_first(nulls.size(), [=] DEVICE(int64_t i) { return nulls[i] != 0; });
  if (edge >= 0)
    throw Error(sqlstate::null_not_allowed, "the weight of the edge %s is NULL",
                describe_edge(edge).c_str())
        .with_hint("Pass a view that filters such edges, or uses coalesce(weight, 0).");
}

std::string Graph::describe_edge(Offset edge) const {
  const Array<Offset> offsets = out.offsets;
  int64_t source =
      find_first(out.node_count(), [=] DEVICE(int64_t node) { return offsets[node + 1] > edge; });
  return "from " + std::to_string(nodes.keys.read(source)) + " to " +
         std::to_string(nodes.keys.read(out.targets.read(edge)));
}

}  // namespace gpugraph
