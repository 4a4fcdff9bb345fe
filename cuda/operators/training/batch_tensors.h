// The tensors of a mini-batch, as docs/batches.md lists them.
#pragma once

#include "operators/training/batch_seeds.h"
#include "operators/training/typed_sample.h"
#include "tables/tensor_file.h"

namespace gpugraph {

struct Batch {
  BatchTypes types;
  BatchSeeds seeds;
  SampleRules rules;
  TypedSample sample;
};

// The file's writers refer to the batch, which must outlast them.
TensorFile batch_tensors(const Batch &batch, const Arguments &arguments);

}  // namespace gpugraph
