// Normalizing a graph's weights for gcn.h. That costs less than one product with features, so it is
// done for each call, and the graph keeps no second set of weights.
#include "forms/gcn.h"

#include "primitives/reduce_rows.h"

namespace gpugraph {

GcnMatrix gcn_matrix(const Graph &graph, Direction direction) {
  const Multiplier plain = Multiplier::weighted(graph, direction);
  const Matrix entries = plain.entries();
  const Csr csr = entries.csr;
  const Array<double> sums = reduce_rows(plain.pieces(), csr.node_count(), 0.0,
                                         [=] DEVICE(Offset i) { return entries.weight(i); });

  // Only a graph without weights lists a self-loop more than once. As in PyG, they count as one.
  Array<int64_t> loops(csr.node_count());
  Array<double> scales(csr.node_count()), added_loops(csr.node_count());
  for_each(csr.node_count(), [=] DEVICE(int64_t node) {
    Offset end = csr.offsets[node + 1];
    Offset first = lower_bound(csr.targets, csr.offsets[node], end, static_cast<Node>(node));
    loops[node] = lower_bound(csr.targets, first, end, static_cast<Node>(node + 1)) - first;
    double degree = sums[node] + static_cast<double>(1 - loops[node]);
    scales[node] = degree == 0 ? 0 : 1 / sqrt(degree);
    added_loops[node] = loops[node] == 0 ? scales[node] * scales[node] : GcnMatrix::no_added_loop;
  });

  const Segments rows = csr.rows();
  Array<double> weights = tabulate<double>(csr.edge_count(), [=] DEVICE(int64_t i) {
    int64_t node = rows.owner(i), other = csr.targets[i];
    double weight = scales[node] * entries.weight(i) * scales[other];
    return other == node ? weight / static_cast<double>(loops[node]) : weight;
  });
  return {plain.with_weights(weights), added_loops};
}

}  // namespace gpugraph
