// Patching a form that lists, for each node, some of its edges in some order.
//
// Each edit of the graph's edges is an edit of the list at one or both of the edge's ends. Those
// edits are sorted as the form's entries are, and each finds its place by binary search. The form's
// arrays are then copied once with the edits (primitives/splice.h), and are never sorted.
#pragma once

#include "forms/graph_edits.h"
#include "forms/matrix.h"

namespace gpugraph {

// How a node's entries ascend. Ties go to the edge that leaves the node, and then to the first
// edge.
enum class ListOrder {
  by_neighbour,
  by_neighbour_and_time,  // NULLs last
  by_time,                // then by id with NULLs last, and by neighbour; only edges with a time
};

// The lists of a form. With `both`, an edge is listed at each end, and a self-loop once.
struct ListRule {
  Direction direction;
  ListOrder order;
};

// What an edit adds to a list, as the merged graph numbers it.
struct AddedEntry {
  Node neighbour;
  uint32_t edge;
};

struct ListEdits {
  Splice splice;
  Array<Node> owners;       // by edit: whose list it edits, as a change of the nodes; ascending
  Array<AddedEntry> added;  // by edit
};

// These two wait for the device. `old` is a form of `base`.
ListEdits plan_lists(const Adjacency &old, ListRule rule, const Graph &base, const Graph &merged,
                     const GraphEdits &edits);
// For lists that name each neighbour once, whatever the direction, and leave out self-loops.
ListEdits plan_links(const Csr &old, const Graph &base, const Graph &merged,
                     const GraphEdits &edits);

Csr merge_lists(const Csr &old, const ListEdits &lists, const GraphEdits &edits);
Array<uint32_t> merge_listed_edges(const Array<uint32_t> &old, const ListEdits &lists,
                                   const GraphEdits &edits);

// In a checked build: the lists hold the entries that the rule says, in its order, and no others.
void verify_listed_edges(const Adjacency &lists, ListRule rule, const Graph &graph);
void verify_links(const Csr &links, const Csr &out);

}  // namespace gpugraph
