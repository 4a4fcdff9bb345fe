// What the parts of the typed sampler share: which entries each node may draw from, and how many.
#pragma once

#include "operators/training/sample_parts.h"

namespace gpugraph {

// What a node draws from: the `choices` entries from `first` on that are not excluded.
struct Window {
  uint64_t first;  // tagged, as in Exclusions
  int64_t choices;
};

// One edge type's part in a hop, before the host knows how many edges it draws.
struct DrawPlan {
  TreeNodes frontier{};
  int64_t first_number = 0;
  int64_t fanout = 0;  // max_nodes for no limit
  bool replace = false;
  Array<Window> windows;
  Array<Offset> offsets;  // of each node's draws; empty if the type sits this hop out

  DEVICE int64_t total() const { return offsets[frontier.size()]; }
};

// For the nodes with the numbers from `first` up to `last`. A negative fan-out is no limit.
DrawPlan plan_draws(const SampleRules &rules, const EdgeRule &rule, const SampledNodes &drawing,
                    int64_t first, int64_t last, int64_t fanout);

[[noreturn]] void throw_sample_too_large();

// The item by which Arrivals knows the node that an entry leads to, in a tree.
struct ReachedItems {
  Array<Node> targets;
  IdTranslation from_graph;
  int id_bits;

  ReachedItems(const EdgeRule &rule, const SampledNodes &reached)
      : targets(rule.adjacency.csr.targets),
        from_graph(reached.space.translation(rule.reached_keys)),
        id_bits(reached.id_bits) {}

  DEVICE uint64_t operator()(int64_t tree, Offset entry) const {
    return static_cast<uint64_t>(tree) << id_bits |
           static_cast<uint64_t>(from_graph.id(targets[entry]));
  }
};

// For EdgeRule::weight_sums. Each weight must be finite and at least 0.
Array<double> sum_weights(const Graph &graph, const Adjacency &adjacency);

// Replaces the even draws in `edges` by weighted ones, for each node that has a choice.
void redraw_by_weight(const EdgeRule &rule, const DrawPlan &plan, uint64_t seed,
                      const HopEdges &edges);

// Every edge that a sampled node could have drawn, and that leads to a sampled node of its tree.
HopEdges induced_edges(const SampleRules &rules, const EdgeRule &rule, const TypedSample &sample);

}  // namespace gpugraph
