// A copy that serves every value of a condition. src/conditions.h says how the extension uses one.
//
// Whatever its kind, it is a graph with an edge for each row, whose extra attributes are what
// conditions test. So one build and one merge serve all kinds, and neither minds a repeated key.
//
// - A graph's rows are its edges. Those that pass a condition are already in the order of their own
//   graph, which therefore needs no sort. A row with a NULL end is a self-loop that is marked.
// - A label is a graph with properties.
// - EdgeColumns are a graph whose features lie beside it, with their hashes as its properties.
// - Any other kind's rows are self-loops, and their values lie beside the graph. An edge's id is a
//   secret hash of its value, by which a merge tells apart rows that are otherwise equal.
//
// It holds rows that a caller may not see, so operators never get it but through a Filter.
#pragma once

#include "conditions/kept_inputs.h"
#include "graph/properties.h"

namespace gpugraph {

struct SharedCopy : PropertyGraph {
  enum class Kind { graph, map, features, label, edge_columns };

  Kind kind;
  ColumnType key_type;
  Column values = Column::absent(0);  // by edge; absent for a graph, and for a map without numbers
  std::shared_ptr<KeptInputs> kept = std::make_shared<KeptInputs>();

  // The graph's extras are the properties, the attribute columns, and then the marks of lone rows.
  SharedCopy(const PropertyGraph &rows, Kind kind, ColumnType key_type)
      : PropertyGraph(rows), kind(kind), key_type(key_type) {}

  std::unique_ptr<Input> clone() const override { return std::make_unique<SharedCopy>(*this); }

  int64_t attribute_columns() const {
    return static_cast<int64_t>(extras.size()) - property_count() - 1;
  }
  WideAttribute attribute(int column, int words) const {
    column += property_count();
    const AttributeView high = view_of(extras[column]);
    return {high, words == 2 ? view_of(extras[column + 1]).words : nullptr};
  }
  // NULL for an edge, and 0 for a row with a NULL end. Empty if there is no such row.
  const Attribute &lone_marks() const { return extras.back(); }

  // Without the inputs that are kept, which may be freed even while the copy is in use.
  int64_t own_bytes() const { return bytes() - kept->bytes(); }

 protected:
  int64_t content_bytes() const override {
    return PropertyGraph::content_bytes() + footprint(values.bytes) + kept->bytes();
  }
};

}  // namespace gpugraph
