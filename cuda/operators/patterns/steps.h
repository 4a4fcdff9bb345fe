// From an order of moves to the steps of a Machine.
#pragma once

#include "operators/patterns/order.h"

namespace gpugraph::patterns {

// Fills in the program's steps, and all the tables that they refer to. A search tells its final
// entries apart by the elements in `kept`. With windows, the order of the matches depends on which
// lists earlier calls have sorted. May build the inputs' inward lists.
void make_steps(Program &program, const std::vector<Move> &moves, ElementSet kept,
                bool uses_windows);

}  // namespace gpugraph::patterns
