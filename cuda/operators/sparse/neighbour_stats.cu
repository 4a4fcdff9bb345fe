// The count, sum, mean, min and max of a vector's values over each node's distinct neighbours, all
// in one pass over the graph.
#include "dispatch/operator.h"
#include "forms/multiplier.h"
#include "graph/features.h"
#include "primitives/reduce_rows.h"

namespace gpugraph {
namespace {

// As in PostgreSQL, NaN is above every number. So it is where the search for a minimum starts.
struct Stats {
  int64_t count = 0;
  double sum = 0;
  double min = NAN;
  double max = -INFINITY;

  DEVICE Stats operator+(const Stats &other) const {
    return {count + other.count, sum + other.sum,
            other.min < min || std::isnan(min) ? other.min : min,
            other.max > max || std::isnan(other.max) ? other.max : max};
  }
};

Array<Stats> stats_of_neighbours(const Graph &graph, const Features &vector, Direction direction) {
  const Multiplier pairs = Multiplier::pairs(graph, direction);
  const Array<Node> neighbours = pairs.entries().csr.targets;
  const DenseRows<double> rows = vector.rows_for<double>(graph.nodes.keys);
  return reduce_rows(pairs.pieces(), graph.nodes.size(), Stats{}, [=] DEVICE(Offset entry) {
    Node row = rows.row_of(load_once(neighbours[entry]));
    if (row == no_node) return Stats{};
    double value = rows.values[row];
    return Stats{1, value, value, value};
  });
}

}  // namespace

OPERATOR(neighbour_stats)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  warn_if_disjoint(arguments, "graph", "vector");
  const Array<Stats> stats = stats_of_neighbours(graph, arguments.object<Features>("vector"),
                                                 arguments.choice<Direction>("direction"));
  int64_t size = stats.size();
  Array<int64_t> counts(size);
  Array<double> sums(size), means(size), mins(size), maxes(size);
  Array<uint8_t> nulls(size);
  for_each(size, [=] DEVICE(int64_t node) {
    Stats own = stats[node];
    counts[node] = own.count;
    nulls[node] = own.count == 0;
    sums[node] = own.sum;
    means[node] = own.sum / static_cast<double>(greater<int64_t>(own.count, 1));
    mins[node] = own.min;
    maxes[node] = own.max;
  });
  using Values = Nullable<double>;
  return table_of({graph.nodes.keys, counts, Values{sums, nulls}, Values{means, nulls},
                   Values{mins, nulls}, Values{maxes, nulls}});
}

}  // namespace gpugraph
