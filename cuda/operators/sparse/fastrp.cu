// Node embeddings by FastRP (Chen, Sultan, Tian, Chen and Skiena, "Fast and accurate network
// embeddings via very sparse random projection", 2019).
//
// Each node starts with a random vector, and each hop takes the mean of the last hop's vectors over
// the node's edges. The embedding is a weighted sum of the hops' vectors, each scaled to length 1.
#include "dispatch/operator.h"
#include "forms/multiplier.h"
#include "keys/any_keys.h"
#include "primitives/random.h"
#include "primitives/sddmm.h"

namespace gpugraph {
namespace {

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

}  // namespace gpugraph
