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
    nodes.push_back({next_name(),
                     key_type,
                     arguments.object_if<Features>({"features", i}),
                     arguments.object_if<Input>({"keys", i}),
                     {arguments.object_if<Features>({"node_times", i}), key_type,
                      arguments.integer({"node_time_scale", i})}});
  }

  const std::vector<int64_t> fanouts = arguments.list("fanouts").values.read_all();
  for (size_t i = 0, count = arguments.count("edges"); i < count; i++) {
    hops = fanouts.size() / count;
    const int64_t *own = fanouts.data() + i * hops;
    edges.push_back({next_name(), &arguments.object<Graph>({"edges", i}),
                     static_cast<size_t>(arguments.integer({"src_type", i})),
                     static_cast<size_t>(arguments.integer({"dst_type", i})),
                     arguments.flag({"reverse", i}), arguments.integer({"edge_time_scale", i}),
                     arguments.flag({"holds_labels", i}), std::vector<int64_t>(own, own + hops)});
  }
}

}  // namespace gpugraph
