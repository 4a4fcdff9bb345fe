// Running the searches on a frontier. A lone layer may pull its widest levels.
#include "search/layered_search.h"

#include "primitives/frontier.h"

namespace gpugraph {
namespace {

struct LayeredRule {
  struct Visit {
    Offset first;
    int64_t count;
    Node state;
  };

  Csr csr;
  int layer_bits;
  Array<int32_t> levels;
  Array<Node> reached;
  Array<int32_t> reached_count;

  DEVICE int64_t degree(Node state) const { return csr.degree(state >> layer_bits); }
  DEVICE Visit visit(Node state) const {
    return {csr.offsets[state >> layer_bits], degree(state), state};
  }
  DEVICE Join relax(const Visit &from, Offset edge, int32_t level) const {
    return claim(in_layer_of(from.state, csr.targets[edge], layer_bits), level);
  }

  DEVICE Join claim(Node state, int32_t level) const {
    constexpr int32_t unreached = LayeredSearch::unreached;
    bool is_first = cached_load(levels[state]) == unreached &&
                    atomic_compare_swap(levels[state], unreached, level) == unreached;
    if (is_first) reached[atomic_add(reached_count[0], 1)] = state;
    return Join::next_if(is_first, state);
  }
};

void pull_level(Frontier &frontier, const LayeredRule &rule, const Csr &reverse) {
  const int32_t level = frontier.level();
  const Array<int32_t> levels = rule.levels;
  pull(
      frontier, rule, reverse.offsets, reverse.targets,
      [=] DEVICE(int64_t node) { return levels[node] == level; },
      [=] DEVICE(Node node) { return cached_load(levels[node]) == LayeredSearch::unreached; },
      [=] DEVICE(Node, Node node, bool) { return rule.claim(node, level + 1); });
}

}  // namespace

LayeredSearch::LayeredSearch(int64_t node_count, int layer_bits)
    : layer_bits_(layer_bits),
      levels_(all_ones<int32_t>(node_count << layer_bits)),
      reached_(levels_.size()),
      frontier_(levels_.size(), layer_bits == 0 ? node_count : 0) {}

Array<Node> LayeredSearch::run(const Csr &csr, const Csr &reverse, const Array<Node> &starts) {
  const LayeredRule rule{csr, layer_bits_, levels_, reached_, zeros<int32_t>(1)};
  for_each(reached_count_, [=] DEVICE(int64_t i) { rule.levels[rule.reached[i]] = unreached; });

  frontier_.restart();
  offer(frontier_, rule, starts.size(), [=] DEVICE(int64_t i) { return rule.claim(starts[i], 0); });
  frontier_.turn();
  while (!frontier_.empty()) {
    if (layer_bits_ == 0 && is_worth_pulling(frontier_, csr.node_count(), csr.edge_count())) {
      pull_level(frontier_, rule, reverse);
    } else {
      advance(frontier_, rule);
    }
  }
  reached_count_ = rule.reached_count.read(0);
  return reached_.slice(0, reached_count_);
}

}  // namespace gpugraph
