// `subgraph` and `bipartite_subgraph` of a few nodes with few edges.
#include "small/call.h"
#include "small/node_table.h"

namespace gpugraph {
namespace {

// The general operator searches a hub's list for the targets, where this one reads all of it.
constexpr int64_t least_entries_of_a_hub = 4096, usual_entries_per_key = 64;

enum EdgeColumn : int { src_column, dst_column, weight_column, id_column, src_idx, dst_idx };

struct NumberedKeys : FoundKeys {
  int32_t *numbers;  // by item

  DEVICE NumberedKeys(Team &team, const Overlay &graph, const SmallList &list)
      : FoundKeys(team, graph, list), numbers(team.take<int32_t>(list.size + 1)) {
    team.offsets_from_sizes(numbers, list.size, [&](int item) { return is_first[item]; });
  }
};

struct Induce {
  SmallGraph graph;
  EdgeLists out;
  SmallList sources;
  SmallList targets;
  int64_t most_entries;

  struct Edge {
    int32_t source;  // this and the next are items of the lists
    int32_t target;
    EdgeRef edge;
  };

  DEVICE void operator()(Team &team, ResultWriter &result) const {
    const NumberedKeys from(team, graph.nodes, sources);
    const bool is_one_list =
        targets.words.offset == sources.words.offset && targets.size == sources.size;
    const NumberedKeys to = is_one_list ? from : NumberedKeys(team, graph.nodes, targets);
    const Entries entries(team, graph, out, sources.size, [&](int i) { return from.nodes[i]; });
    if (entries.most() > most_entries) team.give_up();

    NodeTable items(true);
    items.reserve(team, targets.size);
    team.for_each(targets.size, [&](int i) {
      if (to.nodes[i] != no_node) items.value(items.insert(to.nodes[i]).slot) = i;
    });

    // Usually few of the entries end in the list, so they are counted before they get any memory.
    entries.for_each(team, [&](int, const Entry &entry) {
      if (items.find(entry.neighbour) >= 0) team.count();
    });
    auto *edges = team.take<Edge>(team.end_count());
    entries.for_each(team, [&](int source, const Entry &entry) {
      const int slot = items.find(entry.neighbour);
      if (slot >= 0)
        edges[team.count()] = {source, static_cast<int32_t>(items.value(slot)), entry.edge};
    });
    const int count = team.end_count();
    team.sort(edges, count, [&](const Edge &a, const Edge &b) {
      if (a.source != b.source) return a.source < b.source;
      return a.target != b.target ? a.target < b.target : graph.compare_edges(a.edge, b.edge) < 0;
    });

    result.add_rows(team, count, [&](int i, const ResultRow &row) {
      row.set_key(src_column, team, sources, edges[i].source);
      row.set_key(dst_column, team, targets, edges[i].target);
      graph.write(row, weight_column, edges[i].edge, Attributes::weight);
      graph.write(row, id_column, edges[i].edge, Attributes::id);
      row.set(src_idx, from.numbers[edges[i].source]);
      row.set(dst_idx, to.numbers[edges[i].target]);
    });
  }
};

Result edges_between(SmallCall &call, const SmallList &sources, const SmallList &targets) {
  const SmallInput &input = call.input("graph");
  const bool has_weights = input.graph().weights.size() > 0;
  // With changes or a condition, the general operator would first have to make a whole graph.
  const int64_t most_entries =
      input.changes != nullptr || input.filter != nullptr
          ? INT64_MAX
          : least_entries_of_a_hub + usual_entries_per_key * (sources.size + targets.size);
  return call.run({call.keys(),
                   call.keys(),
                   {TYPE_FLOAT64, has_weights ? STORAGE_NULLABLE : STORAGE_CONSTANT},
                   call.ids(),
                   {TYPE_INT32},
                   {TYPE_INT32}},
                  Induce{call.graph(), call.lists(Direction::out), sources, targets, most_entries});
}

}  // namespace

SMALL_OPERATOR(subgraph)(SmallCall &call) {
  const SmallList nodes = call.list("nodes");
  return edges_between(call, nodes, nodes);
}

SMALL_OPERATOR(bipartite_subgraph)(SmallCall &call) {
  const SmallList sources = call.list("src_nodes");
  return edges_between(call, sources, call.list("dst_nodes"));
}

}  // namespace gpugraph
