// Sampling in time, as rows: a typed sample of one type, in which each seed is a tree.
#include "dispatch/operator.h"
#include "forms/timeline.h"
#include "operators/training/typed_sample.h"

namespace gpugraph {
namespace {

// A seed without a time draws nothing, like one that is NULL itself.
KeyList seeds_with_times(const Nullable<Key> &nodes, const Nullable<int64_t> &times) {
  return {TYPE_INT64, nodes.values, {}, tabulate<uint8_t>(nodes.size(), [=] DEVICE(int64_t i) {
            return nodes.is_null(i) || times.is_null(i);
          })};
}

SampleRules rules_of(const Graph &graph, const Arguments &arguments) {
  const Timeline &line = timeline(graph, arguments.choice<Direction>("direction"));
  EdgeRule rule;
  rule.drawing_keys = rule.reached_keys = code_index(graph);
  rule.adjacency = line.adjacency;
  rule.times = line.times;
  rule.fanouts = arguments.list("fanouts").values.read_all();

  const Nullable<int64_t> until = arguments.list("times");
  SampleRules rules;
  rules.seeds = {seeds_with_times(arguments.list("nodes"), until)};
  rules.edges = {rule};
  rules.spans.until = until.values;
  if (!arguments.is_null("since")) rules.spans.since = arguments.list("since");
  rules.spans.includes_until = arguments.flag("inclusive");
  rules.disjoint = true;
  rules.strategy = arguments.choice<Strategy>("strategy");
  rules.seed = arguments.seed();
  return rules;
}

struct DrawnRows {
  Array<Node> seeds;
  Array<Node> hops;
  Array<Node> sources;  // by position
  Array<Offset> edges;
};

// With one graph, the id of a node that has edges is its position.
void fill_rows(const DrawnRows &rows, int64_t first, Node hop, const HopEdges &drawn,
               const TreeNodes &nodes, const Adjacency &adjacency, const Csr &out) {
  for_each(drawn.size(), [=] DEVICE(int64_t i) {
    const int64_t number = drawn.drawing_number(i), own = nodes.id(number);
    const Offset edge = adjacency.edge(drawn.entries[i]);
    const bool leaves = out.offsets[own] <= edge && edge < out.offsets[own + 1];
    rows.seeds[first + i] = static_cast<Node>(nodes.tree(number));
    rows.hops[first + i] = hop;
    rows.sources[first + i] =
        leaves ? static_cast<Node>(own) : adjacency.csr.targets[drawn.entries[i]];
    rows.edges[first + i] = edge;
  });
}

// The graph's parallel edges ascend by id and weight, so sorting by edge settles those two.
Order row_order(const DrawnRows &rows, const Graph &graph, int64_t seeds, int64_t hops) {
  const Array<int64_t> times = graph.times.values;
  const Array<Node> targets = graph.out.targets;
  const PairPacking ends(graph.nodes.size(), graph.nodes.size()), steps(seeds, hops + 1);
  Order order = identity_order(rows.edges.size());
  sort_order_by(order, bits_for(targets.size()), [=] DEVICE(uint32_t i) { return rows.edges[i]; });
  sort_order_by(order, 64, [=] DEVICE(uint32_t i) { return sortable(times[rows.edges[i]]); });
  sort_order_by(order, ends.bits(), [=] DEVICE(uint32_t i) {
    return ends.pack(rows.sources[i], targets[rows.edges[i]]);
  });
  sort_order_by(order, steps.bits(),
                [=] DEVICE(uint32_t i) { return steps.pack(rows.seeds[i], rows.hops[i]); });
  return order;
}

}  // namespace

OPERATOR(sample_at)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  const SampleRules rules = rules_of(graph, arguments);
  const TypedSample sample = sample_typed(rules);

  int64_t count = 0;
  for (const HopEdges &drawn : sample.edges[0]) count += drawn.size();
  const DrawnRows rows{Array<Node>(count), Array<Node>(count), Array<Node>(count),
                       Array<Offset>(count)};
  int64_t first = 0;
  Node hop = 0;
  for (const HopEdges &drawn : sample.edges[0]) {
    fill_rows(rows, first, ++hop, drawn, sample.nodes[0].nodes(), rules.edges[0].adjacency,
              graph.out);
    first += drawn.size();
  }

  const Order order = row_order(rows, graph, rules.seeds[0].size(), hop);
  const Array<Offset> edges = gather(rows.edges, order);
  const Array<Key> keys = graph.nodes.keys;
  return table_of({gather(rows.seeds, order), gather(keys, gather(rows.sources, order)),
                   gather(keys, gather(graph.out.targets, edges)), graph.weight_column(edges),
                   graph.id_column(edges), gather(graph.times.values, edges),
                   gather(rows.hops, order)});
}

}  // namespace gpugraph
