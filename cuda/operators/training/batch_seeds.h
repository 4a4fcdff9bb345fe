// From a mini-batch's inputs, which are nodes or supervision edges, to the seeds of its sample.
#pragma once

#include "operators/training/batch_types.h"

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

}  // namespace gpugraph
