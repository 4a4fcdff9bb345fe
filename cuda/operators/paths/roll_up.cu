// Totals over all the paths from a start, by dynamic programming in topological order (Kahn, 1962).
//
// Searches first find what each start reaches. Each pair of a start and such a node is a row, and
// the edges between a start's rows make a graph of their own, so the work follows the reach. The
// last edge to arrive at a row folds all the row's inward edges, in an order that only the graph
// decides. A row at which some edge never arrives is on or after a cycle.
#include <algorithm>

#include "forms/matrix.h"
#include "operators/sparse/matrix_rows.h"
#include "primitives/frontier.h"
#include "primitives/half.h"
#include "primitives/reduce.h"
#include "search/search_terms.h"

namespace gpugraph {

GPUGRAPH_CHOICE(Along, ALONG_CHOICES)
GPUGRAPH_CHOICE(Across, ACROSS_CHOICES)

namespace {

// An edge takes about 40 bytes.
constexpr int64_t edges_per_batch = on_gpu ? 1 << 24 : 1 << 20;
constexpr int64_t most_edges_for_a_thread = 1024;
constexpr size_t most_nodes_named = 8;

// What the paths to a row come to. A sum across paths needs their count, to add a weight to each.
// The extremes come together, since a negative factor swaps them.
struct Total {
  double sum_or_max;
  double count_or_min;
};

struct Rules {
  Along along;
  Across across;

  DEVICE Total of_empty_path() const {
    const double value = along == Along::product ? 1 : 0;
    return {value, across == Across::sum ? 1 : value};
  }
  DEVICE Total extend(Total paths, double weight) const {
    const double first = paths.sum_or_max, second = paths.count_or_min;
    if (across == Across::sum)
      return {along == Along::product ? first * weight : first + second * weight, second};
    if (along == Along::sum) return {first + weight, second + weight};
    return {fmax(first * weight, second * weight), fmin(first * weight, second * weight)};
  }
  DEVICE Total join(Total a, Total b) const {
    if (across == Across::sum)
      return {a.sum_or_max + b.sum_or_max, a.count_or_min + b.count_or_min};
    return {fmax(a.sum_or_max, b.sum_or_max), fmin(a.count_or_min, b.count_or_min)};
  }
  DEVICE double value(Total total) const {
    return across == Across::min ? total.count_or_min : total.sum_or_max;
  }
};

struct Job {
  const Graph &graph;
  Direction direction;
  Rules rules;
};

// The rows of whole starts, ascending.
struct Rows {
  Array<uint64_t> pairs;
  PairPacking packing;
};

struct RowGraph {
  Csr out;
  Csr in;
  Array<double> weights;  // by inward entry; empty if all are 1
};

RowGraph connect(const Job &job, const Rows &rows) {
  const Adjacency all = adjacency(job.graph, job.direction);
  const int64_t count = rows.pairs.size();
  const Expansion edges = expand(all.csr, tabulate<Node>(count, [=] DEVICE(int64_t row) {
                                   return rows.packing.low(rows.pairs[row]);
                                 }));
  const Array<Node> heads = tabulate<Node>(edges.size(), [=] DEVICE(int64_t i) {
    const int64_t row = edges.owner(i);
    const uint64_t head =
        rows.packing.pack(rows.packing.high(rows.pairs[row]), all.csr.targets[edges.edge(row, i)]);
    return static_cast<Node>(lower_bound(rows.pairs, 0, count, head));
  });
  Order order = identity_order(heads.size());
  sort_order_by(order, bits_for(count), [=] DEVICE(uint32_t i) { return heads[i]; });

  const Array<double> by_edge = job.graph.weights.values;
  const Array<Node> tails(order.size());
  const Array<double> weights(by_edge.empty() ? 0 : order.size());
  for_each(order.size(), [=] DEVICE(int64_t i) {
    const int64_t row = edges.owner(order[i]);
    tails[i] = static_cast<Node>(row);
    if (!weights.empty()) weights[i] = by_edge[all.edge(edges.edge(row, order[i]))];
  });
  auto head_of = [=] DEVICE(int64_t i) { return heads[order[i]]; };
  return {{edges.segments.offsets, heads},
          {offsets_from_sorted(count, order.size(), head_of), tails},
          weights};
}

// The frontier's rule. A hub has too many inward edges for one thread, and goes on the pile.
struct Arrivals {
  struct Visit {
    Offset first;
    int64_t count;
  };

