// A graph whose edges carry the properties that a pattern compares or returns.
//
// Its rows are two keys and then the properties, each of which becomes one of the graph's extras.
// A column of numbers is kept as its bits. A column of text is kept as each string's rank in a
// sorted dictionary, so parallel edges are ordered, and merges find them, as with any attribute.
//
// The rows of a node's label are self-loops.
#pragma once

#include "graph/graph.h"

namespace gpugraph {

struct PropertyGraph : Graph {
  // A dictionary for each property, which is empty unless the property is text. It may have strings
  // that no edge has any more.
  std::vector<Words> texts;

  PropertyGraph(const Graph &graph, std::vector<Words> texts)
      : Graph(graph), texts(std::move(texts)) {}

  std::unique_ptr<Input> clone() const override { return std::make_unique<PropertyGraph>(*this); }

  int property_count() const { return static_cast<int>(texts.size()); }

 protected:
  int64_t content_bytes() const override;
};

// The attributes of rows whose properties are the columns from the third on. The strings that
// `graph` lacks are added to its dictionaries, and its own edges get their new ranks. For a build,
// pass a graph without edges or properties.
Attributes attributes_of_properties(const std::vector<Column> &columns, PropertyGraph &graph);

// Drops the strings that no edge has from a dictionary that consists mostly of those.
void trim_texts(PropertyGraph &graph);

}  // namespace gpugraph
