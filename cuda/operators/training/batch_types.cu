// Reading a mini-batch's types from its arguments. Each argument of a node or edge type is repeated
// for every type. The names and the fan-outs of all types come as one list each, since every list
// costs a copy to the device and back.
#include "operators/training/batch_types.h"

#include <sstream>

namespace gpugraph {

BatchTypes::BatchTypes(const Arguments &arguments)
    : clock{arguments.integer("clock_scale"), arguments.integer("clock_epoch")} {
  const std::vector<uint8_t> bytes = arguments.column("names").bytes.read_all();
  std::istringstream names(std::string(bytes.begin(), bytes.end()));
  auto next_name = [&] {
    std::string name;
    std::getline(names, name);
    return name;
  };

  for (size_t i = 0, count = arguments.count("key_type"); i < count; i++) {
    auto key_type = static_cast<ColumnType>(arguments.integer({"key_type", i}));
    auto times = [&](const char *relation, const char *scale) {
      const auto *input = arguments.object_if<Features>({relation, i});
      return stored_times(input, key_type, arguments.integer({scale, i}));
    };
    nodes.push_back(
        {next_name(), key_type, arguments.object_if<Features>({"features", i}),
         arguments.object_if<Input>({"keys", i}), times("node_times", "node_time_scale"),
         times("feature_times", "feature_time_scale"), arguments.flag({"inherits_time", i})});
  }

  size_t keyed = 0;  // edge types so far that have the arguments for EdgeKeys
  const std::vector<int64_t> fanouts = arguments.list("fanouts").values.read_all();
  for (size_t i = 0, count = arguments.count("edges"); i < count; i++) {
    hops = fanouts.size() / count;
    const int64_t *own = fanouts.data() + i * hops;
    const auto ids = static_cast<EdgeIds>(arguments.integer({"edge_ids", i}));
    EdgeKeys keys{arguments.object_if<Graph>({"edge_sources", i}), nullptr, TYPE_INT64};
    if (keys.to_sources != nullptr) {
      keys.to_targets = &arguments.object<Graph>({"edge_targets", keyed});
      keys.type = static_cast<ColumnType>(arguments.integer({"edge_key_type", keyed++}));
    }
    edges.push_back({next_name(), &arguments.object<Graph>({"edges", i}),
                     static_cast<size_t>(arguments.integer({"src_type", i})),
                     static_cast<size_t>(arguments.integer({"dst_type", i})),
                     arguments.flag({"reverse", i}), arguments.integer({"edge_time_scale", i}),
                     arguments.flag({"holds_labels", i}), arguments.flag({"foreign_key", i}), ids,
                     keys, std::vector<int64_t>(own, own + hops)});
  }

  for (size_t i = 0; i < nodes.size(); i++)
    if (nodes[i].inherits_time) nodes[i].times = inherited_times(*this, i);
}

}  // namespace gpugraph
