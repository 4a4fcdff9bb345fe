// Communities of high modularity, by the Leiden method (Traag, Waltman and van Eck, 2019).
//
// On each level, nodes move to the neighbouring community that gains most. Each community is then
// refined into parts, which start as single nodes and grow only along edges. The parts become the
// nodes of the next level, and start there in their communities. When no part grows, the nodes of
// that level are the answer, so every community is connected.
//
// Nodes move in random turns, all of a turn at once. With integer weights, this makes the result a
// function of the seed alone. Unlike the paper's, the refinement is greedy.
#include "dispatch/operator.h"
#include "forms/matrix.h"
#include "graph/node_sets.h"
#include "operators/structure/per_node.h"
#include "primitives/election.h"
#include "primitives/reduce.h"

namespace gpugraph {
namespace {

// Each run through the levels starts from the communities of the last.
constexpr int runs = 2;
// With fewer turns, more neighbours move at once, each on an outdated view of the other.
constexpr int turns = 16;
// Moving ends after this many passes, or once fewer than one node in `settled_share` moves.
constexpr int most_moving_passes = 12;
constexpr int64_t settled_share = 1000;
// The second pass is for the nodes whose move the first pass called off.
constexpr int refining_passes = 2;

struct Level {
  Neighbours neighbours;
  Array<int64_t> volumes;  // each node's weighted degree in the graph itself

  int64_t size() const { return volumes.size(); }
  Csr csr() const { return {neighbours.offsets, neighbours.targets}; }
};

// What stays the same on all levels.
struct Search {
  double total_volume;
  double resolution;
  uint64_t seed;

