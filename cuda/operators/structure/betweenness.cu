// Betweenness centrality (Brandes, "A faster algorithm for betweenness centrality", 2001).
//
// A breadth-first search from a source gives levels, and a step is an edge to the next level. A
// sweep away from the source counts the shortest paths to each node. A sweep back finds its
// dependency:
//
//   dependency(v) = paths(v) * the sum, over steps to w, of (1 + dependency(w)) / paths(w)
//
// A small graph has many sources searched at once, in layers. Sources in different components share
// a layer, since their searches cannot meet.
#include "dispatch/operator.h"
#include "forms/matrix.h"
#include "operators/structure/per_node.h"
#include "primitives/path_count.h"
#include "primitives/random.h"
#include "search/layered_search.h"
#include "search/search_terms.h"

namespace gpugraph {
namespace {

// About how many pieces the layers may have together: enough to fill a GPU, or to fit a CPU's
// cache.
constexpr int64_t batch_pieces = int64_t{1} << (on_gpu ? 22 : 16);
constexpr int most_layer_bits = 10;
constexpr int64_t least_piece_edges = on_gpu ? 32 : 1024;

// One thread follows a piece's edges, and one adds up a hub's pieces, so both must stay few.
DEVICE int64_t pieces_for(int64_t degree) {
  if (degree <= least_piece_edges) return 1;
  return lesser(divide_up(degree, least_piece_edges),
                4 * static_cast<int64_t>(sqrt(static_cast<double>(degree))));
}

// The edges of the states that a batch reached, in pieces.
struct Steps {
  Csr csr;
  int layer_bits;
  Array<int32_t> levels;
  Array<Node> states;  // by level
  Segments pieces;     // a segment for each state

