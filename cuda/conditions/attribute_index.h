// Finding the few rows that may pass a condition, in time that follows their number.
//
// An index is a form of a shared copy: its edges, sorted by one attribute. It is built when a test
// of that attribute first selects few rows, which a small sample tells, and then follows merges.
#pragma once

#include <optional>

#include "conditions/condition.h"
#include "forms/graph_edits.h"

namespace gpugraph {

// The edges that pass, ascending. Nothing if indexes would not help, or there is no memory for one.
std::optional<Array<Offset>> find_by_index(const Filter &filter);

// Whether the condition picks a very small share of the rows by naming values, as a tenant's does.
bool names_few_rows(const Filter &filter);

// Gives `merged` those indexes of `base` for which there is memory.
void merge_indexes(const SharedCopy &base, const SharedCopy &merged, const GraphEdits &edits);

}  // namespace gpugraph
