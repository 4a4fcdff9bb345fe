// Patching a graph's forms after a merge: the in-degrees and the inward adjacency.
#include "forms/graph_edits.h"

#include "forms/matrix.h"

namespace gpugraph {
namespace {

InDegrees merge_in_degrees(const InDegrees &old, const GraphEdits &edits) {
  const KeyChanges nodes = edits.nodes;
  const ItemsOr<int64_t> old_counts{old.counts};
  const Array<int64_t> counts =
      spliced<int64_t>(nodes.splice, old_counts, [=] DEVICE(int64_t change) {
        return nodes.was_there(change) ? old_counts(nodes.old_position(change)) : 0;
      });
  for_each(edits.size(), [=] DEVICE(int64_t edit) {
    if (!edits.is_edge(edit) || !nodes.splice.edits[edits.dst(edit)].adds) return;
    atomic_add(counts[nodes.new_position(edits.dst(edit))],
               edits.edges.edits[edit].adds ? int64_t{1} : int64_t{-1});
  });
  return {counts};
}

// A node's inward entries ascend by their edges, so an edit's place among the edges tells its place
// there.
Adjacency merge_inward(const Adjacency &old, const GraphEdits &edits) {
  const KeyChanges nodes = edits.nodes;
  const int64_t count = edits.size(), change_count = nodes.keys.size();
  auto owner = [=] DEVICE(int64_t edit) {
    return edits.is_edge(edit) ? int64_t{edits.dst(edit)} : change_count;
  };
  Order by_target = identity_order(count);
  if (count > 1) sort_order_by(by_target, bits_for(change_count + 1), owner);
  auto find_place = [=] DEVICE(int64_t i) {
    Edit edit = edits.edges.edits[by_target[i]];
    if (!edits.is_edge(by_target[i])) return edit;
    Node change = edits.dst(by_target[i]);
    int64_t target = nodes.old_position(change);
    Offset first = old.csr.offsets[target];
    Offset last = nodes.was_there(change) ? old.csr.offsets[target + 1] : first;
    edit.place =
        partition_point(first, last, [&](Offset entry) { return old.edges[entry] < edit.place; });
    return edit;
  };
  const Splice entries = plan_merge(old.csr.edge_count(), tabulate<Edit>(count, find_place));

  Array<Offset> offsets(nodes.splice.size + 1);
  offsets.slice(nodes.splice.size, 1).set_bytes(0);
  auto old_degree = [=] DEVICE(int64_t node) { return old.csr.degree(static_cast<Node>(node)); };
  splice_into(offsets, nodes.splice, old_degree, [=] DEVICE(int64_t change) {
    int64_t first =
        partition_point(0, count, [&](int64_t i) { return owner(by_target[i]) < change; });
    int64_t last =
        partition_point(first, count, [&](int64_t i) { return owner(by_target[i]) == change; });
    return (nodes.was_there(change) ? old_degree(nodes.old_position(change)) : 0) +
           entries.shifts[last] - entries.shifts[first];
  });
  exclusive_scan(offsets);

  auto added_source = [=] DEVICE(int64_t i) { return nodes.new_position(edits.src(by_target[i])); };
  auto added_edge = [=] DEVICE(int64_t i) {
    return static_cast<uint32_t>(edits.edges.new_place(by_target[i]));
  };
  return {
      {offsets, spliced<Node>(entries, ItemsOr<Node>{old.csr.targets}, added_source,
                              moves_of(nodes.splice))},
      spliced<uint32_t>(entries, ItemsOr<uint32_t>{old.edges}, added_edge, moves_of(edits.edges))};
}

}  // namespace

void merge_forms(const Graph &base, const Graph &merged, const GraphEdits &edits) {
  if (const auto *degrees = base.derived_if_built<InDegrees>())
    merged.derived<InDegrees>([&] { return merge_in_degrees(*degrees, edits); });
  const auto *inward = base.derived_if_built<Adjacency>(Direction::in);
  if (inward == nullptr || merged.out.edge_count() > UINT32_MAX) return;
  auto patch = [&] { return merge_inward(*inward, edits); };
  verify_transpose(merged.out, merged.derived<Adjacency>(Direction::in, patch));
}

}  // namespace gpugraph
