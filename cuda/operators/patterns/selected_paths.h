// A path with a selector, in a pattern that has other paths.
//
// The selector must choose among the path's own matches, whatever the other paths are. So when a
// listing comes to the path, the path alone is searched, as a pattern of its own, between the ends
// that the entries at hand can use. The chosen paths are recorded. The listing then replays them
// step by step, and so makes the entries that it would have made by following their edges.
#pragma once

#include "operators/patterns/program.h"

namespace gpugraph::patterns {

// What replaying needs. It must outlive the candidates of the entries, and of their descendants.
struct SelectedPaths {
  Array<Recorded> records;
  Array<const Recorded *> firsts;  // of each path, by the node at which it starts
};

// `step` starts a replay. Gives each of the entries at that step its paths. Throws 54000 if those
// are too many. Waits for the device.
SelectedPaths select_paths(const Program &program, const Machine &machine, int16_t step,
                           const Array<Entry> &entries);

}  // namespace gpugraph::patterns
