// Unweighted distances, by breadth-first search. A lone search pulls the levels that cover much of
// the graph (Beamer, Asanović and Patterson, 2012). Inward edges ascend by source, so the first
// that pulling finds is the smallest parent.
#include "search/search_methods.h"

namespace gpugraph {
// Named, as nvcc otherwise warns of the members that only the CPU engine calls.
inline namespace breadth_first {

struct BreadthFirst : OverPlaces {
  // Only with targets: for each search, no_step until it is known to have found them all.
  Array<Step> horizons = {};

  DEVICE Visit visit(Place place) const {
    Visit from = OverPlaces::visit(place);
    if (!horizons.empty() && horizons[from.search] != no_step) from.count = 0;
    return from;
  }

  DEVICE bool is_promising(const Visit &from, Offset edge, int32_t level) const {
    return places.is_hashed() ||
           step_from(from.node, level) <
               cached_load(steps[places.find(from.search, csr.targets[edge])]);
  }

  DEVICE Join relax(const Visit &from, Offset edge, int32_t level) const {
    if (!follows(edge)) return Join::none();
    Place place = places.add(from.search, csr.targets[edge]);
    if (place == no_place) return Join::halt();
    return Join::next_if(take_step(place, from.node, level), place);
  }
};

// An empty form, which records that an earlier search of the graph would have gained by pulling.
struct WishedToPull {};

// Null if this search must do without. The transpose costs many searches, so it is made only for a
// graph that is searched widely a second time, and only if it fits.
const Csr *inward_edges(const Graph &graph, Direction direction) {
  if (direction == Direction::in) return &graph.out;
  if (direction == Direction::both) return &adjacency(graph, direction).csr;
  if (graph.derived_if_built<Adjacency>(Direction::in) == nullptr &&
      graph.derived_if_built<WishedToPull>() == nullptr) {
    graph.derived<WishedToPull>([] { return WishedToPull{}; });
    return nullptr;
  }
  try {
    return &adjacency(graph, Direction::in).csr;
  } catch (const Error &error) {
    if (strcmp(error.failure.sqlstate, sqlstate::out_of_memory) != 0) throw;
    return nullptr;
  }
}

void pull_level(Frontier &frontier, const BreadthFirst &rule, const Csr &inward) {
  const int32_t level = frontier.level();
  const bool all_pass = rule.max_degree == INT64_MAX;
  pull(
      frontier, rule, inward.offsets, inward.targets,
      [=] DEVICE(int64_t node) {
        const bool is_in_level = rule.steps[node] >> 32 == static_cast<Step>(level);
        if (all_pass) return is_in_level;
        return is_in_level && rule.degree(static_cast<Node>(node)) > 0;
      },
      [=] DEVICE(Node node) { return rule.steps[node] == no_step; },
      [=] DEVICE(Node source, Node node, bool is_alone) {
        if (is_alone) rule.steps[node] = step_from(source, level + 1);
        return Join::next_if(is_alone || rule.take_step(node, source, level + 1), node);
      });
}

// A barred node looks like a start, so that nothing reaches it, but is in no level.
void offer_starts(const Frontier &frontier, const BreadthFirst &rule, const Origins &origins) {
  const int64_t starts = origins.starts.size(), bars = origins.barred.size();
  offer(frontier, rule, starts * (1 + bars), [=] DEVICE(int64_t i) {
    int64_t start = i % starts, bar = i / starts - 1;
    if (bar < 0) return rule.start(origins.search_of(start), origins.starts[start]);
    Join join = rule.start(origins.search_of(start), bar <= start ? origins.barred[bar] : no_node);
    return join.kind == Join::Kind::halt ? join : Join::none();
  });
}

}  // namespace breadth_first

std::optional<Reached> search_breadth_first(const Graph &graph, const SearchTerms &terms,
                                            const Origins &origins, const Places &places) {
  const Csr &csr = adjacency(graph, terms.direction).csr;
  const OverPlaces base{csr, places, filled(places.size, no_step), terms.max_degree,
                        entry_test(graph, terms.direction)};
  const BreadthFirst rule{base, all_ones<Step>(terms.targets.empty() ? 0 : origins.searches())};
  // Pulling tests no edge. It would also gain little, as a node may never find an edge that passes.
  bool may_pull = places.are_nodes() && origins.barred.empty() && graph.test.passes_all();
  Frontier frontier(places.size, may_pull ? places.size : 0);
  offer_starts(frontier, rule, origins);
  frontier.turn();

  const int64_t last_level = most_hops(terms);
  TargetWatch watch(terms.targets);
  while (!frontier.empty() && !frontier.halted() && frontier.level() < last_level) {
    // Pulling heeds no horizon, so a lone search ends here.
    if (watch.look(frontier, places, rule.steps, no_step, rule.horizons) && may_pull &&
        rule.horizons.read(0) != no_step)
      break;
    const Csr *inward = nullptr;
    if (may_pull && is_worth_pulling(frontier, csr.node_count(), csr.edge_count())) {
      inward = inward_edges(graph, terms.direction);
      may_pull = inward != nullptr;
    }
    if (inward != nullptr) {
      pull_level(frontier, rule, *inward);
    } else {
      // With targets, the levels between two looks are a fraction of those so far.
      const int64_t levels = terms.targets.empty() ? INT32_MAX : frontier.level() / 4 + 4;
      advance(frontier, rule, {lesser(levels, last_level - frontier.level())});
    }
  }
  if (frontier.halted()) return std::nullopt;
  return Reached{places,
                 rule.steps,
                 {},
                 false,
                 bits_for(frontier.level() + 1),
                 frontier.total_edges() - frontier.edges()};
}

}  // namespace gpugraph
