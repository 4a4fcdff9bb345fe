// Katz centrality (Katz, 1953): the sum of the series 1 + aA1 + (aA)^2 1 + ..., a term at a time.
//
// The series diverges unless alpha is below the inverse of the largest eigenvalue. Waiting for an
// overflow could take thousands of steps, so now and then the operator looks for a proof: a vector
// z >= 0, not all zero, with aAz >= z (Collatz and Wielandt).
#include "operators/structure/power_iteration.h"

namespace gpugraph {
namespace {

constexpr int64_t first_check = 32;
constexpr int tries_per_check = 8;

struct Series {
  double alpha;
  Array<double> sums;
  Array<double> terms;  // the last, as the product takes it
};

// Returns the largest share that a new term has in its sum, or infinity after an overflow.
double add_term(const Series &series, const VectorMultiplier &matrix) {
  const Array<double> pulled = matrix.times(series.terms);
  const Array<Node> places = matrix.places();
  auto add = [=] DEVICE(int64_t node) {
    const double term = series.alpha * pulled[node], sum = series.sums[node] + term;
    series.terms[places[node]] = term;
    series.sums[node] = sum;
    return is_finite(sum) ? term / sum : INFINITY;
  };
  return reduce(pulled.size(), 0.0, add, Greatest{}).read(0);
}

// z starts as the sums of the nodes whose terms have not fallen below the first. Each try drops the
// nodes at which it fails. False proves nothing.
bool proves_divergence(const Series &series, const VectorMultiplier &matrix) {
  const Array<Node> places = matrix.places();
  const Array<double> z(places.size());
  for_each(z.size(), [=] DEVICE(int64_t node) {
    z[places[node]] = series.terms[places[node]] >= 1 ? series.sums[node] : 0;
  });
  for (int tries = 0; tries < tries_per_check; tries++) {
    if (find_first(z.size(), [=] DEVICE(int64_t i) { return z[i] > 0; }) < 0) return false;
    const Array<double> pulled = matrix.times(z);
    auto drop_if_failing = [=] DEVICE(int64_t node) {
      const bool fails = series.alpha * pulled[node] < z[places[node]];
      if (fails) z[places[node]] = 0;
      return fails;
    };
    if (find_first(z.size(), drop_if_failing) < 0) return true;
  }
  return false;
}

Array<double> katz(const PowerIteration &iteration, Direction direction, double alpha) {
  constexpr const char *hint =
      "Lower alpha. Any value below 1 divided by the largest degree, or by the largest sum of a "
      "node's weights, converges.";
  const int64_t count = iteration.graph.nodes.size();
  const Series series{alpha, filled(count, 1.0), filled(count, 1.0)};
  const VectorMultiplier &matrix = iteration.along(direction);
  for (int64_t step = 1; step <= iteration.max_iterations; step++) {
    const double change = add_term(series, matrix);
    if (change <= iteration.tolerance) return series.sums;
    const bool is_check = step >= first_check && (step & (step - 1)) == 0;
    if (change == INFINITY || (is_check && proves_divergence(series, matrix)))
      throw Error(sqlstate::invalid_argument, "katz diverges with alpha %g", alpha).with_hint(hint);
  }
  throw Error(sqlstate::invalid_argument,
              "katz did not converge in %" PRId64 " iterations with alpha %g",
              iteration.max_iterations, alpha)
      .with_hint(hint);
}

}  // namespace

OPERATOR(katz)(const Arguments &arguments) {
  const PowerIteration iteration(arguments);
  return table_of(
      {iteration.graph.nodes.keys,
       katz(iteration, arguments.choice<Direction>("direction"), arguments.number("alpha"))});
}

}  // namespace gpugraph
