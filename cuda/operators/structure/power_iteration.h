// What eigenvector, katz and hits share. A step of each is a product with a vector, and then one
// pass over the nodes, which writes the next vector and sums up the change.
#pragma once

#include "dispatch/operator.h"
#include "forms/multiplier.h"
#include "primitives/reduce.h"
#include "search/search_terms.h"

namespace gpugraph {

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

inline Array<double> divided(const Array<double> &values, double divisor) {
  return tabulate<double>(values.size(), [=] DEVICE(int64_t i) { return values[i] / divisor; });
}

}  // namespace gpugraph
