// PageRank by power iteration. Each step pulls rank along the incoming edges with one sparse
// product, and then adds the jumps. The rank held by dead ends stays on the device between steps.
#include "dispatch/operator.h"
#include "forms/multiplier.h"
#include "operators/structure/per_node.h"
#include "primitives/reduce.h"

namespace gpugraph {
namespace {

// Without a test for convergence, nothing else would wait for the device.
constexpr int64_t steps_between_waits = 8;

// An edge carries its source's rank times its source's share, times its weight if it has one.
struct Walk {
  Array<double> shares;  // 0 for a dead end
  VectorMultiplier incoming;
};

Walk unweighted_walk(const Graph &graph) {
  const Csr out = graph.out;
  auto share = [=] DEVICE(int64_t node) {
    int64_t degree = out.degree(static_cast<Node>(node));
    return degree == 0 ? 0.0 : 1.0 / static_cast<double>(degree);
  };
  return {tabulate<double>(out.node_count(), share),
          vector_multiplier(graph, Direction::in, false)};
}

// Each weight is divided by its total, since the reciprocal of a tiny total would overflow.
Walk weighted_walk(const Graph &graph) {
  const Array<double> totals = weight_totals(graph, Direction::out);
  const Multiplier summed = Multiplier::weighted(graph, Direction::in);
  const Matrix in = summed.entries();
  auto fraction = [=] DEVICE(int64_t entry) {
    double total = totals[in.csr.targets[entry]];
    return total == 0 ? 0.0 : in.weights[entry] / total;
  };
  auto share = [=] DEVICE(int64_t node) { return totals[node] == 0 ? 0 : 1; };
  return {tabulate<double>(totals.size(), share),
          {summed, tabulate<double>(in.csr.edge_count(), fraction)}};
}

// Where jumps land. Listed nodes that the graph lacks are isolated, and come after its own.
struct Jumps {
  int64_t count;
  Array<uint8_t> listed;  // for the graph's nodes; empty: all are
  Array<Key> strangers;   // ascending

  DEVICE bool land_on(int64_t node) const { return node >= listed.size() || listed[node] != 0; }
};

Jumps jumps_to(const Graph &graph, const Nullable<Key> &list) {
  Array<Key> keys = number_ascending(list).keys;
  Array<Node> nodes = graph.nodes.find_all({keys, {}});
  Array<uint8_t> listed = zeros<uint8_t>(graph.nodes.size());
  Selection absent = select(keys.size(), [=] DEVICE(int64_t i) {
    if (nodes[i] != no_node) listed[nodes[i]] = 1;
    return nodes[i] == no_node;
  });
  return {keys.size(), listed, collect<Key>(absent, [=] DEVICE(int64_t i) { return keys[i]; })};
}

struct Totals {
  double change;
  double stranded;  // the rank of dead ends

