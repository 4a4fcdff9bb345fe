// What a merge did to a graph, told so that a form of the old graph can be patched to fit the new.
#pragma once

#include "graph/graph.h"
#include "keys/key_changes.h"

namespace gpugraph {

// Each changed row is one edit of the graph's edges, and the edits are ordered as the edges are.
// An edit either removes the base's edge `edges.edits[edit].place`, or adds the merged graph's edge
// `edges.new_place(edit)`, so a form finds an edit's values in one of the two graphs. A row with a
// NULL end does neither. moves_of(edges) and moves_of(nodes.splice) tell where the rest have gone.
//
// An edit's ends are given as changes of `nodes`, which ascend with the keys.
struct GraphEdits {
  KeyChanges nodes;
  Splice edges;
  Order rows;             // by edit
  Array<uint64_t> pairs;  // by row: its source and target. With n changes, (n, 0) if one is NULL.
  PairPacking packing;

  HOST_DEVICE int64_t size() const { return rows.size(); }
  DEVICE Node src(int64_t edit) const { return packing.high(pairs[rows[edit]]); }
  DEVICE Node dst(int64_t edit) const { return packing.low(pairs[rows[edit]]); }
  DEVICE bool is_edge(int64_t edit) const { return src(edit) < nodes.keys.size(); }
};

}  // namespace gpugraph
