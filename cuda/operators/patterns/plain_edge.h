// Patterns of one repeated edge that ask what shortest_paths or k_hop would answer. Their searches,
// from both ends or over bitmaps, reach far fewer edges than a search of states would.
#pragma once

#include "operators/patterns/selection.h"

namespace gpugraph::patterns {

// One shortest path between two given nodes, as one job of a team: the operator's whole result. It
// is empty if the pattern asks for anything more, or if the nodes are far apart.
Array<int64_t> try_near_pair(const Program &program, const RowWriter &writer, const Wish &wish);

// Each of these returns false, having added nothing, if the pattern or the wish asks for anything
// more.

// One shortest path between two given nodes.
bool try_pair_search(const Program &program, const Machine &machine, const Wish &wish,
                     Answer &answer);
// The distinct ends of the walks from given nodes.
bool try_reach_search(const Program &program, const Machine &machine, const Wish &wish,
                      Answer &answer);

}  // namespace gpugraph::patterns
