// Merging rows into CSR. The changed rows are sorted as the graph's edges are, each finds its place
// by binary search, and every array is then copied once with those edits (primitives/splice.h).
//
// A node stays as long as a row names it: an edge out, an edge in, or a row whose other end is
// NULL. forms/merge_forms.h patches the forms that follow merges.
//
// The nodes that the changed rows name are numbered among themselves, ascending by key. Such a
// number is called a change, as in keys/key_changes.h.
#include "operators/inputs/graph_merge.h"

#include "forms/merge_forms.h"

namespace gpugraph {
namespace {

// What the changed rows do to one node.
struct Tally {
  int64_t out_edges;  // added less removed
  int64_t in_edges;
  int64_t lone_added;
  int64_t lone_removed;
};

// The changed rows. Each is a pair of changes. With n changes, a row with a NULL end gets the pair
// (n, 0), which sorts last.
struct Rows {
  PairPacking packing;
  Array<uint64_t> pairs;  // by row
  int64_t removed;
  Array<Tally> tallies;  // by change

  DEVICE Node src(int64_t row) const { return packing.high(pairs[row]); }
  DEVICE Node dst(int64_t row) const { return packing.low(pairs[row]); }
  DEVICE bool is_edge(int64_t row) const { return src(row) < tallies.size(); }
};

// Edits of a list of edges, and the row behind each.
struct EdgeChanges {
  Order rows;
  Splice splice;
};

Rows tally_rows(const Numbering &ends, int64_t removed) {
  const PairPacking packing(ends.size() + 1, ends.size());
  const Array<Tally> tallies = zeros<Tally>(ends.size());
  auto pairs = tabulate<uint64_t>(ends.item_slots.size() / 2, [=] DEVICE(int64_t row) {
    Node src = ends.number_of_item(2 * row), dst = ends.number_of_item(2 * row + 1);
    if (src != no_node && dst != no_node) {
      int64_t sign = row < removed ? -1 : 1;
      atomic_add(tallies[src].out_edges, sign);
      atomic_add(tallies[dst].in_edges, sign);
      return packing.pack(src, dst);
    }
    Node named = greater(src, dst);
    if (named != no_node)
      atomic_add(row < removed ? tallies[named].lone_removed : tallies[named].lone_added,
                 int64_t{1});
    return packing.pack(ends.size(), 0);
  });
  return {packing, pairs, removed, tallies};
}

KeyChanges plan_nodes(const Graph &base, const Array<Key> &keys, const Rows &rows) {
  const Csr out = base.out;
  const ItemsOr<int64_t> lone_rows{base.lone_rows};
  // Without removals no node can go, so there is no need to count its edges in.
  const ItemsOr<int64_t> in_degrees{rows.removed > 0 ? base.in_degrees() : Array<int64_t>()};
  const Array<Tally> tallies = rows.tallies;
  return plan_key_changes(base.nodes.keys, keys, [=] DEVICE(int64_t change, Node node) {
    const Tally tally = tallies[change];
    int64_t lone = node == no_node ? 0 : lone_rows(node);
    if (tally.lone_removed > lone) return int64_t{-1};
    int64_t edges = node == no_node ? 0 : out.degree(node) + in_degrees(node);
    return edges + tally.out_edges + tally.in_edges + lone + tally.lone_added - tally.lone_removed;
  });
}

// Finds the changed rows among the graph's edges.
struct EdgeFinder {
  Csr out;
  AttributeViews of_edges;
  AttributeViews of_rows;
  KeyChanges nodes;
  Rows rows;
  Order order;  // the rows as edges are ordered; among equal rows the removed come first

  // How many equal rows come before this one.
  DEVICE int64_t repeats_before(int64_t edit) const {
    int64_t row = order[edit];
    return edit - partition_point(0, edit, [&](int64_t other) {
             return rows.pairs[order[other]] != rows.pairs[row] ||
                    compare(of_rows, order[other], of_rows, row) != 0;
           });
  }

