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

struct Purpose {
  // No condition of a group may wait for a later element, since a state could not tell its outcome.
  bool has_states = false;
  ElementSet kept = 0;  // with states: the elements that tell matches apart
};

// The parts come in their order. A path with a selector is entered at an end. There may be no order
// that has states. May wait for the device.
std::vector<Move> choose_order(Program &program, Purpose purpose);

}  // namespace gpugraph::patterns
