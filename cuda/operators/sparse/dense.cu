// Products of a graph with a vector or with features, and the builders of those two inputs.
#include "dispatch/operator.h"
#include "forms/multiplier.h"
#include "operators/sparse/same_shape.h"
#include "primitives/sddmm.h"

namespace gpugraph {
namespace {

Result build_rows(const Arguments &arguments) {
  const auto &rows = arguments.object<Table>("rows");
  return build_features(rows[0].as<Key>(), rows[1]);
}

// A smaller vector stays in cache in any order, so a copy of the matrix would only take memory. The
// two ways add in different orders, so the choice must depend on nothing but the graph.
constexpr int64_t least_nodes_for_copy = 1 << 17;

Array<double> multiply_vector(const Graph &graph, const Features &vector, Direction direction) {
  const Array<Key> keys = graph.nodes.keys;
  Multiplier multiplier = Multiplier::weighted(graph, direction);
  if (keys.empty() || vector.nodes.size() == 0) return zeros<double>(keys.size());
  // Zero can stand for an absent value only if no weight turns it into NaN.
  if (!multiplier.has_finite_weights())
    return multiplier.times_rows(vector.rows_for<double>(keys), Reduction::sum);

  const KeyMap nodes = vector.nodes;
  const Array<double> values = vector.values_as<double>();
  auto value_of = [=] DEVICE(int64_t node) {
    Node row = find_with_guess(nodes, keys[node], node);
    return row == no_node ? 0.0 : values[row];
  };
  if (keys.size() < least_nodes_for_copy)
    return multiplier.times_vector(tabulate<double>(keys.size(), value_of));

  const VectorMultiplier &copy = vector_multiplier(graph, direction, true);
  const Array<Node> places = copy.places();
  const Array<double> placed(keys.size());
  for_each(keys.size(), [=] DEVICE(int64_t node) { placed[places[node]] = value_of(node); });
  return copy.times(placed);
}

// T is how features are stored, and take_hop(rows) is one product. The last hop's sums are returned
// as they are.
template <class T, class TakeHop>
Result repeat_hops(const Array<Key> &keys, const Features &features, int64_t hops,
                   TakeHop take_hop) {
  int64_t width = features.width();
  Array<Wide<T>> sums;
  if (!keys.empty() && width > 0) {
    sums = take_hop(features.rows_for<T>(keys));
    for (int64_t hop = 1; hop < hops; hop++) {
      backend::synchronize();
      DenseRows<T> rows{convert_rows<T>(sums, keys, width, "intermediate result"), width, {}};
      sums = {};
      sums = take_hop(rows);
    }
  }
  return table_of({keys, Column(sums, keys.size(), features.values.info.shape)});
}

Reduction reduction_for(Reduce reduce) {
  if (reduce == Reduce::sum) return Reduction::sum;
  if (reduce == Reduce::mean) return Reduction::mean;
  return reduce == Reduce::min ? Reduction::min : Reduction::max;
}

// Repeated edges make no difference to min and max, so both can read the same form as a sum does.
Multiplier multiplier_for(const Graph &graph, Direction direction, Reduction reduction) {
  bool ignores_weights = reduction == Reduction::min || reduction == Reduction::max;
  return ignores_weights && graph.weights.size() > 0 ? Multiplier::pairs(graph, direction)
                                                     : Multiplier::weighted(graph, direction);
}

template <class T>
Result propagate(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  const auto &features = arguments.object<Features>("features");
  auto direction = arguments.choice<Direction>("direction");
  auto reduce = arguments.choice<Reduce>("reduce");
  int64_t hops = arguments.integer("hops");
  warn_if_disjoint(arguments, "graph", "features");

  if (reduce == Reduce::gcn) {
    const GcnMatrix normalized = gcn_matrix(graph, direction);
    return repeat_hops<T>(graph.nodes.keys, features, hops,
                          [&](const DenseRows<T> &rows) { return gcn_product(normalized, rows); });
  }
  Reduction reduction = reduction_for(reduce);
  const Multiplier multiplier = multiplier_for(graph, direction, reduction);
  return repeat_hops<T>(graph.nodes.keys, features, hops, [&](const DenseRows<T> &rows) {
    return multiplier.times_rows(rows, reduction);
  });
}

Array<double> dot_ends(const Array<Node> &sources, const Array<Node> &targets,
                       const Array<Key> &keys, const Features &a, const Features &b) {
  if (a.width() == 0 || b.width() == 0) return zeros<double>(targets.size());
  if (a.values.holds<float>() && b.values.holds<float>())
    return dot_products(sources, targets, a.rows_for<float>(keys), b.rows_for<float>(keys));
  return dot_products(sources, targets, a.rows_for<double>(keys), b.rows_for<double>(keys));
}

}  // namespace

OPERATOR(build_vector)(const Arguments &arguments) { return build_rows(arguments); }
OPERATOR(build_times)(const Arguments &arguments) { return build_rows(arguments); }
OPERATOR(build_features)(const Arguments &arguments) { return build_rows(arguments); }

OPERATOR(spmv)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  warn_if_disjoint(arguments, "graph", "vector");
  return table_of({graph.nodes.keys, multiply_vector(graph, arguments.object<Features>("vector"),
                                                     arguments.choice<Direction>("direction"))});
}

OPERATOR(spmm)(const Arguments &arguments) {
  auto dtype = arguments.choice<Dtype>("dtype");
  if (dtype == Dtype::float16) return propagate<Float16>(arguments);
  if (dtype == Dtype::bfloat16) return propagate<BFloat16>(arguments);
  return propagate<float>(arguments);
}

OPERATOR(spmm64)(const Arguments &arguments) { return propagate<double>(arguments); }

OPERATOR(sddmm)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  const auto &a = arguments.object<Features>("a"), &b = arguments.object<Features>("b");
  double alpha = arguments.number("alpha"), beta = arguments.number("beta");
  require_same_shape(a, "a", b, "b");
  warn_if_disjoint(arguments, "graph", "b");
  warn_if_disjoint(arguments, "graph", "a");

  const Matrix pairs = matrix(graph, Direction::out);
  const Array<Key> keys = graph.nodes.keys;
  Array<Node> sources = pairs.csr.sources();
  Array<double> weights = dot_ends(sources, pairs.csr.targets, keys, a, b);
  Array<Key> src(weights.size()), dst(weights.size());
  for_each(weights.size(), [=] DEVICE(int64_t i) {
    src[i] = keys[sources[i]];
    dst[i] = keys[pairs.csr.targets[i]];
    weights[i] = alpha * weights[i] + beta * pairs.weight(i);
  });
  return table_of({src, dst, weights});
}

}  // namespace gpugraph