  DEVICE Edit operator()(int64_t edit) const {
    int64_t row = order[edit];
    if (!rows.is_edge(row)) return {out.edge_count(), false, false, true};
    Node src = rows.src(row), dst = rows.dst(row);
    int64_t source = nodes.old_position(src), target = nodes.old_position(dst);
    Offset first = out.offsets[source];
    Offset last = nodes.was_there(src) ? out.offsets[source + 1] : first;
    // The graph's edge against the row.
    auto order_of = [&](Offset edge) {
      if (out.targets[edge] < target) return -1;
      if (out.targets[edge] > target || !nodes.was_there(dst)) return 1;
      return compare(of_edges, edge, of_rows, row);
    };

    if (row >= rows.removed)
      return {partition_point(first, last, [&](Offset edge) { return order_of(edge) <= 0; }), false,
              true, true};
    Offset place = partition_point(first, last, [&](Offset edge) { return order_of(edge) < 0; }) +
                   repeats_before(edit);
    return {place, true, false, place < last && order_of(place) == 0};
  }
};

EdgeChanges plan_edges(const Graph &base, const KeyChanges &nodes, const Rows &rows,
                       const Attributes &attributes) {
  const Array<uint64_t> pairs = rows.pairs;
  const int64_t count = pairs.size();
  Order order = attributes.present() == 0
                    ? identity_order(count)
                    : order_by_attributes(attributes, sequence<Offset>(count));
  if (count > 1)
    sort_order_by(order, rows.packing.bits(), [=] DEVICE(uint32_t row) { return pairs[row]; });
  EdgeFinder finder{base.out, views_of(base.attributes()), views_of(attributes), nodes, rows,
                    order};
  return {order, plan_merge(base.out.edge_count(), tabulate<Edit>(count, finder))};
}

// False where the rows only change attributes, as an update of weights does.
bool changes_pairs(const EdgeChanges &edges, const Rows &rows, const Attributes &attributes) {
  if (!edges.splice.changes) return false;
  if (edges.splice.size != edges.splice.old_size || attributes.present() == 0) return true;
  return find_first(edges.rows.size(), [=] DEVICE(int64_t edit) {
           return edit > 0 && edges.splice.shifts[edit] != 0 &&
                  rows.pairs[edges.rows[edit]] != rows.pairs[edges.rows[edit - 1]];
         }) >= 0;
}

Array<Node> merge_targets(const Csr &old, const KeyChanges &nodes, const EdgeChanges &edges,
                          const Rows &rows) {
  auto added = [=] DEVICE(int64_t edit) {
    int64_t row = edges.rows[edit];
    return nodes.new_position(rows.dst(row));
  };
  return spliced<Node>(edges.splice, ItemsOr<Node>{old.targets}, added, moves_of(nodes.splice));
}

// An attribute that only the graph or only the rows have is all NULL in the other.
Attribute merge_attribute(const Attribute &old, const Attribute &changed,
                          const EdgeChanges &edges) {
  if (!edges.splice.changes || (old.size() == 0 && changed.size() == 0)) return old;
  const Order rows = edges.rows;
  const AttributeView added = view_of(changed);
  const bool was_null = old.size() < edges.splice.old_size;
  Attribute merged;
  merged.values = spliced<int64_t>(
      edges.splice, ItemsOr<int64_t>{old.values},
      [=] DEVICE(int64_t edit) { return added.is_null(rows[edit]) ? 0 : added.words[rows[edit]]; });
  if (was_null || changed.size() == 0 || !old.nulls.empty() || !changed.nulls.empty())
    merged.nulls = spliced<uint8_t>(
        edges.splice, ItemsOr<uint8_t>{old.nulls, was_null},
        [=] DEVICE(int64_t edit) { return static_cast<uint8_t>(added.is_null(rows[edit])); });
  return merged;
}

Array<int64_t> merge_lone_rows(const Array<int64_t> &old, const KeyChanges &nodes,
                               const Rows &rows) {
  const ItemsOr<int64_t> counts{old};
  const Array<Tally> tallies = rows.tallies;
  return spliced<int64_t>(nodes.splice, counts, [=] DEVICE(int64_t change) {
    const Tally tally = tallies[change];
    return (nodes.was_there(change) ? counts(nodes.old_position(change)) : 0) + tally.lone_added -
           tally.lone_removed;
  });
}

void require_same_columns(const Graph &base, const Attributes &attributes) {
  auto has = [&](Attributes::Place place) { return attributes.columns[place].size() > 0; };
  bool differ = (base.weights.size() > 0) != has(Attributes::weight) ||
                (base.times.size() > 0) != has(Attributes::time) ||
                (base.ids.size() > 0 && !has(Attributes::id));
  if ((base.out.edge_count() > 0 && differ) ||
      Attributes::first_extra + base.extras.size() != attributes.columns.size())
    throw Error(sqlstate::invalid_argument, "the changes have other columns than the graph");
}

}  // namespace

MergedGraph merge_graph(const Graph &base, const Nullable<Key> &src, const Nullable<Key> &dst,
                        const Attributes &attributes, int64_t removed) {
  if (src.size() == 0) {
    MergedGraph unchanged;
    unchanged.graph = std::make_unique<Graph>(base);
    return unchanged;
  }
  require_same_columns(base, attributes);
  const Numbering ends = number_ascending(src, dst);
  const Rows rows = tally_rows(ends, removed);
  const KeyChanges nodes = plan_nodes(base, ends.keys, rows);
  const EdgeChanges edges = plan_edges(base, nodes, rows, attributes);
  const bool pairs_change = changes_pairs(edges, rows, attributes);

  // The longest copy goes first, so that the GPU is busy while the others are queued.
  auto graph = std::make_unique<Graph>();
  graph->out = base.out;
  if (pairs_change || nodes.splice.moves)
    graph->out.targets = merge_targets(base.out, nodes, edges, rows);
  if (pairs_change || nodes.splice.resizes)
    graph->out.offsets = merge_offsets(base.out.offsets, nodes, [=] DEVICE(int64_t change) {
      return rows.tallies[change].out_edges;
    });
  graph->nodes = merge_key_map(base.nodes, nodes);

  graph->lone_rows = base.lone_rows;
  if (!src.nulls.empty() || !dst.nulls.empty() || (nodes.splice.resizes && !base.lone_rows.empty()))
    graph->lone_rows = merge_lone_rows(base.lone_rows, nodes, rows);

  Attributes merged = base.attributes();
  for (size_t i = 0; i < merged.columns.size(); i++)
    merged.columns[i] = merge_attribute(merged.columns[i], attributes.columns[i], edges);
  drop_needless_nulls(merged);
  graph->set_attributes(merged);
  graph->verify();

  const GraphEdits edits{nodes, edges.splice, edges.rows, rows.pairs, rows.packing};
  merge_forms(base, *graph, edits);
  return {std::move(graph), edits};
}

}  // namespace gpugraph
