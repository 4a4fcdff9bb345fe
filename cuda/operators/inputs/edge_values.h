// Rows of values that belong to a graph's edges. A value's hash is one of its edge's attributes, so
// parallel edges are ordered by their values, and a merge finds the edge that it is to remove.
#pragma once

#include "graph/graph.h"
#include "operators/inputs/graph_merge.h"

namespace gpugraph {

// The rows of EdgeColumns are those of a timed graph, and then the features.
constexpr size_t edge_features_column = 5;

// The attributes of such rows, with the hashes of any features as extras.
Attributes attributes_with_hashes(const std::vector<Column> &rows);

// If two values with the same hash met on parallel edges with equal attributes, a merge might
// remove the wrong one. The seed is secret, so the chance of that is 2^-64 for each such pair.
Attribute secret_hashes(const Column &values);

// As build_graph. Replaces `values`, which has a row for each of the rows, by one for each edge.
std::unique_ptr<Graph> build_graph_with(Column &values, const Nullable<Key> &src,
                                        const Nullable<Key> &dst, Attributes attributes);

// The values of a merged graph's edges. `changed` has those of the merge's rows.
Column merge_edge_values(const Column &old, const Column &changed, const GraphEdits &edits);

}  // namespace gpugraph
