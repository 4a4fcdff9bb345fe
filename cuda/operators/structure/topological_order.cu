// Topological levels (Kahn, 1962). Level 0 is the nodes that no edge enters, and a node joins the
// level after the one that holds the last of its predecessors. A node on or after a cycle never
// does.
#include "dispatch/operator.h"
#include "operators/structure/per_node.h"
#include "primitives/frontier.h"

namespace gpugraph {

Array<int32_t> topological_levels(const Csr &csr, const Array<int64_t> &waiting) {
  Array<int32_t> levels(csr.node_count());
  auto rule =
      along_edges(csr.offsets, csr.targets, [=] DEVICE(Node, Offset, Node dst, int32_t level) {
        bool is_last = atomic_add(waiting[dst], int64_t{-1}) == 1;
        if (is_last) levels[dst] = level;
        return is_last;
      });
  Frontier frontier(csr.node_count());
  spread(frontier, rule, csr.node_count(), [=] DEVICE(int64_t node) {
    levels[node] = waiting[node] == 0 ? 0 : no_level;
    return Join::next_if(waiting[node] == 0, node);
  });
  return levels;
}

OPERATOR(topological_order)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  const int64_t count = graph.nodes.size();
  const Array<int32_t> levels = topological_levels(graph.out, graph.in_degrees().clone());

  Order order = identity_order(count);
  sort_order_by(order, bits_for(count + 1), [=] DEVICE(uint32_t node) {
    return static_cast<uint64_t>(levels[node] == no_level ? count : levels[node]);
  });
  const Array<int32_t> sorted = gather(levels, order);
  Array<uint8_t> nulls =
      tabulate<uint8_t>(count, [=] DEVICE(int64_t i) { return sorted[i] == no_level; });
  return table_of({gather(graph.nodes.keys, order), Nullable<int32_t>{sorted, nulls}});
}

}  // namespace gpugraph
