// Reading a mini-batch's types from its arguments. Each argument of a node or edge type is repeated
// for every type. The names, the fan-outs and the columns of all types come as one list each.
//
// The list `columns` has, for each node type: whether it wants the mask of NULLs, the number of its
// categories and their positions, and the same for its ages. Then it has, for each edge type:
// whether it is weighted, and the width of its features. After the types' names, the list `names`
// has each weighted type's column and a zero byte.
#include "operators/training/batch_types.h"

#include <sstream>

namespace gpugraph {
namespace {

// A list that came in the request's own buffer is read there, without a wait for the device.
template <class T>
std::vector<T> list_on_host(const Arguments &arguments, const char *name) {
  const Argument &argument = arguments.argument(name);
  const Array<T> on_device = arguments.column(name).bytes.as<T>();
  if (argument.kind != ARGUMENT_COLUMN) return on_device.read_all();
  const auto *first = reinterpret_cast<const T *>(arguments.buffer() + argument.placement.values);
  return {first, first + on_device.size()};
}

class ColumnsList {
 public:
  explicit ColumnsList(const Arguments &arguments)
      : on_host_(list_on_host<int64_t>(arguments, "columns")),
        on_device_(arguments.list("columns").values) {}

  int64_t take_number() { return on_host_.at(next_++); }

  ElementRoles take_roles() {
    ElementRoles roles;
    roles.wants_missing = take_number() != 0;
    for (Array<int64_t> *positions : {&roles.categories, &roles.ages}) {
      const int64_t count = take_number();
      for (int64_t i = 0; i < count; i++) roles.last = greater(roles.last, take_number());
      *positions = on_device_.slice(next_ - count, count);
    }
    return roles;
  }

 private:
  std::vector<int64_t> on_host_;
  Array<int64_t> on_device_;
  int64_t next_ = 0;
};

}  // namespace

BatchTypes::BatchTypes(const Arguments &arguments)
    : clock{arguments.integer("clock_scale"), arguments.integer("clock_epoch")} {
  ColumnsList columns(arguments);
  const std::vector<char> bytes = list_on_host<char>(arguments, "names");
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
    nodes.push_back({next_name(), key_type, arguments.object_if<Features>({"features", i}),
                     arguments.object_if<Input>({"keys", i}),
                     times("node_times", "node_time_scale"),
                     times("feature_times", "feature_time_scale"),
                     arguments.flag({"inherits_time", i}), columns.take_roles()});
  }

  size_t keyed = 0;  // edge types so far that have the arguments for EdgeKeys
  const std::vector<int64_t> fanouts = list_on_host<int64_t>(arguments, "fanouts");
  for (size_t i = 0, count = arguments.count("edges"); i < count; i++) {
    hops = fanouts.size() / count;
    const int64_t *own = fanouts.data() + i * hops;
    const auto ids = static_cast<EdgeIds>(arguments.integer({"edge_ids", i}));
    EdgeKeys keys{arguments.object_if<Graph>({"edge_sources", i}), nullptr, TYPE_INT64};
    if (keys.to_sources != nullptr) {
      keys.to_targets = &arguments.object<Graph>({"edge_targets", keyed});
      keys.type = static_cast<ColumnType>(arguments.integer({"edge_key_type", keyed++}));
    }
    edges.push_back(
        {next_name(), &arguments.object<Graph>({"edges", i}), arguments.integer({"relation", i}),
         static_cast<size_t>(arguments.integer({"src_type", i})),
         static_cast<size_t>(arguments.integer({"dst_type", i})), arguments.flag({"reverse", i}),
         arguments.integer({"edge_time_scale", i}), arguments.flag({"holds_labels", i}),
         static_cast<ForeignKey>(arguments.integer({"foreign_key", i})), ids, keys,
         std::vector<int64_t>(own, own + hops), columns.take_number() != 0, columns.take_number()});
  }
  if (arguments.integer("input_type") < 0) {
    outside_link.name = next_name();
    outside_link.src = static_cast<size_t>(arguments.integer("link_src"));
    outside_link.dst = static_cast<size_t>(arguments.integer("link_dst"));
  }
  for (EdgeType &edge : edges)
    if (edge.is_weighted) std::getline(names, edge.weight_column, '\0');

  for (size_t i = 0; i < nodes.size(); i++)
    if (nodes[i].inherits_time) nodes[i].times = inherited_times(*this, i);
}

}  // namespace gpugraph
