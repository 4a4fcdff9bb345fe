// Keeping values in step with a graph's edges, and building and merging EdgeColumns.
#include "operators/inputs/edge_values.h"

#include "graph/edge_columns.h"
#include "graph/word_rows.h"
#include "operators/inputs/merge.h"
#include "primitives/dense.h"

namespace gpugraph {
namespace {

Attribute hashes_of(const Column &values, uint64_t seed) {
  const WordRows rows = word_rows(values);
  Array<int64_t> hashes(values.rows());
  for_each_costly(hashes.size(), greater<int64_t>(rows.width, 1), [=] DEVICE(int64_t row) {
    uint64_t hash = seed;
    for (int64_t k = 0; k < rows.width; k++) hash = mix(hash + rows[row][k]);
    hashes[row] = static_cast<int64_t>(hash);
  });
  return {hashes, {}};
}

}  // namespace

// The hash with a fixed seed comes first, so that every engine puts parallel edges in one order.
Attributes attributes_with_hashes(const std::vector<Column> &rows) {
  Attributes attributes = attributes_of_rows(rows);
  const Column &features = rows.at(edge_features_column);
  if (column_has_values(&features.info)) {
    attributes.columns.push_back(hashes_of(features, 1));
    attributes.columns.push_back(secret_hashes(features));
  }
  return attributes;
}

Attribute secret_hashes(const Column &values) {
  static const uint64_t secret = random_seed();
  return hashes_of(values, secret);
}

std::unique_ptr<Graph> build_graph_with(Column &values, const Nullable<Key> &src,
                                        const Nullable<Key> &dst, Attributes attributes) {
  if (!column_has_values(&values.info)) {
    values = Column::absent(0);
    return build_graph(src, dst, attributes);
  }
  // Each row's number travels as a last attribute, and so tells which value an edge has.
  attributes.columns.push_back({sequence<int64_t>(src.size()), {}});
  auto graph = build_graph(src, dst, attributes);
  values = pick_values(values, values, graph->extras.back().values);
  graph->extras.pop_back();
  return graph;
}

Column merge_edge_values(const Column &old, const Column &changed, const GraphEdits &edits) {
  if (!edits.edges.changes || !column_has_values(&changed.info)) return old;
  if (old.rows() > 0) require_same_shape(old.info, changed.info);
  const Order rows = edits.rows;
  const Array<int64_t> origins = spliced<int64_t>(
      edits.edges, [] DEVICE(Offset edge) { return edge; },
      [=] DEVICE(int64_t edit) { return ~int64_t{rows[edit]}; });
  return pick_values(old, changed, origins);
}

OPERATOR(build_edge_columns)(const Arguments &arguments) {
  const auto &rows = arguments.object<Table>("rows");
  Column features = rows[edge_features_column];
  const auto graph = build_graph_with(features, rows[0].as<Key>(), rows[1].as<Key>(),
                                      attributes_with_hashes(rows.columns));
  return std::make_unique<EdgeColumns>(*graph, features);
}

OPERATOR(merge_edge_columns)(const Arguments &arguments) {
  const auto &base = arguments.object<EdgeColumns>("base");
  const auto &rows = arguments.object<Table>("rows");
  const MergedGraph merged =
      merge_graph(base, rows[0].as<Key>(), rows[1].as<Key>(), attributes_with_hashes(rows.columns),
                  removed_rows(arguments));
  if (!merged.edits) return base.clone();
  const Column features =
      merge_edge_values(base.features, rows[edge_features_column], *merged.edits);
  return std::make_unique<EdgeColumns>(*merged.graph, features);
}

}  // namespace gpugraph
