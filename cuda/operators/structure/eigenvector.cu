// Eigenvector centrality (Bonacich, 1972), by shifted power iteration.
//
// With x of length 1, a step gives Ax / g + x / 4, where g estimates the largest eigenvalue. Adding
// a part of x leaves the eigenvectors as they are, but ends the oscillation on a bipartite or other
// periodic graph. The estimate g is the length of the previous step's Ax, so a step needs only one
// pass over the nodes.
#include "operators/structure/power_iteration.h"

namespace gpugraph {
namespace {

constexpr double shift = 0.25;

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
  for (int64_t step = 1;; step++) {
    const Array<double> pulled = matrix.times(x.sent);
    const Squares squares = take_step(x, matrix.places(), pulled);
    PowerIteration::require_in_range(squares.next);
    x.length = std::sqrt(squares.next);
    x.eigenvalue *= std::sqrt(squares.product);
    // Without a cycle the eigenvalue is 0, and x gathers at the ends of the longest paths.
    if (x.eigenvalue == 0) return divided(x.values, x.length);

    const double change = std::sqrt(squares.change) / x.length;
    if (change < iteration.tolerance) return finish(x.values, pulled);
    if (step >= iteration.max_iterations) {
      iteration.warn_of_no_convergence("eigenvector", change);
      return finish(x.values, pulled);
    }
  }
}

}  // namespace

OPERATOR(eigenvector)(const Arguments &arguments) {
  const PowerIteration iteration(arguments);
  return table_of({iteration.graph.nodes.keys,
                   eigenvector(iteration, arguments.choice<Direction>("direction"))});
}

}  // namespace gpugraph
