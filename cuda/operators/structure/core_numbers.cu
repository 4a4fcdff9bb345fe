// Core numbers by peeling (Kabir and Madduri, "Parallel k-core decomposition on multicore
// platforms", 2017). A round takes the least degree k that remains, and removes the nodes of that
// degree, and then those that this brings down to k. A degree never ends below the k of the round
// that removed its node, so it is then the core number.
//
// Each round looks at the nodes that remain. A node outlasts no more rounds than it has links, so
// all that looking costs no more than the links do.
#include "dispatch/operator.h"
#include "forms/matrix.h"
#include "operators/structure/per_node.h"
#include "primitives/frontier.h"
#include "primitives/reduce.h"

namespace gpugraph {
namespace {

// `candidates` includes all nodes that remain: those of a degree above last_k. Returns the round's
// k, which stays on the device to spare a wait, and leaves the next candidates on the pile.
Array<int32_t> peel(Frontier &frontier, const Csr &csr, const Array<int32_t> &degrees,
                    const Array<Node> &candidates, const Array<int32_t> &last_k) {
  auto remaining_degree = [=] DEVICE(int64_t i) {
    int32_t degree = degrees[candidates[i]];
    return degree > last_k[0] ? degree : INT32_MAX;
  };
  Array<int32_t> k = reduce(candidates.size(), INT32_MAX, remaining_degree, Least{});

  auto falls_to_k = [=] DEVICE(Node, Offset, Node node, int32_t) {
    if (cached_load(degrees[node]) <= k[0]) return false;
    int32_t before = atomic_add(degrees[node], -1);
    if (before <= k[0]) atomic_add(degrees[node], 1);  // another thread got it there first
    return before - 1 == k[0];
  };
  auto sort_out = [=] DEVICE(int64_t i) {
    int32_t degree = remaining_degree(i);
    if (degree == INT32_MAX) return Join::none();
    return degree == k[0] ? Join::next_if(true, candidates[i]) : Join::later(candidates[i]);
  };
  spread(frontier, along_edges(csr.offsets, csr.targets, falls_to_k), candidates.size(), sort_out);
  return k;
}

}  // namespace

Array<int32_t> core_numbers(const Graph &graph) {
  const Csr csr = links(graph);
  const int64_t count = csr.node_count();
  Array<int32_t> degrees = tabulate<int32_t>(count, [=] DEVICE(int64_t node) {
    return static_cast<int32_t>(csr.degree(static_cast<Node>(node)));
  });
  Frontier frontier(count, count);
  Array<int32_t> k = zeros<int32_t>(1);
  for (Array<Node> left = sequence<Node>(count); !left.empty(); left = frontier.take_pile())
    k = peel(frontier, csr, degrees, left, k);
  return degrees;
}

OPERATOR(core_numbers)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  return table_of({graph.nodes.keys, core_numbers(graph)});
}

}  // namespace gpugraph
