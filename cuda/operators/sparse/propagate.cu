// Label spreading (Zhou, Bousquet, Lal, Weston and Schölkopf, "Learning with local and global
// consistency", 2003), with the mean over a node's edges as the smoothing step.
#include "dispatch/operator.h"
#include "forms/multiplier.h"
#include "graph/features.h"

namespace gpugraph {
namespace {

// A product leaves out the nodes without features, but here they count as zeros.
Array<float> given_or_zeros(const Features &features, const Array<Key> &keys) {
  const DenseRows<float> given = features.rows_for<float>(keys);
  if (given.rows.empty()) return given.values;
  Array<float> all(keys.size() * given.width);
  copy_rows(all.as<uint8_t>().data(), given.values.as<uint8_t>(), given.rows,
            given.width * static_cast<int64_t>(sizeof(float)));
  return all;
}

Array<float> spread_features(const Multiplier &means, const Array<float> &given, int64_t width,
                             double alpha, int64_t iterations) {
  const auto taken = static_cast<float>(alpha), kept = static_cast<float>(1 - alpha);
  Array<float> values = given;
  for (int64_t step = 0; step < iterations; step++) {
    values = means.times_rows(DenseRows<float>{values, width, {}}, Reduction::mean);
    for_each(values.size(),
             [=] DEVICE(int64_t i) { values[i] = taken * values[i] + kept * given[i]; });
    backend::synchronize();
  }
  return values;
}

}  // namespace

OPERATOR(propagate)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  const auto &features = arguments.object<Features>("features");
  const Array<Key> keys = graph.nodes.keys;
  const Multiplier means = Multiplier::averaging(graph, arguments.choice<Direction>("direction"),
                                                 arguments.flag("weighted"));
  warn_if_disjoint(arguments, "graph", "features");
  Array<float> values;
  if (!keys.empty() && features.width() > 0)
    values = spread_features(means, given_or_zeros(features, keys), features.width(),
                             arguments.number("alpha"), arguments.integer("iterations"));
  return table_of({keys, Column(values, keys.size(), features.values.info.shape)});
}

}  // namespace gpugraph
