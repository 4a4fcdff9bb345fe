// The steps of a mini-batch: from its inputs to the seeds of its sample (batch_seeds.cu), how each
// edge type is drawn (batch_rules.cu), and the tensors that docs/batches.md lists
// (batch_tensors.cu, batch_features.cu and edge_keys.cu).
#pragma once

#include "operators/training/batch_types.h"
#include "operators/training/typed_sample.h"
#include "tables/tensor_file.h"

namespace gpugraph {

struct BatchSeeds {
  std::vector<KeyList> by_type;
  Array<int64_t> input_ticks;  // empty without time
  Array<Node> tree_inputs;     // for each seed of a disjoint batch, through all types: its input

  // Of a link batch: each end's numbers among its type's seeds, for the inputs and then the
  // negatives. With triplets the sources are not repeated.
  Array<Node> source_numbers;
  Array<Node> target_numbers;
};

BatchSeeds node_seeds(const BatchTypes &types, const Arguments &arguments);
BatchSeeds link_seeds(const BatchTypes &types, const Arguments &arguments, uint64_t seed);

// The supervision edges of a link batch.
struct Labels {
  size_t source_type;
  size_t target_type;
  KeyList sources;
  KeyList targets;
};

// `labels` is null for a node batch.
EdgeRule edge_rule(const BatchTypes &types, const EdgeType &edge, const BatchSeeds &seeds,
                   const Labels *labels, bool is_induced);

struct Batch {
  BatchTypes types;
  BatchSeeds seeds;
  SampleRules rules;
  TypedSample sample;
};

// The file's writers refer to the batch, which must outlast them.
TensorFile batch_tensors(const Batch &batch, const Arguments &arguments);

// For each edge of the type's graph, the position of its id in EdgeKeys::to_sources. Throws 23505
// if an id repeats, and 22004 if an edge has none.
Array<Node> edge_key_positions(const BatchTypes &types, const EdgeType &type);

}  // namespace gpugraph
