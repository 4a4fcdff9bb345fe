// Label propagation (Raghavan, Albert and Kumara, 2007), in the deterministic form that LDBC
// Graphalytics calls CDLP. Each node starts with its own label. In an iteration, all nodes at once
// take the most frequent label among their neighbours, the lowest on a draw.
#include "dispatch/operator.h"
#include "forms/matrix.h"
#include "primitives/election.h"

namespace gpugraph {
namespace {

// Turns only bound the working memory here: no node sees a new label until the next iteration.
constexpr int64_t edges_per_turn = int64_t{1} << 24;

// Each node's distinct successors and then its distinct predecessors, so a mutual one counts twice.
Neighbours neighbours_of(const Graph &graph) {
  const Csr out = pattern(graph, Direction::out), in = pattern(graph, Direction::in);
  Array<Offset> offsets = tabulate<Offset>(
      out.offsets.size(), [=] DEVICE(int64_t i) { return out.offsets[i] + in.offsets[i]; });
  Segments rows = segments_from_offsets(offsets, out.edge_count() + in.edge_count());
  auto target = [=] DEVICE(int64_t entry) {
    int64_t node = rows.owner(entry), edge = entry - in.offsets[node];
    return edge < out.offsets[node + 1] ? out.targets[edge]
                                        : in.targets[entry - out.offsets[node + 1]];
  };
  return {offsets, tabulate<Node>(rows.total, target), {}};
}

Array<Node> next_labels(Election &election, int turns, const Array<Node> &labels) {
  Array<Node> next(labels.size());
  for (int number = 0; number < turns; number++) {
    Election::Turn turn = election.hold(number, {labels});
    for_each(turn.voters.size(), [=] DEVICE(int64_t i) { next[turn.voters[i]] = turn.choices[i]; });
  }
  return next;
}

bool are_equal(const Array<Node> &a, const Array<Node> &b) {
  return find_first(a.size(), [=] DEVICE(int64_t i) { return a[i] != b[i]; }) < 0;
}

Array<Node> propagate(const Neighbours &neighbours, int64_t iterations) {
  Array<Node> labels = sequence<Node>(neighbours.node_count()), previous = labels;
  auto turns = static_cast<int>(neighbours.targets.size() / edges_per_turn + 1);
  Election election(neighbours, labels, turns, 0);
  for (int64_t left = iterations; left > 0; left--) {
    Array<Node> next = next_labels(election, turns, labels);
    // From here on the labels would only alternate between these two, which may be the same.
    if (are_equal(next, previous)) return left % 2 == 1 ? next : labels;
    previous = std::exchange(labels, next);
  }
  return labels;
}

}  // namespace

OPERATOR(label_propagation)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  Array<Node> labels = propagate(neighbours_of(graph), arguments.integer("iterations"));
  return table_of({graph.nodes.keys, gather(graph.nodes.keys, labels)});
}

}  // namespace gpugraph
