// Each node's edges in order of time, so that those within any span of time are one range.
#pragma once

#include "forms/matrix.h"
#include "graph/times.h"

namespace gpugraph {

// When an edge can first be drawn: at its own time, or its neighbour's, or the later of both.
struct Timing {
  Nullable<int64_t> of_edges;  // empty if they have no times
  int64_t edge_scale = 1;
  Nullable<int64_t> of_nodes;  // in ticks, by position; empty if they have no times

  DEVICE bool has_time(Offset edge, Node neighbour) const {
    return !of_edges.is_null(edge) && !of_nodes.is_null(neighbour);
  }
  DEVICE int64_t time(Offset edge, Node neighbour) const {
    if (of_nodes.size() == 0) return of_edges[edge];
    if (of_edges.size() == 0) return of_nodes[neighbour];
    return greater(to_ticks(of_edges[edge], edge_scale), of_nodes[neighbour]);
  }
};

// A node's entries ascend by time, id with NULLs last, and then as in its Adjacency. An edge
// without a time has no entry.
struct Timeline {
  Adjacency adjacency;
  Array<int64_t> times;          // by entry: as the graph stores them, or with node times in ticks
  Nullable<int64_t> node_times;  // as in Timing
};

// By the times of a timed graph's edges.
const Timeline &timeline(const Graph &graph, Direction direction);

// By the times of the nodes that the edges lead to, and by the edges' own if the graph has any.
Timeline timeline(const Graph &graph, Direction direction, int64_t edge_scale,
                  const NodeTimes &neighbours);

}  // namespace gpugraph