  DEVICE Totals operator+(const Totals &other) const {
    return {change + other.change, stranded + other.stranded};
  }
};

struct Ranks {
  Array<double> values;
  Array<double>
      sent;  // what each of the graph's nodes sends along an edge, as the product takes it
};

// Sets each rank to rank_of(node), and returns one item.
template <class RankOf>
Array<Totals> update(const Ranks &ranks, const Walk &walk, RankOf rank_of) {
  const Array<double> shares = walk.shares;
  const Array<Node> places = walk.incoming.places();
  return reduce(ranks.values.size(), Totals{0, 0}, [=] DEVICE(int64_t node) {
    const bool is_in_graph = node < shares.size();
    const double share = is_in_graph ? shares[node] : 0;
    const double old = ranks.values[node], rank = rank_of(node);
    if (is_in_graph) ranks.sent[places[node]] = rank * share;
    ranks.values[node] = rank;
    return Totals{fabs(rank - old), share == 0 ? rank : 0};
  });
}

struct Settings {
  double damping;
  double tolerance;
  int64_t max_iterations;
};

Array<Totals> take_step(const Ranks &ranks, const Array<Totals> &last, const Walk &walk,
                        const Jumps &jumps, double damping) {
  Array<double> pulled = walk.incoming.times(ranks.sent);
  double jump_share = 1.0 / static_cast<double>(jumps.count);
  return update(ranks, walk, [=] DEVICE(int64_t node) {
    double jump = (1 - damping + damping * last[0].stranded) * jump_share;
    return (node < pulled.size() ? damping * pulled[node] : 0) + (jumps.land_on(node) ? jump : 0);
  });
}

// With damping, the limit does not depend on the start. Starting where jumps land then leaves
// exactly 0 at the nodes that no walk reaches, where equal values would only decay towards it.
Array<Totals> start(const Ranks &ranks, const Walk &walk, const Jumps &jumps, Settings settings) {
  bool at_jumps = settings.tolerance > 0 && settings.damping < 1;
  double share = 1.0 / static_cast<double>(at_jumps ? jumps.count : ranks.values.size());
  return update(ranks, walk,
                [=] DEVICE(int64_t node) { return !at_jumps || jumps.land_on(node) ? share : 0; });
}

Array<double> iterate(const Walk &walk, const Jumps &jumps, Settings settings) {
  const Ranks ranks{zeros<double>(walk.shares.size() + jumps.strangers.size()),
                    Array<double>(walk.shares.size())};
  Array<Totals> totals = start(ranks, walk, jumps, settings);

  for (int64_t step = 1; step <= settings.max_iterations; step++) {
    totals = take_step(ranks, totals, walk, jumps, settings.damping);
    if (settings.tolerance > 0 && totals.read(0).change < settings.tolerance) return ranks.values;
    if (step % steps_between_waits == 0) backend::synchronize();
  }

  if (settings.tolerance > 0)
    session().warning = Error("01000",
                              "pagerank did not converge in %" PRId64
                              " iterations: the last change was %g, and the tolerance is %g",
                              settings.max_iterations, totals.read(0).change, settings.tolerance)
                            .with_hint("Raise max_iterations or tolerance.")
                            .failure;
  return ranks.values;
}

Result rows_by_key(const Array<Key> &nodes, const Array<Key> &strangers,
                   const Array<double> &ranks) {
  if (strangers.empty()) return table_of({nodes, ranks});
  Array<Key> keys(ranks.size());
  Array<double> values(ranks.size());
  for_each(ranks.size(), [=] DEVICE(int64_t i) {
    Key key = i < nodes.size() ? nodes[i] : strangers[i - nodes.size()];
    int64_t place =
        lower_bound(nodes, 0, nodes.size(), key) + lower_bound(strangers, 0, strangers.size(), key);
    keys[place] = key;
    values[place] = ranks[i];
  });
  return table_of({keys, values});
}

const Walk &walk_of(const Graph &graph, bool weighted) {
  return graph.derived<Walk>(
      weighted, [&] { return weighted ? weighted_walk(graph) : unweighted_walk(graph); });
}

}  // namespace

Array<double> pagerank(const Graph &graph) {
  constexpr Settings sql_defaults{0.85, 1e-9, 200};
  if (graph.nodes.size() == 0) return {};
  return iterate(walk_of(graph, false), {graph.nodes.size(), {}, {}}, sql_defaults);
}

OPERATOR(pagerank)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  Settings settings{arguments.number("damping"), arguments.number("tolerance"),
                    arguments.integer("max_iterations")};
  bool weighted = arguments.flag("weighted") && graph.weights.size() > 0;
  Jumps jumps = arguments.is_null("personalize") ? Jumps{graph.nodes.size(), {}, {}}
                                                 : jumps_to(graph, arguments.list("personalize"));
  if (jumps.count == 0) return table_of({Array<Key>(), Array<double>()});

  return rows_by_key(graph.nodes.keys, jumps.strangers,
                     iterate(walk_of(graph, weighted), jumps, settings));
}

}  // namespace gpugraph
