// The rows that pass are found by an index or by one pass over all. The rest of the work follows
// their number. A graph's edges are already in order, so they need only new numbers for their ends.
// The rows of any other kind go through that kind's ordinary build.
#include "conditions/derive.h"

#include "conditions/attribute_index.h"
#include "graph/edge_columns.h"
#include "graph/features.h"
#include "graph/word_rows.h"
#include "keys/map_build.h"
#include "primitives/reduce.h"

namespace gpugraph {
namespace {

// With more nodes than this for each edge, sorting the edges' ends beats a pass over the nodes.
constexpr int64_t nodes_per_sorted_edge = 16;

// Ascending.
Array<Offset> passing_edges(const Filter &filter) {
  if (std::optional<Array<Offset>> found = find_by_index(filter)) return *found;
  return positions_of(select(filter.copy.out.edge_count(), filter.edge_test()));
}

// The nodes of the copy that some edges name.
struct NamedNodes {
  Array<Node> nodes;  // ascending
  Marks marks;        // the same set, if it was found by a pass over all nodes

  DEVICE Node number_of(Node node) const {
    return static_cast<Node>(marks.words.empty() ? lower_bound(nodes, 0, nodes.size(), node)
                                                 : marks.rank(node));
  }
};

NamedNodes name_by_marking(const Csr &all, const Array<Offset> &edges) {
  const Array<uint8_t> is_target = zeros<uint8_t>(all.node_count());
  for_each(edges.size(), [=] DEVICE(int64_t i) {
    uint8_t &flag = is_target[all.targets[edges[i]]];
    if (cached_load(flag) == 0) atomic_store(flag, uint8_t{1});
  });
  const Selection named = select(all.node_count(), [=] DEVICE(int64_t node) {
    if (is_target[node] != 0) return true;
    const int64_t first = lower_bound(edges, 0, edges.size(), all.offsets[node]);
    return first < edges.size() && edges[first] < all.offsets[node + 1];
  });
  return {positions_of<Node>(named), named};
}

NamedNodes name_by_sorting(const Csr &all, const Array<Offset> &edges) {
  Array<uint64_t> ends = tabulate<uint64_t>(2 * edges.size(), [=] DEVICE(int64_t i) -> int64_t {
    if (i >= edges.size()) return all.targets[edges[i - edges.size()]];
    return lower_bound(all.offsets, 0, all.offsets.size(), edges[i] + 1) - 1;
  });
  sort_numbers(ends, bits_for(all.node_count()));
  const Selection firsts =
      select(ends.size(), [=] DEVICE(int64_t i) { return i == 0 || ends[i - 1] != ends[i]; });
  return {collect<Node>(firsts, [=] DEVICE(int64_t i) { return static_cast<Node>(ends[i]); }), {}};
}

// Counts the rows with a NULL end in the graph, and returns the other rows.
Array<Offset> set_lone_rows_aside(const SharedCopy &copy, const Array<Offset> &rows,
                                  const NamedNodes &named, Graph &graph) {
  if (copy.lone_marks().size() == 0) return rows;
  const AttributeView marks = view_of(copy.lone_marks());
  const Selection whole =
      select(rows.size(), [=] DEVICE(int64_t i) { return marks.is_null(rows[i]); });
  if (whole.count == rows.size()) return rows;
  const Array<Node> targets = copy.out.targets;
  graph.lone_rows = histogram(named.nodes.size(), rows.size(), [=] DEVICE(int64_t i) {
    return whole.contains(i) ? no_node : named.number_of(targets[rows[i]]);
  });
  return collect<Offset>(whole, [=] DEVICE(int64_t i) { return rows[i]; });
}

Csr renumbered_edges(const Csr &all, const Array<Offset> &edges, const NamedNodes &named) {
  auto first_edge = [=] DEVICE(int64_t node) {
    if (node == named.nodes.size()) return edges.size();
    return lower_bound(edges, 0, edges.size(), all.offsets[named.nodes[node]]);
  };
  auto target = [=] DEVICE(int64_t i) { return named.number_of(all.targets[edges[i]]); };
  return {tabulate<Offset>(named.nodes.size() + 1, first_edge),
          tabulate<Node>(edges.size(), target)};
}

// In a copy with a dictionary, a node's position is its key's rank.
void take_keys(const SharedCopy &copy, const Array<Node> &nodes, Graph &graph) {
  if (!type_has_words(copy.key_type)) {
    graph.nodes = map_of_distinct(gather(copy.nodes.keys, nodes));
    return;
  }
  graph.nodes.keys =
      tabulate<Key>(nodes.size(), [] DEVICE(int64_t rank) { return code_of_rank(rank); });
  graph.dictionary = gather(copy.dictionary, nodes);
}

Column values_of(const SharedCopy &copy, const Array<Offset> &rows) {
  if (!column_has_values(&copy.values.info)) return copy.values;
  return pick_values(copy.values, copy.values, rows);
}

std::unique_ptr<Input> derive_graph(const SharedCopy &copy, const Array<Offset> &rows) {
  const NamedNodes named = nodes_per_sorted_edge * rows.size() < copy.nodes.size()
                               ? name_by_sorting(copy.out, rows)
                               : name_by_marking(copy.out, rows);
  auto graph = std::make_unique<Graph>();
  const Array<Offset> edges = set_lone_rows_aside(copy, rows, named, *graph);
  graph->out = renumbered_edges(copy.out, edges, named);
  take_keys(copy, named.nodes, *graph);

  Attributes attributes(copy.weights, copy.ids, copy.times,
                        {copy.extras.begin(), copy.extras.begin() + copy.property_count()});
  for (Attribute &each : attributes.columns) each = gather(each, edges);
  drop_needless_nulls(attributes);
  graph->set_attributes(attributes);
  graph->verify();
  if (copy.kind == SharedCopy::Kind::label)
    return std::make_unique<PropertyGraph>(*graph, copy.texts);
  if (copy.kind == SharedCopy::Kind::edge_columns)
    return std::make_unique<EdgeColumns>(*graph, values_of(copy, edges));
  return graph;
}

std::unique_ptr<Input> build_from_loops(const SharedCopy &copy, const Array<Offset> &rows) {
  const Nullable<Key> keys{gather(copy.nodes.keys, gather(copy.out.targets, rows)), {}};
  const Column values = values_of(copy, rows);
  if (copy.kind == SharedCopy::Kind::map) return build_map(keys, values);
  return build_features(keys, values);
}

}  // namespace

std::unique_ptr<Input> derive_input(const Filter &filter) {
  const SharedCopy &copy = filter.copy;
  const Array<Offset> rows = passing_edges(filter);
  if (copy.kind != SharedCopy::Kind::map && copy.kind != SharedCopy::Kind::features)
    return derive_graph(copy, rows);
  if (!type_has_words(copy.key_type)) return build_from_loops(copy, rows);

  const KeyCodes codes{copy.dictionary, {}};
  const CodesInMessages in_messages(codes, copy.key_type);
  std::unique_ptr<Input> input = build_from_loops(copy, rows);
  take_dictionary(*input, codes);
  return input;
}

}  // namespace gpugraph
