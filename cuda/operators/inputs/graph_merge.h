// Bringing a graph up to date with a few changed rows.
#pragma once

#include <optional>

#include "forms/graph_edits.h"

namespace gpugraph {

struct MergedGraph {
  std::unique_ptr<Graph> graph;
  std::optional<GraphEdits> edits;  // none if there were no rows; the graph is then a clone
};

// What build_graph would give for the rows of `base`, less the first `removed` of these rows, plus
// the others. Throws 22023 if a removed row is not there.
MergedGraph merge_graph(const Graph &base, const Nullable<Key> &src, const Nullable<Key> &dst,
                        const Attributes &attributes, int64_t removed);

}  // namespace gpugraph
