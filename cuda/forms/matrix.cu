// Building the forms of matrix.h, all from a direction's list of entries.
//
// A form takes over what it can from those already built, and keeps nothing that it only needed on
// the way. So whatever the order of the calls, a direction has at most two CSRs: one of edges and
// one of distinct pairs, or just one if no pair repeats.
#include "forms/matrix.h"

#include "primitives/reduce.h"
#include "primitives/sort.h"

namespace gpugraph {
namespace {

struct Pattern {
  Csr csr;
};

// In a checked build: `inward` lists each edge of `out` once, at the edge's target. The counts
// agree, each entry matches its edge, and the edges of a list ascend, so none repeats.
void verify_transpose(const Csr &out, const Adjacency &inward) {
  INVARIANT(inward.csr.node_count() == out.node_count());
  INVARIANT(inward.csr.edge_count() == out.edge_count());
  inward.csr.verify(Repeats::allowed);
  verify_each(out.edge_count(), [=] DEVICE(Offset entry) {
    const Offset edge = inward.edge(entry);
    const Node source = inward.csr.targets[entry], target = out.targets[edge];
    INVARIANT(out.offsets[source] <= edge && edge < out.offsets[source + 1]);
    INVARIANT(inward.csr.offsets[target] <= entry && entry < inward.csr.offsets[target + 1]);
    INVARIANT(entry == inward.csr.offsets[target] || inward.edge(entry - 1) < edge);
  });
}

// The sort is stable and the sources already ascend, so only the targets need sorting.
Adjacency transpose(const Csr &csr) {
  Array<uint64_t> targets =
      tabulate<uint64_t>(csr.edge_count(), [=] DEVICE(int64_t edge) { return csr.targets[edge]; });
  Order order = sort_with_order(targets, bits_for(csr.node_count()));
  Array<Offset> offsets = offsets_from_sorted(csr.node_count(), targets.size(),
                                              [=] DEVICE(int64_t i) { return targets[i]; });
  Adjacency inward{{offsets, gather(csr.sources(), order)}, order};
  verify_transpose(csr, inward);
  return inward;
}

// Merges each node's two lists: an entry's place is its own rank plus its rank in the other list.
Adjacency merge_directions(const Csr &out, const Adjacency &in) {
  Segments in_rows = in.csr.rows();
  Selection proper = select(
      in.csr.edge_count(), [=] DEVICE(int64_t i) { return in.csr.targets[i] != in_rows.owner(i); });
  Array<Offset> offsets = tabulate<Offset>(out.node_count() + 1, [=] DEVICE(int64_t node) {
    return out.offsets[node] + proper.rank(in.csr.offsets[node]);
  });
  Array<Node> targets(out.edge_count() + proper.count);
  Array<uint32_t> edges(targets.size());

  Segments out_rows = out.rows();
  for_each(out.edge_count(), [=] DEVICE(int64_t edge) {
    int64_t node = out_rows.owner(edge);
    Offset place = edge + proper.rank(lower_bound(in.csr.targets, in.csr.offsets[node],
                                                  in.csr.offsets[node + 1], out.targets[edge]));
    targets[place] = out.targets[edge];
    edges[place] = static_cast<uint32_t>(edge);
  });
  for_each_selected(proper, [=] DEVICE(int64_t i, int64_t rank) {
    int64_t node = in_rows.owner(i);
    Node other = in.csr.targets[i];
    Offset place = rank + partition_point(out.offsets[node], out.offsets[node + 1],
                                          [&](int64_t edge) { return out.targets[edge] <= other; });
    targets[place] = other;
    edges[place] = in.edges[i];
  });
  Adjacency both{{offsets, targets}, edges};
  both.csr.verify(Repeats::allowed);
  return both;
}

// The distinct pairs, if some form has them already.
const Csr *built_pairs(const Graph &graph, Direction direction) {
  if (const auto *kept = graph.derived_if_built<Matrix>(direction)) return &kept->csr;
  const auto *kept = graph.derived_if_built<Pattern>(direction);
  return kept != nullptr ? &kept->csr : nullptr;
}

Adjacency build_adjacency(const Graph &graph, Direction direction) {
  Adjacency all = entries_of(graph, direction);
  const Csr *pairs = built_pairs(graph, direction);
  if (pairs != nullptr && pairs->edge_count() == all.csr.edge_count()) all.csr = *pairs;
  return all;
}

Selection first_of_each_pair(const Csr &csr, bool keep_loops) {
  Segments rows = csr.rows();
  return select(csr.edge_count(), [=] DEVICE(int64_t i) {
    int64_t node = rows.owner(i);
    return (keep_loops || csr.targets[i] != node) &&
           (i == csr.offsets[node] || csr.targets[i - 1] != csr.targets[i]);
  });
}

Csr build_pattern(const Graph &graph, Direction direction, bool keep_loops) {
  const Csr *pairs = built_pairs(graph, direction);
  Csr csr = pairs != nullptr ? *pairs : entries_of(graph, direction).csr;
  Csr distinct = keep_entries(csr, first_of_each_pair(csr, keep_loops));
  distinct.verify(Repeats::forbidden);
  return distinct;
}

// Sums the weights of the runs that begin at `starts`, each cut into pieces.
void sum_long_runs(const Selection &firsts, const Array<Offset> &starts, const Adjacency &all,
                   const Array<double> &weights, const Array<double> &sums) {
  Segments runs = segments_from_sizes(starts.size(), [=] DEVICE(int64_t run) {
    int64_t pair = firsts.rank(starts[run]);
    auto in_run = [&](int64_t i) { return firsts.rank(i + 1) == pair + 1; };
    return partition_point(starts[run], firsts.candidates, in_run) - starts[run];
  });
  Array<double> run_sums = reduce_segments(runs.offsets, 0.0, [=] DEVICE(int64_t i) {
    int64_t run = runs.owner(i);
    return weights.empty() ? 1.0 : weights[all.edge(starts[run] + i - runs.offsets[run])];
  });
  for_each(starts.size(),
           [=] DEVICE(int64_t run) { sums[firsts.rank(starts[run])] = run_sums[run]; });
}

// Nearly all runs of repeats are short, so one pass sums those and marks the others.
Array<double> sum_repeats(const Selection &firsts, const Adjacency &all,
                          const Array<double> &weights) {
  constexpr int64_t short_run = 32;
  Array<double> sums(firsts.count);
  Selection long_runs = select(firsts.candidates, [=] DEVICE(int64_t first) {
    if (!firsts.contains(first)) return false;
    double sum = weights.empty() ? 1.0 : weights[all.edge(first)];
    for (int64_t i = first + 1; i < firsts.candidates && !firsts.contains(i); i++) {
      if (i - first == short_run) return true;
      sum += weights.empty() ? 1.0 : weights[all.edge(i)];
    }
    sums[firsts.rank(first)] = sum;
    return false;
  });
  if (long_runs.count > 0) sum_long_runs(firsts, positions_of(long_runs), all, weights, sums);
  return sums;
}

Matrix build_matrix(const Graph &graph, Direction direction) {
  graph.require_weights();
  Adjacency all = entries_of(graph, direction);
  const Array<double> weights = graph.weights.values;
  Selection firsts = first_of_each_pair(all.csr, true);
  const Csr *built = built_pairs(graph, direction);
  Csr pairs = built != nullptr ? *built : keep_entries(all.csr, firsts);
  INVARIANT(pairs.edge_count() == firsts.count);
  pairs.verify(Repeats::forbidden);
  if (firsts.count < all.csr.edge_count()) return {pairs, sum_repeats(firsts, all, weights)};
  return {pairs, all.edges.empty() ? weights : gather(weights, all.edges)};
}

}  // namespace

Csr keep_entries(const Csr &csr, const Selection &kept) {
  if (kept.count == csr.edge_count()) return csr;
  return {tabulate<Offset>(csr.offsets.size(),
                           [=] DEVICE(int64_t node) { return kept.rank(csr.offsets[node]); }),
          collect<Node>(kept, [=] DEVICE(int64_t i) { return csr.targets[i]; })};
}

Adjacency entries_of(const Graph &graph, Direction direction) {
  if (direction == Direction::out) return {graph.out, {}};
  if (const auto *kept = graph.derived_if_built<Adjacency>(direction)) return *kept;
  if (direction == Direction::in) return transpose(graph.out);
  return merge_directions(graph.out, entries_of(graph, Direction::in));
}

const Adjacency &adjacency(const Graph &graph, Direction direction) {
  return graph.derived<Adjacency>(direction, [&] { return build_adjacency(graph, direction); });
}

const Matrix &matrix(const Graph &graph, Direction direction) {
  return graph.derived<Matrix>(direction, [&] { return build_matrix(graph, direction); });
}

const Csr &pattern(const Graph &graph, Direction direction) {
  auto build = [&] { return Pattern{build_pattern(graph, direction, true)}; };
  return graph.derived<Pattern>(direction, build).csr;
}

const Csr &links(const Graph &graph) {
  auto build = [&] { return Links{build_pattern(graph, Direction::both, false)}; };
  return graph.derived<Links>(build).csr;
}

}  // namespace gpugraph
