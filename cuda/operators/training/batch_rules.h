// How each edge type of a mini-batch is drawn.
#pragma once

#include "operators/training/batch_types.h"
#include "operators/training/typed_sample.h"

namespace gpugraph {

// The supervision edges of a link batch.
struct Labels {
  size_t source_type;
  size_t target_type;
  KeyList sources;
  KeyList targets;
};

// `labels` is null for a node batch.
EdgeRule edge_rule(const BatchTypes &types, const EdgeType &edge, const Labels *labels);

}  // namespace gpugraph
