// What searches have reached, as the rows of a result.
#pragma once

#include "search/search_terms.h"

namespace gpugraph {

// By search, distance and node. A start that the graph lacks has a row too, as an isolated node.
struct ReachedRows {
  Array<Place> places;  // ~i for start i if the graph lacks it
  Reached reached;
  Array<Key> graph_keys;
  Array<Key> start_keys;

  int64_t size() const { return places.size(); }
  DEVICE bool is_in_graph(int64_t row) const { return places[row] >= 0; }
  DEVICE Node node(int64_t row) const {
    return is_in_graph(row) ? reached.places.at(places[row]).node : no_node;
  }
  DEVICE Key key(int64_t row) const {
    return is_in_graph(row) ? graph_keys[node(row)] : start_keys[~places[row]];
  }
  DEVICE double distance(int64_t row) const {
    return is_in_graph(row) ? reached.distance(places[row]) : 0;
  }
};

// `start_keys` are those of origins.starts, and ascend unless the searches are apart.
ReachedRows rows_of(const Graph &graph, const Array<Key> &start_keys, const Origins &origins,
                    const Reached &reached);

// The rows of several results with the same columns, one after the other.
std::vector<Column> concatenate_rows(const std::vector<std::vector<Column>> &parts);

}  // namespace gpugraph
