// `subgraph` and `bipartite_subgraph` of a few nodes with few edges.
#include "small/call.h"
#include "small/node_table.h"

namespace gpugraph {
namespace {

// Past these, the general operator is quicker. It works on all the keys side by side, and searches
// a hub's list for the targets, where this one reads all of it.
constexpr int32_t most_sources = 400;
constexpr int64_t most_entries_unless_needed = 1 << 14;

constexpr int usual_edges = 512;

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

    // Usually few of the entries end in the list. If more do, a second pass has room for them all.
    Edge *edges = nullptr;
    int count = lesser(entries.most(), usual_edges);
    for (int room = -1; count > room;) {
      room = count;
      edges = team.take<Edge>(room);
      entries.for_each(team, [&](int source, const Entry &entry) {
        const int slot = items.find(entry.neighbour);
        const int place = slot >= 0 ? team.count() : room;
        if (place < room)
          edges[place] = {source, static_cast<int32_t>(items.value(slot)), entry.edge};
      });
      count = team.end_count();
    }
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
  const bool is_needed = input.changes != nullptr || input.filter != nullptr;
  if (!is_needed && sources.size > most_sources) throw NotSmall{};
  const int64_t most_entries = is_needed ? INT64_MAX : most_entries_unless_needed;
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
