// The centralities that repeat a product with a vector: eigenvector, katz and hits. A step of each
// is a product, and then one pass over the nodes, which writes the next vector and sums up the
// change.
#include "dispatch/operator.h"
#include "forms/multiplier.h"
#include "primitives/reduce.h"
#include "search/search_terms.h"

namespace gpugraph {
namespace {

struct PowerIteration {
  const Graph &graph;
  bool weighted;
  double tolerance;
  int64_t max_iterations;

  // Throws as Graph::require_proportions() does.
  explicit PowerIteration(const Arguments &arguments)
      : graph(arguments.object<Graph>("graph")),
        weighted(arguments.flag("weighted") && graph.weights.size() > 0),
        tolerance(arguments.number("tolerance")),
        max_iterations(arguments.integer("max_iterations")) {
    if (weighted) graph.require_proportions();
  }

  // The product that gives each node the sum over the nodes that lead to it in this direction.
  const VectorMultiplier &along(Direction direction) const {
    return vector_multiplier(graph, opposite(direction), weighted);
  }

  // Dividing each product by this keeps it in range, whatever the scale of the weights. It is 0 if
  // no edge carries anything.
  double largest_weight() const {
    if (!weighted) return graph.out.edge_count() > 0 ? 1 : 0;
    const Array<double> weights = graph.weights.values;
    return reduce(weights.size(), 0.0, Items<double>{weights}, Greatest{}).read(0);
  }

  // Infinite if no weight is above 0.
  double least_positive_weight() const {
    if (!weighted) return 1;
    const Array<double> weights = graph.weights.values;
    auto if_positive = [=] DEVICE(int64_t i) { return weights[i] > 0 ? weights[i] : INFINITY; };
    return reduce(weights.size(), double{INFINITY}, if_positive, Least{}).read(0);
  }

  static void require_in_range(double total) {
    if (!std::isfinite(total))
      throw Error(sqlstate::out_of_range, "a sum of weights is out of range for float8")
          .with_hint("Pass a view that scales the weights.");
  }

  void warn_of_no_convergence(const char *function, double change) const {
    session().warning =
        Error("01000", "%s did not converge in %" PRId64 " iterations: the last change was %g",
              function, max_iterations, change)
            .with_hint(
                "Parts of the graph have nearly equal claims to the highest values, as on a long "
                "path. pagerank converges on any graph.")
            .failure;
  }
};

Array<double> divided(const Array<double> &values, double divisor) {
  return tabulate<double>(values.size(), [=] DEVICE(int64_t i) { return values[i] / divisor; });
}

// Eigenvector centrality (Bonacich, 1972), by shifted power iteration.
//
// With x of length 1, a step gives Ax / g + x / 4, where g estimates the largest eigenvalue. Adding
// a part of x leaves the eigenvectors as they are, but ends the oscillation on a bipartite or other
// periodic graph. The estimate g is the length of the previous step's Ax, so a step needs only one
// pass over the nodes.
//
// Heavy edges that are on no cycle can make x stand still at their ends, while g keeps falling
// towards a far smaller eigenvalue. A cycle's eigenvalue is at least its least weight, so such an x
// is the answer only once g has fallen well below every weight.

constexpr double shift = 0.25;
// As a share of the least weight. By then any cycle has outgrown the rest of x.
constexpr double negligible_eigenvalue = 1e-20;

// Sums of squares.
struct Squares {
  double product;  // of Ax / g
  double next;     // of the next vector
  double change;

  DEVICE Squares operator+(const Squares &other) const {
    return {product + other.product, next + other.next, change + other.change};
  }
};

struct Estimate {
  Array<double> values;  // x, times `length`
  Array<double> sent;    // the same, as the product takes them
  double length;
  double eigenvalue;
};

// The change compares vectors of successive steps at one scale, so it vanishes only once the length
// has settled too.
Squares take_step(const Estimate &x, const Array<Node> &places, const Array<double> &pulled) {
  const double unit = 1 / x.length;
  auto update = [=] DEVICE(int64_t node) {
    const double old = x.values[node], product = pulled[node] / x.eigenvalue * unit;
    const double next = product + shift * unit * old;
    x.sent[places[node]] = next;
    x.values[node] = next;
    return Squares{product * product, next * next, (next - old) * (next - old)};
  };
  return reduce(pulled.size(), Squares{0, 0, 0}, update).read(0);
}

// The shift leaves a trace of the first values at the nodes that nothing leads to. They get 0.
Array<double> finish(const Array<double> &values, const Array<double> &pulled) {
  auto square = [=] DEVICE(int64_t node) {
    if (pulled[node] == 0) values[node] = 0;
    return values[node] * values[node];
  };
  return divided(values, std::sqrt(reduce(values.size(), 0.0, square).read(0)));
}

Array<double> eigenvector(const PowerIteration &iteration, Direction direction) {
  const int64_t count = iteration.graph.nodes.size();
  const double equal = 1 / std::sqrt(static_cast<double>(count));
  Estimate x{filled(count, equal), filled(count, equal), 1, iteration.largest_weight()};
  if (x.eigenvalue == 0) return x.values;

  const VectorMultiplier &matrix = iteration.along(direction);
  // The floor keeps the products clear of subnormal numbers.
  const double negligible =
      greater(negligible_eigenvalue * iteration.least_positive_weight(), 1e-290);
  for (int64_t step = 1;; step++) {
    const Array<double> pulled = matrix.times(x.sent);
    const Squares squares = take_step(x, matrix.places(), pulled);
    PowerIteration::require_in_range(squares.next);
    x.length = std::sqrt(squares.next);
    x.eigenvalue *= std::sqrt(squares.product);
    // Without a cycle the eigenvalue is 0, and x gathers at the ends of the longest paths.
    if (x.eigenvalue == 0) return divided(x.values, x.length);

    const double change = std::sqrt(squares.change) / x.length;
    const bool is_falling = squares.product < 0.5 && x.eigenvalue > negligible;
    if (change < iteration.tolerance && !is_falling) return finish(x.values, pulled);
    if (step >= iteration.max_iterations) {
      iteration.warn_of_no_convergence("eigenvector", change);
      return finish(x.values, pulled);
    }
  }
}

// Katz centrality (Katz, 1953): the sum of the series 1 + aA1 + (aA)^2 1 + ..., a term at a time.
//
// The series diverges unless alpha is below the inverse of the largest eigenvalue. Waiting for an
// overflow could take thousands of steps, so now and then the operator looks for a proof: a vector
// z >= 0, not all zero, with aAz >= z (Collatz and Wielandt).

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

// Hubs and authorities (Kleinberg, 1999), by power iteration from equal hubs. A node's authority
// sums the hubs that lead to it, and its hub score sums the authorities that it leads to.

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

OPERATOR(eigenvector)(const Arguments &arguments) {
  const PowerIteration iteration(arguments);
  return table_of({iteration.graph.nodes.keys,
                   eigenvector(iteration, arguments.choice<Direction>("direction"))});
}

OPERATOR(katz)(const Arguments &arguments) {
  const PowerIteration iteration(arguments);
  return table_of(
      {iteration.graph.nodes.keys,
       katz(iteration, arguments.choice<Direction>("direction"), arguments.number("alpha"))});
}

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
