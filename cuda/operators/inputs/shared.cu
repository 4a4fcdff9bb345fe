// Building and merging shared copies, and making filters of them. src/conditions.h describes these
// operators, and conditions/shared_copy.h how the rows of each kind become edges.
#include "conditions/attribute_index.h"
#include "dispatch/deferring.h"
#include "graph/word_rows.h"
#include "operators/inputs/graph_merge.h"
#include "operators/inputs/merge.h"
#include "primitives/dense.h"

namespace gpugraph {
namespace {

GPUGRAPH_CHOICE(KindName, graph, map, vector, features, times, label)

using Kind = SharedCopy::Kind;

Kind kind_of(const Arguments &arguments) {
  const auto name = arguments.choice<KindName>("kind");
  if (name == KindName::graph) return Kind::graph;
  if (name == KindName::label) return Kind::label;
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
  return {{sources, is_skipped},
          {targets, is_skipped},
          attributes,
          {zeros<int64_t>(count), is_edge},
          Column::absent(0)};
}

// If two values with the same hash met under one key and equal attributes, a merge might remove the
// wrong one. With a secret seed, the chance of that is 2^-64 for each such pair.
Array<int64_t> hashes_of(const Column &values) {
  static const uint64_t secret = random_seed();
  const uint64_t seed = secret;
  const WordRows rows = word_rows(values);
  Array<int64_t> hashes(values.rows());
  for_each_costly(hashes.size(), greater<int64_t>(rows.width, 1), [=] DEVICE(int64_t row) {
    uint64_t hash = seed;
    for (int64_t k = 0; k < rows.width; k++) hash = mix(hash + rows[row][k]);
    hashes[row] = static_cast<int64_t>(hash);
  });
  return hashes;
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
  return {ends, ends, {{}, {hashes_of(values), {}}, {}}, {}, values};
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
  RowsAsEdges rows = kind == Kind::graph ? edges_of_graph(own, attributes_of_rows(own))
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

Column merge_values(const SharedCopy &base, const Column &changed, const GraphEdits &edits) {
  if (!edits.edges.changes || !column_has_values(&changed.info)) return base.values;
  if (base.out.edge_count() > 0) require_same_shape(base.values.info, changed.info);
  const Order rows = edits.rows;
  const Array<int64_t> origins = spliced<int64_t>(
      edits.edges, [] DEVICE(Offset edge) { return edge; },
      [=] DEVICE(int64_t edit) { return ~int64_t{rows[edit]}; });
  return pick_values(base.values, changed, origins);
}

}  // namespace

OPERATOR(build_shared)(const Arguments &arguments) {
  PropertyGraph empty({}, {});
  RowsAsEdges rows = rows_as_edges(arguments, empty);
  // Each row's number travels as a last attribute, and so tells which value an edge has.
  const bool has_values = column_has_values(&rows.values.info);
  if (has_values) rows.attributes.columns.push_back({sequence<int64_t>(rows.src.size()), {}});
  auto copy =
      shared_copy_of({*build_graph(rows.src, rows.dst, rows.attributes), empty.texts}, arguments);
  if (has_values) {
    copy->values = pick_values(rows.values, rows.values, copy->extras.back().values);
    copy->extras.pop_back();
  }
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
  copy->values = merge_values(base, rows.values, *merged.edits);
  merge_indexes(base, *copy, *merged.edits);
  return copy;
}

OPERATOR(filter)(const Arguments &arguments) {
  return filter_of(arguments.object<Object>("base"), arguments.condition());
}

}  // namespace gpugraph
