// The times that rows inherit through their foreign keys, as an order line does from its order.
//
// They are derived from the resident copies and kept with them, so writes to any of the tables
// merge, which they would not through a view that joins. Foreign keys may form cycles, so times are
// pushed along them until none changes.
#include <algorithm>
#include <map>

#include "operators/training/batch_types.h"

namespace gpugraph {
namespace {

constexpr int64_t always = INT64_MIN, never = INT64_MAX;

// What one node type's times depend on.
struct Ancestry {
  std::vector<size_t> heirs;  // the type itself, and the other inheriting types it reaches
  std::vector<const EdgeType *> links;  // their foreign keys to types with times, each once
  std::vector<const Input *> sources;
};

// The input in which a type's times have their positions.
const Input *home_of(const NodeType &type) {
  return type.inherits_time ? type.keys : type.times.input;
}

Ancestry ancestry_of(const BatchTypes &types, size_t type) {
  Ancestry found{{type}, {}, {}};
  for (size_t next = 0; next < found.heirs.size(); next++) {
    const size_t heir = found.heirs[next];
    for (const EdgeType &edge : types.edges) {
      const size_t parent = edge.stored_dst();
      auto is_same_link = [&](const EdgeType *other) {
        return other->graph == edge.graph && other->stored_src() == heir &&
               other->stored_dst() == parent;
      };
      const Input *home = home_of(types.nodes[parent]);
      if (!edge.is_foreign_key || edge.stored_src() != heir || home == nullptr ||
          std::any_of(found.links.begin(), found.links.end(), is_same_link))
        continue;
      found.links.push_back(&edge);
      found.sources.insert(found.sources.end(), {types.nodes[heir].keys, edge.graph, home});
      if (types.nodes[parent].inherits_time &&
          std::find(found.heirs.begin(), found.heirs.end(), parent) == found.heirs.end())
        found.heirs.push_back(parent);
    }
  }
  return found;
}

// For the graph's nodes at these positions, their positions in a type's home.
Array<Node> positions_in(const NodeType &type, const Graph &graph, const Array<Node> &nodes) {
  const KeyIndex own = key_index(graph, type.key_type);
  const KeyIndex home = key_index(*home_of(type), type.key_type);
  return tabulate<Node>(nodes.size(),
                        [=] DEVICE(int64_t i) { return home.find(own.key(nodes[i])); });
}

// Times are held as their complements, which reverses their order, so that lower_to keeps the
// latest.
using Complements = Array<int64_t>;

Complements complements_of(const NodeTimes &times) {
  const Array<int64_t> values = times.values.values;
  const int64_t scale = times.scale;
  return tabulate<int64_t>(values.size(),
                           [=] DEVICE(int64_t i) { return ~to_ticks(values[i], scale); });
}

// One foreign key, with the positions of both ends of each edge.
struct Link {
  Array<Node> children;
  Array<Node> parents;
  Complements of_children;
  Complements of_parents;
};

void push_times(const Link &link, const Array<uint32_t> &has_changed) {
  for_each(link.children.size(), [=] DEVICE(int64_t edge) {
    const Node child = link.children[edge], parent = link.parents[edge];
    if (child == no_node) return;
    const int64_t offered = parent == no_node ? ~never : atomic_load(link.of_parents[parent]);
    if (offered >= atomic_load(link.of_children[child])) return;
    lower_to(link.of_children[child], offered);
    atomic_store(has_changed[0], 1U);
  });
}

struct Inherited {
  Nullable<int64_t> ticks;
};

Inherited inherit(const BatchTypes &types, const Ancestry &ancestry) {
  std::map<size_t, Complements> latest;
  for (size_t heir : ancestry.heirs)
    latest[heir] = filled<int64_t>(types.nodes[heir].keys->nodes.size(), ~always);
  std::vector<Link> links;
  for (const EdgeType *edge : ancestry.links) {
    const size_t child = edge->stored_src(), parent = edge->stored_dst();
    if (latest.count(parent) == 0) latest[parent] = complements_of(types.nodes[parent].times);
    const Graph &graph = *edge->graph;
    links.push_back({positions_in(types.nodes[child], graph, graph.out.sources()),
                     positions_in(types.nodes[parent], graph, graph.out.targets), latest[child],
                     latest[parent]});
  }

  const Array<uint32_t> has_changed(1);
  do {
    check_cancelled();
    has_changed.set_bytes(0);
    // The links that are furthest from the type come last in the list.
    for (auto link = links.rbegin(); link != links.rend(); ++link) push_times(*link, has_changed);
  } while (has_changed.read(0) != 0);

  const Complements own = latest[ancestry.heirs[0]];
  return {{tabulate<int64_t>(own.size(), [=] DEVICE(int64_t i) { return ~own[i]; }),
           tabulate<uint8_t>(own.size(), [=] DEVICE(int64_t i) { return ~own[i] == never; })}};
}

}  // namespace

NodeTimes inherited_times(const BatchTypes &types, size_t type) {
  const Ancestry ancestry = ancestry_of(types, type);
  const auto form =
      derived_jointly<Inherited>(ancestry.sources, 0, [&] { return inherit(types, ancestry); });
  return {types.nodes[type].keys, types.nodes[type].key_type, form.ticks, 1, ancestry.sources};
}

}  // namespace gpugraph
