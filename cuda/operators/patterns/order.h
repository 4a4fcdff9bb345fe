// Choosing the order in which a pattern's elements are bound, so that the way it is written does
// not matter. The choice follows the inputs' sizes, and a sample of how many rows pass each
// condition.
#pragma once

#include "operators/patterns/program.h"

namespace gpugraph::patterns {

// A path is entered at one node, and then grows by a link at either end.
struct Move {
  int node;                   // the outer node that the move binds
  int link = no_link;         // the link that leads there
  int equal_to = NO_ELEMENT;  // without a link: a bound node to take the key of, or else a scan
};

// With `for_search`, only orders in which no condition of a group waits for a later element, and a
// selector's path is entered at an end. There may be none. May wait for the device.
std::vector<Move> choose_order(Program &program, bool for_search);

}  // namespace gpugraph::patterns
