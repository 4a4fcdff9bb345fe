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

// The offsets of the nodes' lists after a merge, in which each changed node's list has gained
// growth_of(change) entries.
template <class GrowthOf>
Array<Offset> merge_offsets(const Array<Offset> &old, const KeyChanges &nodes, GrowthOf growth_of) {
  auto old_size = [=] DEVICE(int64_t node) { return old[node + 1] - old[node]; };
  Array<Offset> offsets(nodes.splice.size + 1);
  offsets.slice(nodes.splice.size, 1).set_bytes(0);
  splice_into(offsets, nodes.splice, old_size, [=] DEVICE(int64_t change) {
    return (nodes.was_there(change) ? old_size(nodes.old_position(change)) : 0) + growth_of(change);
  });
  exclusive_scan(offsets);
  return offsets;
}

}  // namespace gpugraph
