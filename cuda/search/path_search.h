// Shortest-path searches from listed nodes, by whichever method suits their terms.
#pragma once

#include <functional>

#include "search/search_terms.h"

namespace gpugraph {

// Throws 22004 or 22023 for a weight that is no length, and 54000 if the searches do not fit.
Reached search(const Graph &graph, const SearchTerms &terms, const Origins &origins);

// For any number of searches: runs them in batches of bounded size, in order. `use` gets each
// batch's first position among the starts, and its origins. There is at least one batch.
using BatchUser = std::function<void(int64_t first, const Origins &, const Reached &)>;
void search_in_batches(const Graph &graph, const SearchTerms &terms, const Origins &origins,
                       const BatchUser &use);

}  // namespace gpugraph