  Election election(const Level &level, const Array<Node> &voters) {
    seed = mix(seed + 1);
    return {level.neighbours, voters, turns, seed};
  }
};

// Scaled by a power of two so that their sum just fits, and rounded up so that none becomes zero.
Array<int64_t> integer_weights(const Graph &graph, const Adjacency &both) {
  graph.require_proportions();
  const Array<double> weights = graph.weights.values;
  int exponent;
  frexp(reduce(weights.size(), 0.0, Items<double>{weights}, Greatest{}).read(0), &exponent);
  const int shift = 61 - bits_for(weights.size()) - exponent;
  return tabulate<int64_t>(both.csr.edge_count(), [=] DEVICE(int64_t entry) {
    double weight = weights[both.edge(entry)];
    return greater<int64_t>(static_cast<int64_t>(ceil(ldexp(weight, shift))), weight > 0);
  });
}

Level first_level(const Graph &graph, bool weighted) {
  const Adjacency &both = adjacency(graph, Direction::both);
  const Neighbours neighbours{both.csr.offsets, both.csr.targets,
                              weighted ? integer_weights(graph, both) : Array<int64_t>()};
  Segments rows = both.csr.rows();
  // A self-loop is listed once, but has two ends.
  auto volume = [=] DEVICE(int64_t entry) {
    return neighbours.weight(entry) * (neighbours.targets[entry] == rows.owner(entry) ? 2 : 1);
  };
  return {neighbours, reduce_segments(neighbours.offsets, int64_t{0}, volume)};
}

Array<int64_t> volumes_by(const Array<Node> &groups, int64_t count, const Array<int64_t> &volumes) {
  Array<int64_t> sums = zeros<int64_t>(count);
  for_each(groups.size(), [=] DEVICE(int64_t i) { atomic_add(sums[groups[i]], volumes[i]); });
  return sums;
}

DEVICE void relabel(const VotingRules &rules, Node node, Node label) {
  atomic_add(rules.label_volumes[rules.labels[node]], -rules.volumes[node]);
  atomic_add(rules.label_volumes[label], rules.volumes[node]);
  rules.labels[node] = label;
}

Selection select_marked(const Array<uint8_t> &marks) {
  return select(marks.size(), [=] DEVICE(int64_t node) { return marks[node] != 0; });
}

// Marks the movers' neighbours in other communities, which may now want to follow.
void mark_neighbours(const Level &level, const Array<Node> &labels, const Array<Node> &movers,
                     const Array<uint8_t> &marks) {
  const Expansion neighbours = expand(level.csr(), movers);
  const Array<Node> targets = level.neighbours.targets;
  for_each(neighbours.size(), [=] DEVICE(int64_t i) {
    int64_t mover = neighbours.owner(i);
    Node other = targets[neighbours.edge(mover, i)];
    if (cached_load(marks[other]) == 0 && labels[other] != labels[movers[mover]])
      atomic_store<uint8_t>(marks[other], 1);
  });
}

void move_nodes(Search &search, const Level &level, const Array<Node> &labels) {
  const VotingRules rules{labels, level.volumes, volumes_by(labels, level.size(), level.volumes),
                          search.total_volume, search.resolution};
  Array<Node> voters = sequence<Node>(level.size());
  for (int pass = 1;; pass++) {
    Array<uint8_t> marks = zeros<uint8_t>(level.size());
    Election election = search.election(level, voters);
    for (int number = 0; number < turns; number++) {
      Election::Turn turn = election.hold(number, rules);
      for_each(turn.voters.size(), [=] DEVICE(int64_t i) {
        Node node = turn.voters[i];
        if (turn.choices[i] == labels[node]) return;
        relabel(rules, node, turn.choices[i]);
        marks[node] = 1;
      });
    }
    Selection moved = select_marked(marks);
    if (moved.count <= level.size() / settled_share || pass == most_moving_passes) return;
    mark_neighbours(level, labels, positions_of<Node>(moved), marks);
    voters = positions_of<Node>(select_marked(marks));
  }
}

// A part is named by the node that it grew from, which must stay in it to keep it connected. So a
// node joins another that has just chosen to leave only if they chose each other, and it is the
// higher. `wishes` holds each node itself, except during this call.
void join_parts(const VotingRules &rules, const Election::Turn &turn, const Array<Node> &wishes) {
  const int64_t count = turn.voters.size();
  for_each(count, [=] DEVICE(int64_t i) { wishes[turn.voters[i]] = turn.choices[i]; });
  for_each(count, [=] DEVICE(int64_t i) {
    Node node = turn.voters[i], part = turn.choices[i];
    if (part == rules.labels[node]) return;
    if (wishes[part] != part && (wishes[part] != node || node < part)) return;
    relabel(rules, node, part);
    atomic_store<uint8_t>(rules.abstains[node], 1);
    atomic_store<uint8_t>(rules.abstains[part], 1);
  });
  for_each(count, [=] DEVICE(int64_t i) { wishes[turn.voters[i]] = turn.voters[i]; });
}

// Each node's part. Only a node that is still alone may move.
Array<Node> refine(Search &search, const Level &level, const Array<Node> &labels) {
  Array<Node> parts = sequence<Node>(level.size()), wishes = parts.clone();
  const Array<uint8_t> has_company = zeros<uint8_t>(level.size());
  const VotingRules rules{
      parts,  level.volumes, level.volumes.clone(), search.total_volume, search.resolution,
      labels, has_company};
  for (int pass = 0; pass < refining_passes; pass++) {
    Selection alone =
        select(level.size(), [=] DEVICE(int64_t node) { return has_company[node] == 0; });
    Election election = search.election(level, positions_of<Node>(alone));
    for (int number = 0; number < turns; number++)
      join_parts(rules, election.hold(number, rules), wishes);
  }
  return parts;
}

// The graph of the groups. Edges within a group are left out, since no move can change them.
Level contract(const Level &level, const Array<Node> &groups, int64_t count) {
  const Neighbours neighbours = level.neighbours;
  const Segments rows = level.csr().rows();
  const PairPacking packing(count, count);
  Selection between = select(rows.total, [=] DEVICE(int64_t entry) {
    return groups[rows.owner(entry)] != groups[neighbours.targets[entry]];
  });
  Array<uint64_t> pairs(between.count), weights(between.count);
  for_each_selected(between, [=] DEVICE(int64_t entry, int64_t i) {
    pairs[i] = packing.pack(groups[rows.owner(entry)], groups[neighbours.targets[entry]]);
    weights[i] = neighbours.weight(entry);
  });
  sort_pairs(pairs, weights, packing.bits());

  const Array<Offset> repeats = equal_runs(pairs);
  const Csr csr =
      csr_from_sorted(gather(pairs, repeats.slice(0, repeats.size() - 1)), packing, count);
  return {{csr.offsets, csr.targets,
           reduce_segments(repeats, int64_t{0}, Items<int64_t>{weights.as<int64_t>()})},
          volumes_by(groups, count, level.volumes)};
}

// One run through the levels. Both `labels`, which it overwrites, and the result name each
// community by its smallest node.
Array<Node> improve(Search &search, Level level, Array<Node> labels) {
  Array<Node> members = sequence<Node>(level.size());  // each node's place on the present level
  for (;;) {
    move_nodes(search, level, labels);
    const Array<Node> parts = refine(search, level, labels);
    const Selection roots =
        select(level.size(), [=] DEVICE(int64_t node) { return parts[node] == node; });
    if (roots.count == level.size()) return named_by_smallest(members, level.size());

    const Array<Node> places = tabulate<Node>(level.size(), [=] DEVICE(int64_t node) {
      return static_cast<Node>(roots.rank(parts[node]));
    });
    members = gather(places, members);
    labels = named_by_smallest(gather(labels, positions_of<Node>(roots)), level.size());
    level = contract(level, places, roots.count);
  }
}

}  // namespace

Array<Node> communities(const Graph &graph, CommunitySettings settings) {
  Array<Node> labels = sequence<Node>(graph.nodes.size());
  if (graph.out.edge_count() == 0) return labels;
  const Level level = first_level(graph, settings.weighted && graph.weights.size() > 0);
  int64_t volume = reduce(level.size(), int64_t{0}, Items<int64_t>{level.volumes}).read(0);
  Search search{static_cast<double>(volume), settings.resolution, settings.seed};
  for (int run = 0; run < runs && volume > 0; run++) labels = improve(search, level, labels);
  return labels;
}

OPERATOR(communities)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  Array<Node> labels = communities(
      graph, {arguments.number("resolution"), arguments.flag("weighted"), arguments.seed()});
  return table_of({graph.nodes.keys, gather(graph.nodes.keys, labels)});
}

}  // namespace gpugraph
