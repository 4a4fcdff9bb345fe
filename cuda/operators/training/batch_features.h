// The tensors of a mini-batch that come from features, and the rule that keeps the future out of
// them.
#pragma once

#include "operators/training/batch.h"

namespace gpugraph {

// What keeps a row out of a tree that it comes after. No such node is drawn, but a seed may be one,
// and a row of features may have a later time than its node.
struct Horizon {
  TreeNodes nodes;
  TimeSpans spans;
  Nullable<int64_t> node_ticks;
  Nullable<int64_t> feature_ticks;

  DEVICE bool hides_node(int64_t i) const {
    return is_after(node_ticks.values, i, spans.until, nodes.tree(i));
  }
  // Even where a tree's own moment is left out, a seed that came to be at that moment sees itself.
  DEVICE bool hides_moment(int64_t i, int64_t ticks) const {
    const int64_t until = spans.until[nodes.tree(i)];
    if (ticks != until || spans.includes_until) return ticks > until;
    return node_ticks.size() == 0 || node_ticks.is_null(i) || node_ticks[i] != until;
  }
  DEVICE bool hides_features(int64_t i) const {
    if (hides_node(i)) return true;
    // A row without a time may be from the future.
    return feature_ticks.size() > 0 &&
           (feature_ticks.is_null(i) || hides_moment(i, feature_ticks[i]));
  }
};

// Adds `x`, and as the type asks `x_missing` and `x_category`. A batch without time counts ages up
// to `now`, in ticks.
void add_node_features(TensorFile &file, const NodeType &type, const SampledNodes &sampled,
                       const Horizon &horizon, Dtype dtype, int64_t now);

// Adds `edge_attr`, for the edges at these positions in the type's graph.
void add_edge_features(TensorFile &file, const EdgeType &type, const Array<int64_t> &edges,
                       Dtype dtype);

}  // namespace gpugraph
