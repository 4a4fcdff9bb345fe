// Neighbourhood sampling: at each hop the frontier draws edges, and their new ends are the next
// frontier. The nodes are numbered as they were reached, and the edges sorted by those numbers.
#include "dispatch/operator.h"
#include "operators/training/draws.h"
#include "search/reach.h"

namespace gpugraph {
namespace {

// Two numbers leave two bits of a sort key for the hop, so most samples take a single sort.
constexpr size_t hops_per_sort = 4;

struct Hop {
  int64_t first_number;  // of the nodes that drew
  Draws draws;
};

struct Walk {
  Direction direction;
  Reach reach;
  std::vector<Hop> hops;  // ends where the frontier is empty
  std::vector<int64_t> nodes_per_hop;
  std::vector<int64_t> edges_per_hop;
};

void take_hop(const DrawRules &rules, int64_t fanout, Walk &walk) {
  Draws draws = draw_edges(rules, walk.reach.frontier(), fanout);
  walk.hops.push_back({walk.reach.first, draws});
  const Array<Node> targets = rules.adjacency.csr.targets;
  const Array<Offset> entries = draws.entries;
  advance(walk.reach, entries.size(), [=] DEVICE(int64_t i) { return targets[entries[i]]; });
  walk.nodes_per_hop.push_back(walk.reach.count - walk.reach.first);
  walk.edges_per_hop.push_back(entries.size());
}

Walk walk_outwards(const Graph &graph, const Arguments &arguments) {
  std::vector<int64_t> fanouts = arguments.list("fanouts").values.read_all();
  Direction direction = arguments.choice<Direction>("direction");
  DrawRules rules{adjacency(graph, direction),
                  arguments.flag("weighted") ? sampling_weights(graph, direction) : nullptr,
                  arguments.flag("replace"), arguments.seed()};

  Reach reach = start_at(graph.nodes, number_by_first_occurrence(arguments.list("nodes")).keys);
  Walk walk{direction, std::move(reach), {}, {}, {}};
  walk.nodes_per_hop.push_back(walk.reach.count);
  for (size_t hop = 0; hop < fanouts.size() && walk.nodes_per_hop.back() > 0; hop++)
    take_hop(rules, fanouts[hop], walk);
  walk.nodes_per_hop.resize(fanouts.size() + 1);
  walk.edges_per_hop.resize(fanouts.size());
  return walk;
}

// The result's edges, in order.
struct Edges {
  Array<Node> src_numbers;
  Array<Node> dst_numbers;
  Array<Offset> edges;  // empty if the graph has neither weights nor ids

  Edges slice(int64_t first, int64_t count) const {
    return {src_numbers.slice(first, count), dst_numbers.slice(first, count),
            edges.empty() ? edges : edges.slice(first, count)};
  }
};

// Turns a hop's draws into sort keys: the hop, then the numbers of the source and the target.
struct EdgePacking {
  Direction direction;
  Adjacency adjacency;
  Array<Offset> out_offsets;
  Array<Node> order;
  Array<Node> numbers;  // by position; not initialized for nodes that were not reached
  PairPacking pairs;

