// Building and merging shared copies, and making filters of them. src/conditions.h describes these
// operators, and conditions/shared_copy.h how the rows of each kind become edges.
#include "conditions/attribute_index.h"
#include "dispatch/deferring.h"
#include "operators/inputs/edge_values.h"
#include "operators/inputs/merge.h"

namespace gpugraph {
namespace {

GPUGRAPH_CHOICE(KindName, graph, map, vector, features, times, label, edge_columns)

using Kind = SharedCopy::Kind;

Kind kind_of(const Arguments &arguments) {
  const auto name = arguments.choice<KindName>("kind");
  if (name == KindName::graph) return Kind::graph;
  if (name == KindName::label) return Kind::label;
  if (name == KindName::edge_columns) return Kind::edge_columns;
  return name == KindName::map ? Kind::map : Kind::features;
}

// The rows of a shared query. One that is to be skipped has NULL at both ends.
struct RowsAsEdges {
  Nullable<Key> src;
  Nullable<Key> dst;
  Attributes attributes;
  Attribute lone_marks;
  Column values;
};

RowsAsEdges edges_of_graph(const std::vector<Column> &own, const Attributes &attributes) {
  const Nullable<Key> src = own.at(0).as<Key>(), dst = own.at(1).as<Key>();
  if (src.nulls.empty() && dst.nulls.empty()) return {src, dst, attributes, {}, Column::absent(0)};

  const int64_t count = src.size();
  const Array<Key> sources(count), targets(count);
  const Array<uint8_t> is_skipped(count), is_edge(count);
  for_each(count, [=] DEVICE(int64_t row) {
    sources[row] = src.is_null(row) ? dst[row] : src[row];
    targets[row] = dst.is_null(row) ? src[row] : dst[row];
    is_skipped[row] = src.is_null(row) && dst.is_null(row);
    is_edge[row] = !src.is_null(row) && !dst.is_null(row);
  });
  const Attribute lone_marks{zeros<int64_t>(count), is_edge};
  return {{sources, is_skipped}, {targets, is_skipped}, attributes, lone_marks, Column::absent(0)};
}

// The hashes of the features count as properties, so that a derived graph keeps them.
RowsAsEdges edges_with_columns(const std::vector<Column> &own, PropertyGraph &base) {
  RowsAsEdges rows = edges_of_graph(own, attributes_with_hashes(own));
  rows.values = own[edge_features_column];
  base.texts.resize(rows.attributes.columns.size() - Attributes::first_extra);
  return rows;
}

// A row with a NULL is skipped, as in a build.
RowsAsEdges loops_of(const Nullable<Key> &keys, const Column &values) {
  if (!column_has_values(&values.info)) return {keys, keys, {{}, {}, {}}, {}, values};
  Nullable<Key> ends = keys;
  const Array<uint8_t> value_nulls = values.nulls;
  if (!value_nulls.empty())
    ends.nulls = tabulate<uint8_t>(keys.size(), [=] DEVICE(int64_t row) {
      return keys.is_null(row) || value_nulls[row] != 0;
    });
  const Attribute hashes = secret_hashes(values);
  return {ends, ends, {{}, hashes, {}}, {}, values};
}

// `base` is as for attributes_of_properties.
RowsAsEdges rows_as_edges(const Arguments &arguments, PropertyGraph &base) {
  const std::vector<Column> &columns = arguments.object<Table>("rows").columns;
  const int64_t attributes = arguments.integer("attributes");
  if (attributes < 0 || attributes > static_cast<int64_t>(columns.size()) - 2)
    throw Error(sqlstate::internal, "the rows lack %" PRId64 " attributes", attributes);
  const auto first_attribute = columns.end() - attributes;

  const std::vector<Column> own(columns.begin(), first_attribute);
  const Kind kind = kind_of(arguments);
  RowsAsEdges rows = kind == Kind::graph          ? edges_of_graph(own, attributes_of_rows(own))
                     : kind == Kind::edge_columns ? edges_with_columns(own, base)
                     : kind == Kind::label
                         ? edges_of_graph(own, attributes_of_properties(own, base))
                         : loops_of(columns[0].as<Key>(), columns[1]);
  for (auto column = first_attribute; column != columns.end(); ++column)
    rows.attributes.columns.push_back(column->as<int64_t>());
  rows.attributes.columns.push_back(rows.lone_marks);
  return rows;
}

// The only rows with a NULL end were the skipped ones, so the counts of such rows are all zero.
std::unique_ptr<SharedCopy> shared_copy_of(PropertyGraph graph, const Arguments &arguments) {
  graph.lone_rows = {};
  trim_texts(graph);
  return std::make_unique<SharedCopy>(graph, kind_of(arguments), arguments.key_type());
}

}  // namespace

OPERATOR(build_shared)(const Arguments &arguments) {
  PropertyGraph empty({}, {});
  RowsAsEdges rows = rows_as_edges(arguments, empty);
  const auto graph = build_graph_with(rows.values, rows.src, rows.dst, rows.attributes);
  auto copy = shared_copy_of({*graph, empty.texts}, arguments);
  copy->values = rows.values;
  return copy;
}

OPERATOR(merge_shared)(const Arguments &arguments) {
  SharedCopy base = arguments.object<SharedCopy>("base");
  const RowsAsEdges rows = rows_as_edges(arguments, base);
  if (kind_of(arguments) != base.kind ||
      column_has_values(&rows.values.info) != column_has_values(&base.values.info))
    throw Error(sqlstate::invalid_argument, "the changes have other columns than the copy");

  const MergedGraph merged =
      merge_graph(base, rows.src, rows.dst, rows.attributes, removed_rows(arguments));
  if (!merged.edits) return base.clone();
  auto copy = shared_copy_of({*merged.graph, base.texts}, arguments);
  copy->values = merge_edge_values(base.values, rows.values, *merged.edits);
  merge_indexes(base, *copy, *merged.edits);
  return copy;
}

OPERATOR(filter)(const Arguments &arguments) {
  return filter_of(arguments.object<Object>("base"), arguments.condition());
}

}  // namespace gpugraph
