// The seeds of node batches and of link batches, laid out as PyG's samplers lay them out.
#include <set>

#include "operators/training/batch.h"
#include "operators/training/negatives.h"

namespace gpugraph {
namespace {

BatchSeeds no_seeds(const BatchTypes &types, const Arguments &arguments) {
  BatchSeeds seeds;
  for (const NodeType &type : types.nodes) seeds.by_type.push_back({type.key_type, {}, {}, {}});
  if (arguments.is_null("times")) return seeds;
  const Array<int64_t> times = arguments.list("times").values;
  const Clock clock = types.clock;
  seeds.input_ticks =
      tabulate<int64_t>(times.size(), [=] DEVICE(int64_t i) { return clock.ticks(times[i]); });
  return seeds;
}

Array<int64_t> own_ticks(const NodeType &type, const KeyList &nodes) {
  const Nullable<int64_t> ticks = type.times.ticks_of(type.times.index().find_all(nodes));
  int64_t missing = find_first(ticks.size(), [=] DEVICE(int64_t i) { return ticks.is_null(i); });
  if (missing >= 0)
    throw Error(sqlstate::null_not_allowed, "seed %s of node type \"%.64s\" has no time",
                nodes.text(missing).c_str(), type.name.c_str())
        .with_hint("Pass the seeds' times, or leave that seed out.");
  return ticks.values;
}

// One end of the supervision edges, and then of the negatives.
struct End {
  KeyList keys;
  Array<Node> inputs;

