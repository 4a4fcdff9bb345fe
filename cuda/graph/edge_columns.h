// A graph that a mini-batch has read with columns of its choice: any column as the weights, and
// others as the edges' features. With features, its extras are two hashes of each edge's features.
#pragma once

#include "graph/graph.h"

namespace gpugraph {

struct EdgeColumns : Graph {
  Column features;  // floats, a row for each edge; absent if none were asked for

  EdgeColumns(const Graph &graph, Column features) : Graph(graph), features(std::move(features)) {}

  std::unique_ptr<Input> clone() const override { return std::make_unique<EdgeColumns>(*this); }

 protected:
  int64_t content_bytes() const override {
    return Graph::content_bytes() + footprint(features.bytes);
  }
};

}  // namespace gpugraph
