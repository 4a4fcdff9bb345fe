// Finding the edges whose property lies in a window, without looking at a hub's other edges.
//
// In `t.at > PREV(t.at) AND t.at <= $1`, both conditions bound t.at by values that are known before
// t is bound. If each node's edges are sorted by t.at, two binary searches then find all that can
// pass. Those sorted lists are a form of the label, and a write discards them. So a label is sorted
// only once calls have tested as many of its edges as it has, which costs about as much as the
// sort. A few small calls after each write then never pay for sorting the whole label.
#pragma once

#include "operators/patterns/program.h"

namespace gpugraph::patterns {

struct WindowChoice {
  Window window;
  // An edge in the window passes these conditions, unless its property is NULL.
  std::vector<const Pattern::Condition *> implied;
};

// Chooses the edge's property that most of these conditions bound. `known` has the elements that
// are bound before the edge is. If its group is followed from right to left, `is_reversed`.
WindowChoice choose_window(Program &program, int edge,
                           const std::vector<const Pattern::Condition *> &conditions,
                           ElementSet known, bool is_reversed);

// Says that this way's edges are bounded in the slot, and gives it the sorted lists if they exist.
void want_sorted_lists(Program &program, int32_t way, int slot);

// Notes that this many edges of the way are about to be tested. Returns true if the way has been
// given sorted lists in the process, so that the ways must be uploaded again.
bool sort_lists_if_due(Program &program, int32_t way, int64_t edges);

}  // namespace gpugraph::patterns