  // Calls function(state) for the far end of each step in a piece of states[owner].
  template <class Function>
  DEVICE void visit(int64_t owner, int64_t piece, int32_t level, const Function &function) const {
    const Node state = states[owner], node = state >> layer_bits;
    const int64_t count = pieces.offsets[owner + 1] - pieces.offsets[owner];
    const int64_t own = piece - pieces.offsets[owner];
    // A GPU's pieces interleave, so that neighbouring threads read neighbouring edges.
    Offset first = csr.offsets[node] + own, last = csr.offsets[node + 1];
    if (!on_gpu && count > 1) {
      int64_t length = divide_up(csr.degree(node), count);
      first = csr.offsets[node] + own * length;
      last = lesser(last, first + length);
    }
    for (Offset edge = first; edge < last; edge += on_gpu ? count : 1) {
      Node other = in_layer_of(state, csr.targets[edge], layer_bits);
      if (levels[other] == level + 1) function(other);
    }
  }
};

struct LevelStart {
  int64_t state;  // a position in Steps::states
  int64_t piece;
};

// Where each level starts, and then where the last ends.
std::vector<LevelStart> level_starts(const Steps &steps) {
  auto level_at = [=] DEVICE(int64_t i) { return steps.levels[steps.states[i]]; };
  const int64_t count = steps.states.size();
  Selection starts = select(count + 1, [=] DEVICE(int64_t i) {
    return i == 0 || i == count || level_at(i - 1) != level_at(i);
  });
  auto start_at = [=] DEVICE(int64_t i) { return LevelStart{i, steps.pieces.offsets[i]}; };
  return collect<LevelStart>(starts, start_at).read_all();
}

constexpr int64_t piece_grain = 256;

void count_paths(const Steps &steps, const std::vector<LevelStart> &starts,
                 const Array<PathCount> &paths) {
  const int64_t source_count = starts[1].state;
  for_each(steps.states.size(), [=] DEVICE(int64_t i) {
    paths[steps.states[i]] = {i < source_count ? 1.0 : 0.0, 0};
  });
  for (int32_t level = 0; level + 2 < static_cast<int64_t>(starts.size()); level++) {
    const int64_t first = starts[level].piece, count = starts[level + 1].piece - first;
    auto make_room = [=] DEVICE(int64_t i) {
      int64_t owner = steps.pieces.owner(first + i);
      PathCount own = paths[steps.states[owner]].normalized();
      if (own.scale > 0)
        steps.visit(owner, first + i, level, [&](Node next) { paths[next].make_room_for(own); });
    };
    auto add = [=] DEVICE(int64_t i) {
      int64_t owner = steps.pieces.owner(first + i);
      PathCount own = paths[steps.states[owner]].normalized();
      steps.visit(owner, first + i, level, [&](Node next) { paths[next].add_atomically(own); });
    };
    // Each level multiplies a count by less than 2^31, so the first few need no room.
    if (level >= PathCount::scale_bits / 31) for_each(count, make_room, piece_grain);
    for_each(count, add, piece_grain);
  }
}

// Adds each state's dependency to its total. Its count becomes (1 + dependency) / paths.
void add_dependencies(const Steps &steps, const std::vector<LevelStart> &starts,
                      const Array<PathCount> &counts, const Array<double> &totals) {
  const Array<PathCount> piece_sums(steps.pieces.total);
  auto settle = [=] DEVICE(Node state, PathCount sum) {
    PathCount paths = counts[state].normalized();
    double dependency = paths.times(sum);
    totals[state] += dependency;
    counts[state] = paths.share_of(1 + dependency);
  };
  for (auto level = static_cast<int32_t>(starts.size()) - 2; level > 0; level--) {
    const LevelStart first = starts[level], last = starts[level + 1];
    auto sum_piece = [=] DEVICE(int64_t i) {
      int64_t piece = first.piece + i, owner = steps.pieces.owner(piece);
      PathCount sum{};
      steps.visit(owner, piece, level, [&](Node next) { sum = sum + counts[next]; });
      if (steps.pieces.offsets[owner + 1] - steps.pieces.offsets[owner] == 1) {
        settle(steps.states[owner], sum);
      } else {
        piece_sums[piece] = sum;
      }
    };
    for_each(last.piece - first.piece, sum_piece, piece_grain);
    if (last.piece - first.piece == last.state - first.state) continue;
    for_each(last.state - first.state, [=] DEVICE(int64_t i) {
      const Offset *pieces = &steps.pieces.offsets[first.state + i];
      if (pieces[1] - pieces[0] == 1) return;
      PathCount sum{};
      for (int64_t piece = pieces[0]; piece < pieces[1]; piece++) sum = sum + piece_sums[piece];
      settle(steps.states[first.state + i], sum);
    });
  }
}

// The sources as starting states, batch after batch.
struct Batches {
  Array<Node> states;
  std::vector<Offset> offsets;
};

// A source's rank within its component gives its batch and its layer.
Batches deal_sources(const Graph &graph, const Array<Node> &sources, int layer_bits) {
  const int64_t count = sources.size();
  Array<uint64_t> ranks = sequence<uint64_t>(count);
  Order order = identity_order(count);
  if (count > 1 << layer_bits) {
    const Array<Node> parts = gather(components(graph), sources);
    sort_order_by(order, bits_for(graph.nodes.size()),
                  [=] DEVICE(uint32_t i) { return static_cast<uint64_t>(parts[i]); });
    const Array<Node> sorted = gather(parts, order);
    for_each(count, [=] DEVICE(int64_t i) { ranks[i] = i - lower_bound(sorted, 0, i, sorted[i]); });
    sort_pairs(ranks, order, bits_for(count));
  }
  auto state = [=] DEVICE(int64_t i) {
    return in_layer_of(static_cast<Node>(ranks[i]), sources[order[i]], layer_bits);
  };
  auto batch = [=] DEVICE(int64_t i) { return ranks[i] >> layer_bits; };
  auto batch_count = static_cast<int64_t>(ranks.read(count - 1) >> layer_bits) + 1;
  return {tabulate<Node>(count, state), offsets_from_sorted(batch_count, count, batch).read_all()};
}

// For each node, `factor` times the sum of its dependencies on the sources. There must be at
// least one source.
Array<double> centrality(const Graph &graph, Direction direction, const Array<Node> &sources,
                         double factor) {
  const Csr csr = pattern(graph, direction), reverse = pattern(graph, opposite(direction));
  const int64_t room = batch_pieces / (csr.node_count() + csr.edge_count() / least_piece_edges);
  const int layer_bits = lesser(bits_for(lesser(room / 2 + 1, sources.size())), most_layer_bits);
  const Batches batches = deal_sources(graph, sources, layer_bits);

  LayeredSearch searches(csr.node_count(), layer_bits);
  const Array<PathCount> counts(searches.levels().size());
  const Array<double> totals = zeros<double>(counts.size());
  for (size_t i = 0; i + 1 < batches.offsets.size(); i++) {
    const Offset first = batches.offsets[i], last = batches.offsets[i + 1];
    const Array<Node> states =
        searches.run(csr, reverse, batches.states.slice(first, last - first));
    Segments pieces = segments_from_sizes(states.size(), [=] DEVICE(int64_t j) {
      return pieces_for(csr.degree(states[j] >> layer_bits));
    });
    const Steps steps{csr, layer_bits, searches.levels(), states, pieces};
    const std::vector<LevelStart> starts = level_starts(steps);
    count_paths(steps, starts, counts);
    add_dependencies(steps, starts, counts, totals);
  }
  return tabulate<double>(csr.node_count(), [=] DEVICE(int64_t node) {
    double sum = 0;
    for (int layer = 0; layer < 1 << layer_bits; layer++) sum += totals[node << layer_bits | layer];
    return factor * sum;
  });
}

Array<Node> listed_nodes(const Graph &graph, const Nullable<Key> &list) {
  const Array<Node> nodes = graph.nodes.find_all({number_ascending(list).keys, {}});
  Selection found = select(nodes.size(), [=] DEVICE(int64_t i) { return nodes[i] != no_node; });
  return collect<Node>(found, [=] DEVICE(int64_t i) { return nodes[i]; });
}

Array<Node> random_nodes(int64_t node_count, int64_t count, uint64_t seed) {
  return tabulate<Node>(count, [=] DEVICE(int64_t i) {
    return static_cast<Node>(Random(seed, 0).distinct(node_count, count, i));
  });
}

}  // namespace

OPERATOR(betweenness)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  const auto direction = arguments.choice<Direction>("direction");
  const int64_t node_count = graph.nodes.size(), samples = arguments.integer("samples");
  const bool is_listed = !arguments.is_null("nodes");
  const Array<Node> sources =
      is_listed ? listed_nodes(graph, arguments.list("nodes"))
                : random_nodes(node_count, samples < 0 ? node_count : lesser(samples, node_count),
                               arguments.seed());
  if (sources.empty()) return table_of({graph.nodes.keys, zeros<double>(node_count)});

  double factor = direction == Direction::both ? 0.5 : 1;
  if (!is_listed) factor *= static_cast<double>(node_count) / static_cast<double>(sources.size());
  return table_of({graph.nodes.keys, centrality(graph, direction, sources, factor)});
}

}  // namespace gpugraph