  void append(const KeyList &more, const Array<Node> &their_inputs) {
    keys = concatenate(keys, more);
    inputs = concatenate<Node>({inputs, their_inputs});
  }
};

// For a link that the graph lacks: the type's nodes in the only relation that has any. They may be
// at one end of its edges, or at both.
Candidates candidates_in_only_relation(const BatchTypes &types, size_t type) {
  std::set<int64_t> relations;
  std::set<Direction> ends;
  const Graph *graph = nullptr;
  for (const EdgeType &edge : types.edges) {
    if (edge.src != type && edge.dst != type) continue;
    relations.insert(edge.relation);
    graph = edge.graph;
    if (edge.stored_src() == type) ends.insert(Direction::out);
    if (edge.stored_dst() == type) ends.insert(Direction::in);
  }
  if (graph == nullptr || relations.size() > 1)
    throw Error(sqlstate::invalid_argument, "node type \"%.64s\" is in %s to draw negatives from",
                types.nodes[type].name.c_str(),
                graph == nullptr ? "no relation" : "more than one relation")
        .with_hint("Give it a relation of its keys, or features.");
  const ColumnType key_type = types.nodes[type].key_type;
  return ends.size() == 1 ? end_candidates(*graph, *ends.begin(), key_type)
                          : all_candidates(key_index(*graph, key_type));
}

// `direction` is that of this end's edges in the graph.
Candidates candidates_for(const BatchTypes &types, size_t number, const EdgeType &edge,
                          Direction direction) {
  const NodeType &type = types.nodes[number];
  if (type.times.exist()) return timed_candidates(type.times);
  const Input *listed = type.keys != nullptr ? type.keys : type.features;
  if (listed != nullptr) return all_candidates(key_index(*listed, type.key_type));
  if (edge.graph == nullptr) return candidates_in_only_relation(types, number);
  if (edge.src == edge.dst) return all_candidates(key_index(*edge.graph, type.key_type));
  return end_candidates(*edge.graph, direction, type.key_type);
}

RealEdges real_edges(const BatchTypes &types, const EdgeType &edge) {
  if (edge.graph == nullptr) return {{}, {}, {}, false, edge.src == edge.dst};
  return {pair_edges(*edge.graph, edge.time_scale), types.src_keys(edge), types.dst_keys(edge),
          edge.is_reversed, edge.src == edge.dst};
}

NegativeRules negative_rules(const BatchTypes &types, const EdgeType &edge,
                             const Positives &positives, const Array<int64_t> &until,
                             uint64_t seed) {
  const RealEdges edges = real_edges(types, edge);
  const Candidates targets = candidates_for(types, edge.dst, edge, edge.direction());
  return {edges, positives, targets, until, seed};
}

void add_triplets(const NegativeRules &rules, const EdgeType &edge, const Array<Node> &inputs,
                  const End &sources, End &targets) {
  const KeyList keys = sources.keys;
  const KeyList repeated =
      tabulate_keys(keys.type, inputs.size(), [=] DEVICE(int64_t i) { return keys[inputs[i]]; });
  const Array<Node> drawn = draw_negatives(rules, repeated, 1);
  int64_t failed = find_first(drawn.size(), [=] DEVICE(int64_t i) { return drawn[i] == no_node; });
  if (failed >= 0)
    throw Error(sqlstate::invalid_argument,
                "source %s of edge type \"%.64s\" has no possible negative",
                repeated.text(failed).c_str(), edge.name.c_str())
        .with_hint("It has an edge to every candidate. Leave it out, or do not ask for triplets.");
  targets.append(rules.targets.index.keys_at(drawn), inputs);
}

void add_pairs(const NegativeRules &rules, const Candidates &from, const Array<Node> &inputs,
               End &sources, End &targets) {
  const Array<Node> starts = draw_negative_sources(rules, from, inputs.size());
  const Array<Node> ends = draw_negatives(rules, from.index.keys_at(starts), 1);
  const Array<int64_t> found =
      positions_of(select(ends.size(), [=] DEVICE(int64_t i) { return ends[i] != no_node; }));
  const Array<Node> kept = gather(inputs, found);
  sources.append(from.index.keys_at(gather(starts, found)), kept);
  targets.append(rules.targets.index.keys_at(gather(ends, found)), kept);
}

void add_negatives(const BatchTypes &types, const EdgeType &edge, const Arguments &arguments,
                   const Array<int64_t> &ticks, uint64_t seed, End &sources, End &targets) {
  const int64_t count = arguments.integer("negative_count"), positives = sources.keys.size();
  if (count == 0) return;
  const Array<Node> inputs =
      tabulate<Node>(count, [=] DEVICE(int64_t i) { return static_cast<Node>(i % positives); });
  const NegativeRules rules =
      negative_rules(types, edge, {sources.keys, targets.keys}, gather(ticks, inputs), seed);
  if (arguments.flag("triplets")) {
    add_triplets(rules, edge, inputs, sources, targets);
  } else {
    Direction outwards = edge.is_reversed ? Direction::in : Direction::out;
    add_pairs(rules, candidates_for(types, edge.src, edge, outwards), inputs, sources, targets);
  }
}

DistinctKeys as_seeds(const KeyList &keys, bool disjoint) {
  return disjoint ? DistinctKeys{keys, sequence<Node>(keys.size())} : distinct_keys(keys);
}

}  // namespace

BatchSeeds node_seeds(const BatchTypes &types, const Arguments &arguments) {
  const auto type = static_cast<size_t>(arguments.integer("input_type"));
  const KeyList nodes = key_list(arguments.column("nodes"));
  BatchSeeds seeds = no_seeds(types, arguments);
  seeds.by_type[type] = nodes;
  if (arguments.is_null("times") && types.nodes[type].times.exist())
    seeds.input_ticks = own_ticks(types.nodes[type], nodes);
  if (arguments.flag("disjoint")) seeds.tree_inputs = sequence<Node>(nodes.size());
  return seeds;
}

BatchSeeds link_seeds(const BatchTypes &types, const Arguments &arguments, uint64_t seed) {
  const EdgeType &edge = types.link_type(arguments);
  const bool disjoint = arguments.flag("disjoint");
  BatchSeeds seeds = no_seeds(types, arguments);
  const Array<Node> inputs = sequence<Node>(arguments.column("nodes").rows());
  End sources{key_list(arguments.column("nodes")), inputs};
  End targets{key_list(arguments.column("targets")), inputs};
  add_negatives(types, edge, arguments, seeds.input_ticks, seed, sources, targets);

  if (edge.src == edge.dst) {
    const DistinctKeys both = as_seeds(concatenate(sources.keys, targets.keys), disjoint);
    seeds.by_type[edge.src] = both.keys;
    seeds.source_numbers = both.numbers.slice(0, sources.keys.size());
    seeds.target_numbers = both.numbers.slice(sources.keys.size(), targets.keys.size());
  } else {
    const DistinctKeys from = as_seeds(sources.keys, disjoint),
                       to = as_seeds(targets.keys, disjoint);
    seeds.by_type[edge.src] = from.keys;
    seeds.by_type[edge.dst] = to.keys;
    seeds.source_numbers = from.numbers;
    seeds.target_numbers = to.numbers;
  }
  if (disjoint)
    seeds.tree_inputs = edge.src <= edge.dst ? concatenate<Node>({sources.inputs, targets.inputs})
                                             : concatenate<Node>({targets.inputs, sources.inputs});
  return seeds;
}

}  // namespace gpugraph
