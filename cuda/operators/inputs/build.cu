// From a relation's uploaded rows to the object that other operators take. An object shares no
// memory with its upload, which has spare room and is about to be freed.
#include "dispatch/operator.h"
#include "graph/graph.h"
#include "keys/map_build.h"

namespace gpugraph {

OPERATOR(build_graph)(const Arguments &arguments) {
  const auto &rows = arguments.object<Table>("rows");
  return build_graph(rows[0].as<Key>(), rows[1].as<Key>(), attributes_of_rows(rows.columns));
}

OPERATOR(build_map)(const Arguments &arguments) {
  const auto &rows = arguments.object<Table>("rows");
  return build_map(rows[0].as<Key>(), rows[1]);
}

}  // namespace gpugraph
