// One shortest path between two given nodes, along one repeated edge. That is what shortest_paths
// finds, and its search from both ends reaches far fewer edges than a search of states would.
#pragma once

#include "operators/patterns/selection.h"

namespace gpugraph::patterns {

// Returns false, having added nothing, if the pattern or the wish asks for anything more.
bool try_pair_search(const Program &program, const Machine &machine, const Wish &wish,
                     Answer &answer);

}  // namespace gpugraph::patterns
