// Edges in order of time: each node's, so that those within any span of time are one range, and
// each pair's, so that those at one time are.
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

// A call that takes a graph without its times passes the scale 0. The graph may have times anyway,
// since one copy serves all calls.
inline Nullable<int64_t> times_at(const Graph &graph, int64_t edge_scale) {
  return edge_scale != 0 ? graph.times : Nullable<int64_t>();
}

// A node's entries ascend by time, id with NULLs last, and then as in its Adjacency. An edge
// without a time has no entry.
struct Timeline {
  Adjacency adjacency;
  Array<int64_t> times;          // by entry: as the graph stores them, or with node times in ticks
  Nullable<int64_t> node_times;  // as in Timing
};

// By the times of the graph's edges.
const Timeline &timeline(const Graph &graph, Direction direction);

// By the times of the nodes that the edges lead to, and by the edges' own unless `edge_scale` is 0.
Timeline timeline(const Graph &graph, Direction direction, int64_t edge_scale,
                  const NodeTimes &neighbours);

// A graph's edges by source, target and time, with NULL times last. An edge's place in this order
// differs from its position in Graph::out only among parallel edges.
//
// The searches take two positions in the graph, either of which may be no_node, and a time in
// ticks. An edge is at that time if its own is the same when both are rounded down to the column's
// unit, so a date matches its whole day. An edge of a graph without times is at every time.
struct PairEdges {
  Csr out;
  Order order;  // the edge at each place; empty if that is its own position
  Nullable<int64_t> times;
  int64_t scale = 1;

  struct Places {
    Offset first;
    Offset last;
  };

  HOST_DEVICE bool is_timed() const { return times.size() > 0; }
  DEVICE Offset edge(Offset place) const { return order.empty() ? place : order[place]; }

  DEVICE bool has_edge(Node from, Node to, int64_t ticks) const {
    if (from == no_node || to == no_node) return false;
    const Offset place = first_place(from, to, ticks);
    return place < out.offsets[from + 1] && compare(place, to, ticks) == 0;
  }

  DEVICE Places places(Node from, Node to, int64_t ticks) const {
    if (from == no_node || to == no_node) return {0, 0};
    const Offset first = first_place(from, to, ticks);
    return {first, partition_point(first, out.offsets[from + 1],
                                   [&](int64_t place) { return compare(place, to, ticks) == 0; })};
  }

 private:
  DEVICE int compare(Offset place, Node to, int64_t ticks) const {
    if (out.targets[place] != to) return out.targets[place] < to ? -1 : 1;
    if (!is_timed()) return 0;
    if (times.is_null(edge(place))) return 1;
    const int64_t own = times[edge(place)], wanted = from_ticks(ticks, scale);
    return own < wanted ? -1 : own > wanted ? 1 : 0;
  }

  DEVICE Offset first_place(Node from, Node to, int64_t ticks) const {
    return partition_point(out.offsets[from], out.offsets[from + 1],
                           [&](int64_t place) { return compare(place, to, ticks) < 0; });
  }
};

// The form behind PairEdges::order.
struct PairOrder {
  Order order;
};

PairEdges pair_edges(const Graph &graph, int64_t edge_scale);

// Reorders by times[order[i]], with NULLs last. The sort is stable.
void sort_by_time(Order &order, const Nullable<int64_t> &times);

}  // namespace gpugraph
