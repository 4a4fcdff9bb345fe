// Listing a pattern with few candidates as one job of a team: one launch, and one wait.
#pragma once

#include "operators/patterns/row_writer.h"

namespace gpugraph::patterns {

// The operator's whole result, with the matches that list_matches would give, though it merges
// none. Empty if there are too many candidates or words.
Array<int64_t> try_small_listing(const RowWriter &writer, int first_element);

}  // namespace gpugraph::patterns
