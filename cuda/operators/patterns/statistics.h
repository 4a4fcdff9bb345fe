// What the planners learn from the inputs before they choose an order.
#pragma once

#include "operators/patterns/program.h"

namespace gpugraph::patterns {

// For each element, the share that passes the conditions which mention no other: of an edge's rows,
// or of all the ids of a node's type. It comes from a sample. May wait for the device.
std::vector<double> passing_shares(Program &program);

// The lists of a label in one direction.
struct ListSizes {
  int64_t nonempty, longest;
};

// It is a form of the label. May wait for the device.
ListSizes list_sizes(const Graph &graph, Direction direction);

}  // namespace gpugraph::patterns
