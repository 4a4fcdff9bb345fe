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

constexpr int64_t always = INT64_MIN;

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

bool refers_to_unknown_rows(const EdgeType &edge) {
  return edge.foreign_key == ForeignKey::null_is_unknown && !edge.graph->lone_rows.empty();
}

Ancestry ancestry_of(const BatchTypes &types, size_t type) {
  Ancestry found{{type}, {}, {}};
  for (size_t next = 0; next < found.heirs.size(); next++) {
    const size_t heir = found.heirs[next];
    for (const EdgeType &edge : types.edges) {
      const size_t parent = edge.stored_dst();
      auto is_same_link = [&](const EdgeType *other) {
        return other->graph == edge.graph && other->stored_src() == heir &&
               other->stored_dst() == parent && other->foreign_key == edge.foreign_key;
      };
      const Input *home = home_of(types.nodes[parent]);
      if (edge.foreign_key == ForeignKey::none || edge.stored_src() != heir || home == nullptr ||
          std::any_of(found.links.begin(), found.links.end(), is_same_link))
        continue;
      found.links.push_back(&edge);
      found.sources.insert(found.sources.end(), {types.nodes[heir].keys, edge.graph, home});
      // Forms are kept by their sources, and must not serve a call in which NULL is no row.
      if (refers_to_unknown_rows(edge)) found.sources.push_back(edge.graph);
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

// What is known so far of the times of a type's nodes.
struct Known {
  // Of the latest time that a node refers to. Complements reverse the order, so that lower_to keeps
  // the latest.
  Array<int64_t> complements;
  Array<uint32_t> lacks_time;  // it also refers to a row that has no time
};

Known known_from(const NodeTimes &times) {
  const Array<int64_t> values = times.values.values;
  const int64_t scale = times.scale;
  return {tabulate<int64_t>(values.size(),
                            [=] DEVICE(int64_t i) { return ~to_ticks(values[i], scale); }),
          filled<uint32_t>(values.size(), 0)};
}

// One foreign key, with the positions of both ends of each edge.
struct Link {
  Array<Node> children;
  Array<Node> parents;
  Known of_children;
  Known of_parents;
};

void push_times(const Link &link, const Array<uint32_t> &has_changed) {
  for_each(link.children.size(), [=] DEVICE(int64_t edge) {
    const Node child = link.children[edge], parent = link.parents[edge];
    const Known &to = link.of_children, &from = link.of_parents;
    if (child == no_node) return;
    const bool lacks_time = parent == no_node || atomic_load(from.lacks_time[parent]) != 0;
    if (lacks_time && atomic_load(to.lacks_time[child]) == 0) {
      atomic_store(to.lacks_time[child], 1U);
      atomic_store(has_changed[0], 1U);
    }
    const int64_t offered = parent == no_node ? ~always : atomic_load(from.complements[parent]);
    if (offered >= atomic_load(to.complements[child])) return;
    lower_to(to.complements[child], offered);
    atomic_store(has_changed[0], 1U);
  });
}

// The rows of a foreign key that have NULL for their parent.
Link link_to_unknown_rows(const NodeType &child, const Graph &graph, const Known &of_children) {
  const Array<int64_t> rows = graph.lone_rows;
  const Array<Node> nodes =
      positions_of<Node>(select(rows.size(), [=] DEVICE(int64_t node) { return rows[node] > 0; }));
  return {positions_in(child, graph, nodes), filled<Node>(nodes.size(), no_node), of_children, {}};
}

struct Inherited {
  Nullable<int64_t> ticks;
};

Inherited inherit(const BatchTypes &types, const Ancestry &ancestry) {
  std::map<size_t, Known> known;
  for (size_t heir : ancestry.heirs) {
    const int64_t count = types.nodes[heir].keys->nodes.size();
    known[heir] = {filled<int64_t>(count, ~always), filled<uint32_t>(count, 0)};
  }
  std::vector<Link> links;
  for (const EdgeType *edge : ancestry.links) {
    const size_t child = edge->stored_src(), parent = edge->stored_dst();
    if (known.count(parent) == 0) known[parent] = known_from(types.nodes[parent].times);
    const Graph &graph = *edge->graph;
    links.push_back({positions_in(types.nodes[child], graph, graph.out.sources()),
                     positions_in(types.nodes[parent], graph, graph.out.targets), known[child],
                     known[parent]});
    if (refers_to_unknown_rows(*edge))
      links.push_back(link_to_unknown_rows(types.nodes[child], graph, known[child]));
  }

  const Array<uint32_t> has_changed(1);
  do {
    check_cancelled();
    has_changed.set_bytes(0);
    // The links that are furthest from the type come last in the list.
    for (auto link = links.rbegin(); link != links.rend(); ++link) push_times(*link, has_changed);
  } while (has_changed.read(0) != 0);

  const Known own = known[ancestry.heirs[0]];
  const int64_t count = own.complements.size();
  return {{tabulate<int64_t>(count, [=] DEVICE(int64_t i) { return ~own.complements[i]; }),
           tabulate<uint8_t>(count, [=] DEVICE(int64_t i) { return own.lacks_time[i] != 0; })}};
}

}  // namespace

NodeTimes inherited_times(const BatchTypes &types, size_t type) {
  const Ancestry ancestry = ancestry_of(types, type);
  const auto form =
      derived_jointly<Inherited>(ancestry.sources, 0, [&] { return inherit(types, ancestry); });
  return {types.nodes[type].keys, types.nodes[type].key_type, form.ticks, 1, ancestry.sources};
}

}  // namespace gpugraph
