// Many small weighted searches on a CPU, each on one thread, by Dijkstra's method (1959).
//
// A frontier spreads one search over all threads, and pays for that in atomics and in nodes that
// are relaxed more than once. With a search for each thread and a graph that fits a thread's
// caches, a plain heap is several times as quick. The distances are the same, to the bit.
#pragma once

#include "primitives/best.h"

namespace gpugraph {

struct DijkstraTerms {
  Array<Offset> offsets;
  Array<Node> neighbours;
  Array<double> lengths;       // finite, and at least 0
  Array<Node> target_numbers;  // by node; no_node for one that is no target
  int64_t target_count;        // of the nodes that have a number
  double max_distance;
};

// Only the CPU engine has these two functions.

// Whether dijkstra() is the way to run that many searches.
bool suits_dijkstra(int64_t sources, int64_t node_count, int64_t edge_count);

// For each source, which may be no_node, and each target that it reaches: the source's position,
// the target's number and the distance. They come by source, and then in no order.
Array<Scored> dijkstra(const DijkstraTerms &terms, const Array<Node> &sources);

}  // namespace gpugraph
