// Bringing a graph up to date with a few changed rows.
#pragma once

#include "graph/edge_values.h"
#include "graph/graph.h"

namespace gpugraph {

// What build_graph would give for the rows of `base`, less the first `removed` of these rows, plus
// the others. Throws 22023 if a removed row is not there.
std::unique_ptr<Graph> merge_graph(const Graph &base, const Nullable<Key> &src,
                                   const Nullable<Key> &dst, const EdgeValues &values,
                                   int64_t removed);

}  // namespace gpugraph
