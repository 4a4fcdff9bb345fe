// Which forms follow a merge, and how each is patched. A patched form shares no array with the old
// form, since a form's memory is counted as it is made.
#include "forms/merge_forms.h"

#include <cstring>

#include "forms/list_edits.h"
#include "forms/timeline.h"

namespace gpugraph {
namespace {

// How many merges a form follows without being used. A patch is one copy of the form, which costs
// about a tenth of deriving it. The inward forms are smaller, and many operators gain by them.
constexpr int usual_patience = 4;
constexpr int inward_patience = 256;

// An edit costs many times what an edge costs a sort.
bool are_few(const GraphEdits &edits) { return edits.size() <= 4096 + edits.edges.size / 16; }

struct Merge {
  const Graph &base;
  const Graph &merged;
  const GraphEdits &edits;
};

InDegrees merge_in_degrees(const InDegrees &old, const Merge &merge) {
  const GraphEdits edits = merge.edits;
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

Adjacency spliced_adjacency(const Adjacency &old, ListRule rule, const ListEdits &lists,
                            const Merge &merge) {
  Adjacency patched{merge_lists(old.csr, lists, merge.edits),
                    merge_listed_edges(old.edges, lists, merge.edits)};
  verify_listed_edges(patched, rule, merge.merged);
  return patched;
}

Adjacency merge_adjacency(const Adjacency &old, Direction direction, const Merge &merge) {
  const ListRule rule{direction, ListOrder::by_neighbour};
  const ListEdits lists = plan_lists(old, rule, merge.base, merge.merged, merge.edits);
  return spliced_adjacency(old, rule, lists, merge);
}

Timeline merge_timeline(const Timeline &old, Direction direction, const Merge &merge) {
  const ListRule rule{direction, ListOrder::by_time};
  const ListEdits lists = plan_lists(old.adjacency, rule, merge.base, merge.merged, merge.edits);
  const Array<AddedEntry> added = lists.added;
  const Array<int64_t> by_edge = merge.merged.times.values;
  const Array<int64_t> times =
      spliced<int64_t>(lists.splice, ItemsOr<int64_t>{old.times},
                       [=] DEVICE(int64_t edit) { return by_edge[added[edit].edge]; });
  const Adjacency entries = spliced_adjacency(old.adjacency, rule, lists, merge);
  verify_each(times.size(), [=] DEVICE(Offset entry) {
    INVARIANT(times[entry] == by_edge[entries.edge(entry)]);
  });
  return {entries, times, {}};
}

// The order only moves edges among their parallel edges, so its lists have the graph's own targets.
PairOrder merge_pair_order(const PairOrder &old, const Merge &merge) {
  const ListRule rule{Direction::out, ListOrder::by_neighbour_and_time};
  const ListEdits lists =
      plan_lists({merge.base.out, old.order}, rule, merge.base, merge.merged, merge.edits);
  const Order order = merge_listed_edges(old.order, lists, merge.edits);
  verify_listed_edges({merge.merged.out, order}, rule, merge.merged);
  return {order};
}

Links merge_links(const Links &old, const Merge &merge) {
  const ListEdits lists = plan_links(old.csr, merge.base, merge.merged, merge.edits);
  const Csr csr = merge_lists(old.csr, lists, merge.edits);
  verify_links(csr, merge.merged.out);
  return {csr};
}

// A merge must not fail, and so cause a read, for want of room for a form.
template <class Form, class Variant, class Patch>
void follow(const Merge &merge, Variant variant, int patience, Patch patch) {
  try {
    merge.merged.inherit<Form>(merge.base, variant, patience, patch);
  } catch (const Error &error) {
    if (strcmp(error.failure.sqlstate, sqlstate::out_of_memory) != 0) throw;
  }
}

}  // namespace

void merge_forms(const Graph &base, const Graph &merged, const GraphEdits &edits) {
  const Merge merge{base, merged, edits};
  follow<InDegrees>(merge, 0, inward_patience,
                    [&](const InDegrees &old) { return merge_in_degrees(old, merge); });
  if (merged.out.edge_count() > UINT32_MAX) return;
  follow<Adjacency>(merge, Direction::in, inward_patience, [&](const Adjacency &old) {
    return merge_adjacency(old, Direction::in, merge);
  });
  if (!are_few(edits)) return;

  follow<Adjacency>(merge, Direction::both, usual_patience, [&](const Adjacency &old) {
    return merge_adjacency(old, Direction::both, merge);
  });
  follow<Links>(merge, 0, usual_patience,
                [&](const Links &old) { return merge_links(old, merge); });
  for (Direction direction : {Direction::out, Direction::in, Direction::both})
    follow<Timeline>(merge, direction, usual_patience,
                     [&](const Timeline &old) { return merge_timeline(old, direction, merge); });
  // Where the edges were in order already, one pass finds whether they still are.
  const auto *pairs = base.derived_if_built<PairOrder>();
  if (pairs != nullptr && !pairs->order.empty())
    follow<PairOrder>(merge, 0, usual_patience,
                      [&](const PairOrder &old) { return merge_pair_order(old, merge); });
}

}  // namespace gpugraph
