// Hubs and authorities (Kleinberg, 1999), by power iteration from equal hubs. A node's authority
// sums the hubs that lead to it, and its hub score sums the authorities that it leads to.
#include "operators/structure/power_iteration.h"

namespace gpugraph {
namespace {

struct Sums {
  double values;
  double change;

  DEVICE Sums operator+(const Sums &other) const {
    return {values + other.values, change + other.change};
  }
};

// The hubs or the authorities. They are divided by their sum only as they are used.
struct Scores {
  const VectorMultiplier &matrix;  // makes the other scores from these
  Array<double> values;
  Array<double> sent;  // the same, as the product takes them
  Array<Sums> sums;    // one item, which stays on the device
};

void compute(Scores &to, const Scores &from, double largest_weight) {
  const Array<double> pulled = from.matrix.times(from.sent), values = to.values, sent = to.sent;
  const Array<Node> places = to.matrix.places();
  const Array<Sums> given = from.sums;
  to.sums = reduce(values.size(), Sums{0, 0}, [=] DEVICE(int64_t node) {
    const double old = values[node], value = pulled[node] / largest_weight / given[0].values;
    sent[places[node]] = value;
    values[node] = value;
    return Sums{value, fabs(value - old)};
  });
}

}  // namespace

OPERATOR(hits)(const Arguments &arguments) {
  const PowerIteration iteration(arguments);
  const Array<Key> keys = iteration.graph.nodes.keys;
  const int64_t count = keys.size();
  const double equal = 1 / static_cast<double>(count), largest_weight = iteration.largest_weight();
  if (largest_weight == 0) return table_of({keys, filled(count, equal), filled(count, equal)});

  Scores hubs{iteration.along(Direction::out), filled(count, equal), filled(count, equal),
              filled(1, Sums{1, 0})};
  Scores authorities{
      iteration.along(Direction::in), zeros<double>(count), Array<double>(count), {}};
  for (int64_t step = 1;; step++) {
    compute(authorities, hubs, largest_weight);
    compute(hubs, authorities, largest_weight);
    const Sums sums = hubs.sums.read(0);
    PowerIteration::require_in_range(sums.values);
    const double change = sums.change / sums.values;
    if (change >= iteration.tolerance && step < iteration.max_iterations) continue;

    if (change >= iteration.tolerance) iteration.warn_of_no_convergence("hits", change);
    return table_of({keys, divided(hubs.values, sums.values),
                     divided(authorities.values, authorities.sums.read(0).values)});
  }
}

}  // namespace gpugraph
