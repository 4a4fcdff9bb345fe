// The operators that repeat a mean of features over each node's edges: fastrp and propagate.
#include "dispatch/operator.h"
#include "forms/multiplier.h"
#include "graph/features.h"
#include "keys/any_keys.h"
#include "primitives/random.h"
#include "primitives/sddmm.h"

namespace gpugraph {
namespace {

// Node embeddings by FastRP (Chen, Sultan, Tian, Chen and Skiena, "Fast and accurate network
// embeddings via very sparse random projection", 2019).
//
// Each node starts with a random vector, and each hop takes the mean of the last hop's vectors over
// the node's edges. The embedding is a weighted sum of the hops' vectors, each scaled to length 1.

// The key itself decides, and not its code or its position, which other keys would change.
DEVICE uint64_t stream_of(const AnyKey &key) {
  if (key.is_integer) return static_cast<uint64_t>(key.integer);
  uint64_t stream = 0;
  for (int64_t k = 0; k < key.words.length; k++) stream = mix(stream + key.words[k]) + 1;
  return stream;
}

// An element is 1 or -1 with a chance of a sixth each, and otherwise 0 (Achlioptas, 2003).
Array<float> random_vectors(const KeyIndex &nodes, int64_t width, uint64_t seed) {
  const Array<Random> streams = tabulate<Random>(nodes.size(), [=] DEVICE(int64_t node) {
    return Random(seed, stream_of(nodes.key(static_cast<Node>(node))));
  });
  return tabulate<float>(nodes.size() * width, [=] DEVICE(int64_t i) {
    const int64_t draw = streams[i / width].below(6, i % width);
    return static_cast<float>((draw == 0) - (draw == 1));
  });
}

// A vector of zeros adds nothing.
void add_scaled(const Array<float> &sums, const DenseRows<float> &hop, double weight) {
  const Array<Node> nodes = sequence<Node>(sums.size() / hop.width);
  const Array<double> scales = dot_products(nodes, nodes, hop, hop);
  for_each(scales.size(), [=] DEVICE(int64_t node) {
    if (scales[node] > 0) scales[node] = weight / sqrt(scales[node]);
  });
  for_each(sums.size(), [=] DEVICE(int64_t i) {
    sums[i] += static_cast<float>(scales[i / hop.width] * hop.values[i]);
  });
}

// Label spreading (Zhou, Bousquet, Lal, Weston and Schölkopf, "Learning with local and global
// consistency", 2003), with the mean over a node's edges as the smoothing step.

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

OPERATOR(fastrp)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  const int64_t count = graph.nodes.size(), width = arguments.integer("dimensions");
  const Multiplier means = Multiplier::averaging(graph, arguments.choice<Direction>("direction"),
                                                 arguments.flag("weighted"));
  const Array<float> sums = zeros<float>(count * width);
  DenseRows<float> hop{
      random_vectors(key_index(graph, arguments.key_type()), width, arguments.seed()), width, {}};
  for (size_t i = 0; count > 0 && i < arguments.count("hop_weights"); i++) {
    hop.values = means.times_rows(hop, Reduction::mean);
    const double weight = arguments.number({"hop_weights", i});
    if (weight != 0) add_scaled(sums, hop, weight);
    backend::synchronize();
  }
  return table_of({graph.nodes.keys, Column(sums, count, {1, {static_cast<int32_t>(width), 0}})});
}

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
