// The forms that follow a merge. The others are derived again when a call needs them.
#pragma once

#include "forms/graph_edits.h"

namespace gpugraph {

// Gives `merged` those of the forms of `base` that are still in use, as far as there is memory for
// them. Each lists exactly what a form derived from `merged` would, in the same order.
void merge_forms(const Graph &base, const Graph &merged, const GraphEdits &edits);

}  // namespace gpugraph
