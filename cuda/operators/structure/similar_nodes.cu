// The best-scoring nodes two steps away. A tile lists its two-step paths and sorts them by their
// ends, so that each run of paths is one candidate; then it keeps the best of each listed node.
// A tile holds a bounded number of paths: those of several listed nodes, or those of one node that
// end in a range of the graph.
#include "forms/link_scores.h"
#include "operators/sparse/matrix_rows.h"
#include "primitives/reduce.h"
#include "primitives/segments.h"
#include "primitives/sort.h"

namespace gpugraph {
namespace {

// A path takes up to about 50 bytes. Between these bounds, tiles follow the graph's size.
constexpr int64_t least_tile_paths = int64_t{1} << 18;
constexpr int64_t most_tile_paths = int64_t{1} << (on_gpu ? 24 : 21);

struct SimilarSearch {
  Csr csr;
  Metric metric;
  Array<double> terms;  // only for Adamic-Adar
  int64_t top;
  int64_t tile_paths;
};

// Some of the listed nodes, called rows, with the first steps from them.
struct Batch {
  Array<Node> rows;
  Array<Node> step_rows;
  Array<Node> middles;
};

// The second steps from each middle.
struct Paths {
  Segments segments;
  Array<Offset> firsts;
};

struct alignas(16) Candidate {
  Node row;
  Node node;
  double score;
};

// Offsets of the number of two-step paths from each row.
Array<Offset> count_paths(const Csr &csr, const Array<Node> &rows) {
  Expansion steps = expand(csr, rows);
  Array<int64_t> counts = reduce_segments(
      steps.segments.offsets, int64_t{0},
      [=] DEVICE(int64_t i) { return csr.degree(csr.targets[steps.edge(steps.owner(i), i)]); });
  return offsets_from_sizes(rows.size(), Items<int64_t>{counts});
}

Batch first_steps(const Csr &csr, const Array<Node> &rows) {
  Expansion steps = expand(csr, rows);
  Batch batch{rows, Array<Node>(steps.size()), Array<Node>(steps.size())};
  for_each(steps.size(), [=] DEVICE(int64_t i) {
    int64_t row = steps.owner(i);
    batch.step_rows[i] = static_cast<Node>(row);
    batch.middles[i] = csr.targets[steps.edge(row, i)];
  });
  return batch;
}

// The paths that end in [low, high).
Paths second_steps(const Csr &csr, const Array<Node> &middles, Node low, Node high) {
  Array<Offset> firsts(middles.size());
  Segments segments = segments_from_sizes(middles.size(), [=] DEVICE(int64_t i) {
    Offset first = csr.offsets[middles[i]], last = csr.offsets[middles[i] + 1];
    if (low > 0) first = lower_bound(csr.targets, first, last, low);
    if (high < csr.node_count()) last = lower_bound(csr.targets, first, last, high);
    firsts[i] = first;
    return last - first;
  });
  return {segments, firsts};
}

// The ends of the paths, less each row and its neighbours, by row and node.
Array<Candidate> score_ends(const SimilarSearch &search, const Batch &batch, const Paths &paths) {
  bool needs_middles = search.metric == Metric::adamic_adar;
  PairPacking packing(batch.rows.size(), search.csr.node_count());
  Array<uint64_t> ends(paths.segments.total);
  Array<uint32_t> middles(needs_middles ? ends.size() : 0);
  for_each(ends.size(), [=] DEVICE(int64_t i) {
    int64_t step = paths.segments.owner(i);
    Node end = search.csr.targets[paths.firsts[step] + i - paths.segments.offsets[step]];
    ends[i] = packing.pack(batch.step_rows[step], end);
    if (needs_middles) middles[i] = batch.middles[step];
  });
  if (needs_middles) {
    sort_pairs(ends, middles, packing.bits());
  } else {
    sort_numbers(ends, packing.bits());
  }

  Array<Offset> runs = equal_runs(ends);
  auto term = [=] DEVICE(int64_t i) { return ExactSum::of(search.terms[middles[i]]); };
  Array<ExactSum> sums =
      needs_middles ? reduce_segments(runs, ExactSum{}, term) : Array<ExactSum>();

  Selection strangers = select(runs.size() - 1, [=] DEVICE(int64_t run) {
    const Csr &csr = search.csr;
    Node from = batch.rows[packing.high(ends[runs[run]])], to = packing.low(ends[runs[run]]);
    return to != from && find_sorted(csr.targets, csr.offsets[from], csr.offsets[from + 1], to) < 0;
  });
  return collect<Candidate>(strangers, [=] DEVICE(int64_t run) {
    Node row = packing.high(ends[runs[run]]), node = packing.low(ends[runs[run]]);
    int64_t common = runs[run + 1] - runs[run];
    if (search.metric == Metric::common) return Candidate{row, node, static_cast<double>(common)};
    if (search.metric == Metric::adamic_adar) return Candidate{row, node, sums[run].rounded()};
    return Candidate{row, node,
                     jaccard(common, search.csr.degree(batch.rows[row]), search.csr.degree(node))};
  });
}

// Each row's best, by row and falling score. Equal scores keep their order.
Array<Candidate> keep_best(const SimilarSearch &search, int64_t row_count,
                           const Array<Candidate> &candidates) {
  Order order = identity_order(candidates.size());
  if (search.metric == Metric::common) {
    int64_t nodes = search.csr.node_count();
    PairPacking packing(row_count, nodes);
    sort_order_by(order, packing.bits(), [=] DEVICE(uint32_t i) {
      return packing.pack(candidates[i].row, nodes - static_cast<int64_t>(candidates[i].score));
    });
  } else {
    sort_order_by(order, 64, [=] DEVICE(uint32_t i) { return ~sortable(candidates[i].score); });
    sort_order_by(order, bits_for(row_count),
                  [=] DEVICE(uint32_t i) { return static_cast<uint64_t>(candidates[i].row); });
  }
  // The candidates came by row, so sorting left each place to the same row.
  int64_t top = search.top;
  Selection best = select(order.size(), [=] DEVICE(int64_t i) {
    return i < top || candidates[i - top].row != candidates[i].row;
  });
  return collect<Candidate>(best, [=] DEVICE(int64_t i) { return candidates[order[i]]; });
}

// Only a batch of one row can have too many paths. To a single node, it has at most its degree.
Array<Candidate> best_in_range(const SimilarSearch &search, const Batch &batch, Node low,
                               Node high) {
  Paths paths = second_steps(search.csr, batch.middles, low, high);
  if (paths.segments.total == 0) return {};
  if (paths.segments.total <= search.tile_paths || high - low == 1)
    return keep_best(search, batch.rows.size(), score_ends(search, batch, paths));

  paths = {};
  Node middle = low + (high - low) / 2;
  Array<Candidate> both = concatenate<Candidate>(
      {best_in_range(search, batch, low, middle), best_in_range(search, batch, middle, high)});
  return keep_best(search, batch.rows.size(), both);
}

void append(MatrixRows &result, const Array<Key> &keys, const Array<Node> &rows,
            const Array<Candidate> &best) {
  Array<Key> src(best.size()), dst(best.size());
  Array<double> scores(best.size());
  for_each(best.size(), [=] DEVICE(int64_t i) {
    src[i] = keys[rows[best[i].row]];
    dst[i] = keys[best[i].node];
    scores[i] = best[i].score;
  });
  result.append(src, dst, scores);
}

}  // namespace

OPERATOR(similar_nodes)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  const Csr &csr = links(graph);
  int64_t top = arguments.integer("top");
  Metric metric = arguments.choice<Metric>("metric");
  SimilarSearch search{csr, metric,
                       metric == Metric::adamic_adar ? adamic_adar_terms(graph) : Array<double>(),
                       top < 0 ? INT64_MAX : top,
                       lesser(greater(csr.edge_count() / 2, least_tile_paths), most_tile_paths)};

  Array<Node> listed =
      graph.nodes.find_all({number_by_first_occurrence(arguments.list("nodes")).keys, {}});
  Array<Offset> path_offsets = count_paths(csr, listed);
  MatrixRows result;
  for (int64_t first = 0; first < listed.size() && top != 0;) {
    int64_t last = end_of_batch(path_offsets, first, search.tile_paths);
    Batch batch = first_steps(csr, listed.slice(first, last - first));
    append(result, graph.nodes.keys, batch.rows,
           best_in_range(search, batch, 0, static_cast<Node>(csr.node_count())));
    first = last;
  }
  return result.finish();
}

}  // namespace gpugraph
