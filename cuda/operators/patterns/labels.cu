// Building and merging the input that stands for a label. graph/properties.h describes it.
#include "graph/properties.h"
#include "operators/inputs/graph_merge.h"
#include "operators/inputs/merge.h"

namespace gpugraph {

OPERATOR(build_label)(const Arguments &arguments) {
  const auto &rows = arguments.object<Table>("rows");
  const Nullable<Key> src = rows[0].as<Key>(), dst = rows[1].as<Key>();
  PropertyGraph empty({}, {});
  const Attributes attributes = attributes_of_properties(rows.columns, empty);
  return std::make_unique<PropertyGraph>(*build_graph(src, dst, attributes), empty.texts);
}

OPERATOR(merge_label)(const Arguments &arguments) {
  const auto &rows = arguments.object<Table>("rows");
  const Nullable<Key> src = rows[0].as<Key>(), dst = rows[1].as<Key>();
  PropertyGraph base = arguments.object<PropertyGraph>("base");
  const Attributes attributes = attributes_of_properties(rows.columns, base);
  auto merged = std::make_unique<PropertyGraph>(
      *merge_graph(base, src, dst, attributes, removed_rows(arguments)).graph, base.texts);
  trim_texts(*merged);
  return merged;
}

}  // namespace gpugraph