  DEVICE bool leaves(Node node, Offset entry) const {
    if (direction != Direction::both) return direction == Direction::out;
    Offset edge = adjacency.edge(entry);
    return out_offsets[node] <= edge && edge < out_offsets[node + 1];
  }
};

// Fills `keys`, and `edges` unless it is empty, from `first` on.
void pack_hop(const EdgePacking &packing, const Hop &hop, uint64_t rank_of_hop, int64_t first,
              const Array<uint64_t> &keys, const Array<uint64_t> &edges) {
  uint64_t hop_bits = rank_of_hop << packing.pairs.bits();
  for_each(hop.draws.entries.size(), [=] DEVICE(int64_t i) {
    Offset entry = hop.draws.entries[i];
    int64_t own = hop.first_number + hop.draws.segments.owner(i);
    int64_t other = packing.numbers[packing.adjacency.csr.targets[entry]];
    bool leaves = packing.leaves(packing.order[own], entry);
    keys[first + i] = hop_bits | packing.pairs.pack(leaves ? own : other, leaves ? other : own);
    if (!edges.empty()) edges[first + i] = packing.adjacency.edge(entry);
  });
}

// Sorts the edges of `count` hops into `all` from `first` on, and returns how many they are.
int64_t sort_hops(const EdgePacking &packing, const Hop *hops, size_t count, const Edges &all,
                  int64_t first) {
  int64_t size = 0;
  for (size_t i = 0; i < count; i++) size += hops[i].draws.entries.size();
  Array<uint64_t> keys(size), edges(all.edges.empty() ? 0 : size);
  int64_t packed = 0;
  for (size_t i = 0; i < count; i++) {
    pack_hop(packing, hops[i], i, packed, keys, edges);
    packed += hops[i].draws.entries.size();
  }

  const PairPacking pairs = packing.pairs;
  int bits = pairs.bits() + bits_for(static_cast<int64_t>(count));
  if (edges.empty()) {
    sort_numbers(keys, bits);
  } else {
    // Parallel edges are stored by id and weight, and the second sort is stable.
    sort_pairs(edges, keys, bits_for(packing.adjacency.csr.edge_count()));
    sort_pairs(keys, edges, bits);
  }

  uint64_t pair_mask = (uint64_t{1} << pairs.bits()) - 1;
  const Edges sorted = all.slice(first, size);
  for_each(size, [=] DEVICE(int64_t i) {
    sorted.src_numbers[i] = pairs.high(keys[i] & pair_mask);
    sorted.dst_numbers[i] = pairs.low(keys[i]);
    if (!edges.empty()) sorted.edges[i] = static_cast<Offset>(edges[i]);
  });
  return size;
}

struct Sample {
  Array<Key> keys;  // by number
  Array<Node> src_numbers;
  Array<Node> dst_numbers;
  Column weights;
  Column ids;
};

Sample number_and_sort(const Graph &graph, const Walk &walk) {
  const Reach reach = walk.reach;
  const Array<Key> graph_keys = graph.nodes.keys;
  Array<Node> numbers(graph_keys.size());
  Array<Key> keys = tabulate<Key>(reach.count, [=] DEVICE(int64_t i) {
    if (reach.order[i] != no_node) numbers[reach.order[i]] = static_cast<Node>(i);
    return reach.key(graph_keys, i);
  });

  int64_t size = 0;
  for (int64_t count : walk.edges_per_hop) size += count;
  bool bare = graph.weights.size() == 0 && graph.ids.size() == 0;
  Edges all{Array<Node>(size), Array<Node>(size), Array<Offset>(bare ? 0 : size)};
  EdgePacking packing{walk.direction,    adjacency(graph, walk.direction),
                      graph.out.offsets, reach.order,
                      numbers,           PairPacking(reach.count, reach.count)};
  int64_t done = 0;
  for (size_t hop = 0; hop < walk.hops.size(); hop += hops_per_sort)
    done += sort_hops(packing, &walk.hops[hop], lesser(hops_per_sort, walk.hops.size() - hop), all,
                      done);

  return {keys, all.src_numbers, all.dst_numbers,
          bare ? Column::constant(size, 1) : graph.weight_column(all.edges),
          bare ? Column::absent(size) : graph.id_column(all.edges)};
}

}  // namespace

OPERATOR(sample)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  Walk walk = walk_outwards(graph, arguments);
  Sample sample = number_and_sort(graph, walk);
  std::vector<int64_t> hop_ends{0};
  for (const Hop &hop : walk.hops) hop_ends.push_back(hop_ends.back() + hop.draws.entries.size());
  return table_of({gather(sample.keys, sample.src_numbers), gather(sample.keys, sample.dst_numbers),
                   sample.weights, sample.ids, sample.src_numbers, sample.dst_numbers,
                   hops_from_ends(hop_ends)});
}

OPERATOR(sample_batch)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  Walk walk = walk_outwards(graph, arguments);
  // Copied before the sort is queued, since each copy waits for the device.
  Array<int64_t> nodes_per_hop = to_device(walk.nodes_per_hop);
  Array<int64_t> edges_per_hop = to_device(walk.edges_per_hop);
  Sample sample = number_and_sort(graph, walk);
  return table_of({sample.keys, sample.src_numbers, sample.dst_numbers, sample.weights, sample.ids,
                   nodes_per_hop, edges_per_hop});
}

}  // namespace gpugraph
