// Finding the range of entries that each node may draw from, by binary search in time.
#include "operators/training/draw_plan.h"

#include "graph/times.h"

namespace gpugraph {
namespace {

// Narrows [first, last) to the entries within the tree's span of time.
DEVICE void narrow_to_span(const Array<int64_t> &times, int64_t scale, const TimeSpans &spans,
                           int64_t tree, Offset &first, Offset &last) {
  if (!spans.includes_until && spans.until[tree] == INT64_MIN) {
    last = first;
    return;
  }
  const int64_t until = from_ticks(spans.until[tree] - (spans.includes_until ? 0 : 1), scale);
  last = partition_point(first, last, [&](int64_t entry) { return times[entry] <= until; });
  if (spans.since.size() == 0 || spans.since.is_null(tree)) return;
  const int64_t since = from_ticks(spans.since[tree], scale);
  first = partition_point(first, last, [&](int64_t entry) { return times[entry] <= since; });
}

}  // namespace

DrawPlan plan_draws(const SampleRules &rules, const EdgeRule &rule, const SampledNodes &drawing,
                    int64_t first, int64_t last, int64_t fanout) {
  const int64_t count = last - first;
  if (count == 0 || fanout == 0) return {};
  // More than this is refused in any case, and the sum of them cannot overflow.
  const int64_t most = fanout < 0 ? max_nodes : lesser(fanout, max_nodes);
  const bool replace = rules.replace && fanout > 0;
  const bool only_latest = rules.strategy == Strategy::last && !rule.times.empty();

  const TreeNodes frontier{drawing.nodes().items.slice(first, count), drawing.id_bits};
  const IdTranslation in_graph = drawing.space.translation(rule.drawing_keys);
  const Array<Offset> rows = rule.adjacency.csr.offsets;
  const Array<int64_t> times = rule.times;
  const int64_t scale = rule.time_scale;
  const TimeSpans spans = rules.spans;
  const Exclusions excluded = rule.excluded;
  const Array<int64_t> seed_times = rule.seed_times;
  const Array<Window> windows(count);
  Array<Offset> offsets = offsets_from_sizes(count, [=] DEVICE(int64_t i) {
    const Node node = in_graph.position(frontier.id(i));
    const int64_t tree = frontier.tree(i), number = first + i;
    if (node == no_node ||
        (number < seed_times.size() && is_after(seed_times, number, spans.until, tree)))
      return int64_t{0};
    Offset begin = rows[node], end = rows[node + 1];
    if (!times.empty()) narrow_to_span(times, scale, spans, tree, begin, end);
    const uint64_t start = excluded.tag(tree, begin);
    const int64_t choices =
        end - begin - excluded.count_before(excluded.tag(tree, end)) + excluded.count_before(start);
    windows[i] = only_latest && choices > most ? Window{excluded.skip(start, choices - most), most}
                                               : Window{start, choices};
    return replace && choices > 0 ? most : lesser(most, choices);
  });
  return {frontier, first, most, replace, windows, offsets};
}

void throw_sample_too_large() {
  throw Error(sqlstate::past_limit,
              "a sample is limited to %" PRId64 " nodes and draws of one type", max_nodes - 1)
      .with_hint("Pass fewer seeds, or lower the fan-outs.");
}

}  // namespace gpugraph