  RowGraph edges;
  Rules rules;
  Array<int64_t> waiting;  // how many edges have not arrived at each row
  Array<Total> totals;

  DEVICE int64_t degree(Node row) const { return edges.out.degree(row); }
  DEVICE Visit visit(Node row) const { return {edges.out.offsets[row], degree(row)}; }

  DEVICE Total by_entry(Offset entry) const {
    return rules.extend(totals[edges.in.targets[entry]],
                        edges.weights.empty() ? 1 : edges.weights[entry]);
  }

  DEVICE Join relax(const Visit &, Offset edge, int32_t) const {
    const Node row = edges.out.targets[edge];
    if (atomic_add(waiting[row], int64_t{-1}) != 1) return Join::none();
    if (edges.in.degree(row) > most_edges_for_a_thread) return Join::later(row);
    Total total = by_entry(edges.in.offsets[row]);
    for (Offset entry = edges.in.offsets[row] + 1; entry < edges.in.offsets[row + 1]; entry++)
      total = rules.join(total, by_entry(entry));
    totals[row] = total;
    return Join::next_if(true, row);
  }
};

Array<Total> fold_hubs(const Arrivals &arrivals, const Array<Node> &hubs) {
  const Expansion entries = expand(arrivals.edges.in, hubs);
  const Rules rules = arrivals.rules;
  return reduce_segments(
      entries.segments.offsets, Total{},
      [=] DEVICE(int64_t i) { return arrivals.by_entry(entries.edge(entries.owner(i), i)); },
      [=] DEVICE(Total a, Total b) { return rules.join(a, b); });
}

// Leaves in `waiting` how many edges have not arrived at each row.
Array<Total> fold_in_order(const RowGraph &edges, Rules rules, const Array<int64_t> &waiting) {
  const Csr in = edges.in;
  Array<Total> totals(in.node_count());
  const Arrivals arrivals{edges, rules, waiting, totals};
  Frontier frontier(totals.size(), in.edge_count() / most_edges_for_a_thread);
  spread(frontier, arrivals, totals.size(), [=] DEVICE(int64_t row) {
    waiting[row] = in.degree(static_cast<Node>(row));
    totals[row] = rules.of_empty_path();
    return Join::next_if(waiting[row] == 0, row);
  });
  while (frontier.piled() > 0) {
    const Array<Node> hubs = frontier.take_pile();
    const Array<Total> folded = fold_hubs(arrivals, hubs);
    spread(frontier, arrivals, hubs.size(), [=] DEVICE(int64_t i) {
      totals[hubs[i]] = folded[i];
      return Join::next_if(true, hubs[i]);
    });
  }
  return totals;
}

// Each row that waits has an inward edge from another such row, so going back must come round.
// Returns the cycle's rows against the direction of the search.
std::vector<Node> find_cycle(const Csr &in, const Array<int64_t> &waiting, Node row) {
  const Segments heads = in.rows();
  const Array<Node> earlier = filled<Node>(waiting.size(), INT32_MAX);
  for_each(in.edge_count(), [=] DEVICE(int64_t entry) {
    if (waiting[in.targets[entry]] > 0) lower_to(earlier[heads.owner(entry)], in.targets[entry]);
  });
  const std::vector<Node> back = earlier.read_all();
  for (std::vector<bool> seen(back.size()); !seen[row]; row = back[row]) seen[row] = true;
  std::vector<Node> cycle{row};
  while (back[cycle.back()] != row) cycle.push_back(back[cycle.back()]);
  return cycle;
}

Error cycle_error(const Job &job, const Rows &rows, std::vector<Node> cycle) {
  if (job.direction != Direction::in) std::reverse(cycle.begin(), cycle.end());
  std::rotate(cycle.begin(), std::min_element(cycle.begin(), cycle.end()), cycle.end());
  auto name = [&](Node row) {
    const uint64_t node = rows.pairs.read(row) & ((uint64_t{1} << rows.packing.low_bits) - 1);
    return key_text(job.graph.nodes.keys.read(static_cast<int64_t>(node)));
  };
  std::string text;
  for (size_t i = 0; i < lesser(cycle.size(), most_nodes_named); i++)
    text += name(cycle[i]) + " -> ";
  if (cycle.size() > most_nodes_named) text += "... -> ";
  return Error(sqlstate::invalid_argument, "roll_up reaches a cycle: %s",
               (text + name(cycle[0])).c_str())
      .with_hint(job.direction == Direction::both
                     ? "With direction 'both', every edge is a cycle. Use 'out' or 'in'."
                     : "Remove one of its edges. strong_components finds every node on a cycle.");
}

// A start has no inward edge, and no row in the result.
Array<Scored> roll_up_rows(const Job &job, const Rows &rows) {
  const RowGraph edges = connect(job, rows);
  const Csr in = edges.in;
  const Rules rules = job.rules;
  const Array<int64_t> waiting(in.node_count());
  const Array<Total> totals = fold_in_order(edges, rules, waiting);
  const int64_t stuck =
      find_first(waiting.size(), [=] DEVICE(int64_t i) { return waiting[i] > 0; });
  if (stuck >= 0) throw cycle_error(job, rows, find_cycle(in, waiting, static_cast<Node>(stuck)));

  auto is_led_to = [=] DEVICE(int64_t row) { return in.degree(static_cast<Node>(row)) > 0; };
  Array<Scored> values = collect<Scored>(select(totals.size(), is_led_to), [=] DEVICE(int64_t row) {
    const uint64_t pair = rows.pairs[row];
    return Scored{rows.packing.high(pair), rows.packing.low(pair), rules.value(totals[row])};
  });
  const int64_t huge =
      find_first(values.size(), [=] DEVICE(int64_t i) { return !is_finite(values[i].score); });
  if (huge >= 0)
    throw Error(sqlstate::out_of_range, "the total for node %s is out of range for float8",
                key_text(job.graph.nodes.keys.read(values.read(huge).node)).c_str());
  return values;
}

// The searches' batch is bounded in rows, so it is cut again by their edges.
void roll_up_batch(const Job &job, const Array<Key> &start_keys, const Reached &reached,
                   MatrixRows &result) {
  const PairPacking packing(start_keys.size(), job.graph.nodes.size());
  auto is_reached = [=] DEVICE(int64_t i) { return reached.contains(static_cast<Place>(i)); };
  Array<uint64_t> pairs =
      collect<uint64_t>(select(reached.places.size, is_reached), [=] DEVICE(int64_t i) {
        const Places::Pair pair = reached.places.at(static_cast<Place>(i));
        return packing.pack(pair.search, pair.node);
      });
  if (reached.places.is_hashed()) sort_numbers(pairs, packing.bits());

  const Csr csr = adjacency(job.graph, job.direction).csr;
  const Array<Offset> first_rows =
      offsets_from_sorted(start_keys.size(), pairs.size(),
                          [=] DEVICE(int64_t row) { return packing.high(pairs[row]); });
  auto degree = [=] DEVICE(int64_t row) { return csr.degree(packing.low(pairs[row])); };
  const Array<Offset> costs = gather(offsets_from_sizes(pairs.size(), degree), first_rows);
  for (int64_t first = 0; first < start_keys.size();) {
    const int64_t last = end_of_batch(costs, first, edges_per_batch), row = first_rows.read(first);
    const Rows rows{pairs.slice(row, first_rows.read(last) - row), packing};
    result.append(roll_up_rows(job, rows), start_keys, job.graph.nodes.keys);
    first = last;
  }
}

void require_finite_weights(const Graph &graph) {
  graph.require_weights();
  const Array<double> weights = graph.weights.values;
  const Offset edge =
      find_first(weights.size(), [=] DEVICE(int64_t i) { return !is_finite(weights[i]); });
  if (edge >= 0)
    throw Error(sqlstate::invalid_argument, "the weight of the edge %s must be finite, not %s",
                graph.describe_edge(edge).c_str(), number_text(weights.read(edge)).c_str())
        .with_hint("Pass a view that filters or changes such edges.");
}

// An empty form, so that a call with a small reach does not read every weight again.
struct HasFiniteWeights {};

}  // namespace

OPERATOR(roll_up)(const Arguments &arguments) {
  const Job job{arguments.object<Graph>("graph"),
                arguments.choice<Direction>("direction"),
                {arguments.choice<Along>("along"), arguments.choice<Across>("across")}};
  job.graph.derived<HasFiniteWeights>([&] {
    require_finite_weights(job.graph);
    return HasFiniteWeights{};
  });
  const Array<Key> keys = number_by_first_occurrence(arguments.list("nodes")).keys;

  MatrixRows result;
  search_in_batches(job.graph, {job.direction},
                    {job.graph.nodes.find_all({keys, {}}), true, {}, {}},
                    [&](int64_t first, const Origins &batch, const Reached &reached) {
                      roll_up_batch(job, keys.slice(first, batch.starts.size()), reached, result);
                    });
  return result.finish();
}

}  // namespace gpugraph
