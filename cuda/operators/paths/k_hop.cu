// The nodes within some hops of a list: a breadth-first search, without its tree.
#include "dispatch/operator.h"
#include "operators/paths/reached_rows.h"

namespace gpugraph {

OPERATOR(k_hop)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  SearchTerms terms{arguments.choice<Direction>("direction")};
  if (arguments.integer("hops") >= 0)
    terms.max_distance = static_cast<double>(arguments.integer("hops"));

  const Array<Key> keys = number_ascending(arguments.list("nodes")).keys;
  const Origins origins{graph.nodes.find_all({keys, {}}), false, {}, {}};
  const ReachedRows rows = rows_of(graph, keys, origins, search(graph, terms, origins));
  const Array<Key> nodes(rows.size());
  const Array<Node> hops(rows.size());
  for_each(rows.size(), [=] DEVICE(int64_t row) {
    nodes[row] = rows.key(row);
    hops[row] = static_cast<Node>(rows.distance(row));
  });
  return table_of({nodes, hops});
}

}  // namespace gpugraph
