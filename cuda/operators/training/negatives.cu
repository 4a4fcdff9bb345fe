// Negatives by rejection: draw any candidate, and again if the pair is forbidden. A draw that keeps
// failing belongs to a source with few candidates left, or none. That source's allowed candidates
// are then counted, and the draw picks among them. Both ways are even, so their mixture is even
// too, and the call always ends.
#include "operators/training/negatives.h"

#include "dispatch/operator.h"
#include "primitives/random.h"

namespace gpugraph {
namespace {

constexpr int64_t tries = 32;

struct ByTime {
  Array<Node> positions;
  Array<int64_t> times;
};

ByTime order_by_time(const Nullable<int64_t> &times) {
  Order order = positions_of<uint32_t>(
      select(times.size(), [=] DEVICE(int64_t row) { return !times.is_null(row); }));
  sort_by_time(order, {times.values, {}});
  return {order.as<Node>(), gather(times.values, order)};
}

struct Ends {
  Array<Node> positions;
};

Ends nodes_with_edges(const Csr &csr) {
  return {positions_of<Node>(select(csr.node_count(), [=] DEVICE(int64_t node) {
    return csr.degree(static_cast<Node>(node)) > 0;
  }))};
}

struct Drawing {
  NegativeRules rules;
  KeyList sources;
  Array<Node> positions;  // of the sources, in the graph
  int64_t amount;

  DEVICE int64_t candidates(int64_t source) const {
    return sources.is_null(source) ? 0 : rules.targets.count_at(rules.until, source);
  }
  DEVICE AnyKey target(int64_t rank) const {
    return rules.targets.index.key(rules.targets.position(rank));
  }
  DEVICE bool is_edge(int64_t source, int64_t rank) const {
    return rules.edges.forbid(sources[source], positions[source], target(rank),
                              rules.ticks(source));
  }
  DEVICE bool is_positive(int64_t source, int64_t rank) const {
    return rules.positives.forbid(source, sources[source], target(rank));
  }
};

// Which candidates some sources have no edge to. The sources of a group share one segment, as long
// as the most candidates that any of them has.
struct Allowed {
  Array<Node> segment_of;  // for each of the sources
  Array<Offset> offsets;
  Marks marks;
};

struct SourceGroups {
  Array<Node> numbers;  // for each of the sources
  int64_t count;
};

// Sources have the same edges if they have the same key and, in a timed graph, the same time.
SourceGroups group_by_edges(const Drawing &drawing, const Array<int64_t> &sources) {
  const DistinctKeys distinct =
      distinct_keys(tabulate_keys(drawing.sources.type, sources.size(),
                                  [=] DEVICE(int64_t i) { return drawing.sources[sources[i]]; }));
  if (!drawing.rules.edges.pairs.is_timed()) return {distinct.numbers, distinct.keys.size()};

  const Array<Node> keys = distinct.numbers;
  const Array<int64_t> until = drawing.rules.until;
  const int64_t scale = drawing.rules.edges.pairs.scale;
  auto time_of = [=] DEVICE(int64_t i) { return from_ticks(until[sources[i]], scale); };
  const Numbering times = number_by_first_occurrence({tabulate<Key>(sources.size(), time_of), {}});
  auto pair_of = [=] DEVICE(int64_t i) { return Key{keys[i]} << 32 | times.number_of_item(i); };
  const Numbering both = number_by_first_occurrence({tabulate<Key>(sources.size(), pair_of), {}});
  return {tabulate<Node>(sources.size(), [=] DEVICE(int64_t i) { return both.number_of_item(i); }),
          both.size()};
}

// A source whose draws failed has an edge to most of its candidates, so the work follows its edges.
Allowed mark_allowed(const Drawing &drawing, const Array<int64_t> &sources) {
  const SourceGroups groups = group_by_edges(drawing, sources);
  const Array<Node> numbers = groups.numbers;
  const Array<int64_t> examples = filled<int64_t>(groups.count, INT64_MAX);
  const Array<int64_t> negated_widths = zeros<int64_t>(examples.size());
  for_each(sources.size(), [=] DEVICE(int64_t i) {
    lower_to(examples[numbers[i]], sources[i]);
    lower_to(negated_widths[numbers[i]], -drawing.candidates(sources[i]));
  });
  const Segments pairs =
      segments_from_sizes(examples.size(), [=] DEVICE(int64_t i) { return -negated_widths[i]; });
  return {numbers, pairs.offsets, mark(pairs.total, [=] DEVICE(int64_t i) {
            const int64_t owner = pairs.owner(i);
            return !drawing.is_edge(examples[owner], i - pairs.offsets[owner]);
          })};
}

// Fills in the failed draws of these sources.
void draw_by_counting(const Drawing &drawing, const Array<int64_t> &sources,
                      const Array<Node> &drawn) {
  const Allowed allowed = mark_allowed(drawing, sources);
  const Marks marks = allowed.marks;
  const int64_t amount = drawing.amount;
  for_each(sources.size() * amount, [=] DEVICE(int64_t i) {
    const int64_t source = sources[i / amount], draw = source * amount + i % amount;
    if (drawn[draw] != no_node) return;
    const int64_t first = allowed.offsets[allowed.segment_of[i / amount]];
    const int64_t width = drawing.candidates(source);
    const int64_t before = marks.rank(first), choices = marks.rank(first + width) - before;
    if (choices == 0) return;
    auto rank_of = [&](int64_t pick) {
      return partition_point(
          0, width, [&](int64_t rank) { return marks.rank(first + rank + 1) <= before + pick; });
    };
    const Random random(drawing.rules.seed, draw);
    const int64_t pick = random.below(choices, tries);
    int64_t rank = rank_of(pick);
    // At most one choice is the source's own positive. Its chance goes evenly to the others.
    if (drawing.is_positive(source, rank)) {
      if (choices == 1) return;
      const int64_t other = random.below(choices - 1, tries + 1);
      rank = rank_of(other < pick ? other : other + 1);
    }
    drawn[draw] = drawing.rules.targets.position(rank);
  });
}

}  // namespace

Candidates timed_candidates(const NodeTimes &times) {
  const auto form =
      derived_jointly<ByTime>(times.sources, 0, [&] { return order_by_time(times.values); });
  return {times.index(), form.times.size(), form.positions, form.times, times.scale};
}

Candidates end_candidates(const Graph &graph, Direction direction, ColumnType key_type) {
  const Csr &csr = adjacency(graph, direction).csr;
  const auto &form = graph.derived<Ends>(direction, [&] { return nodes_with_edges(csr); });
  return {key_index(graph, key_type), form.positions.size(), form.positions, {}, 1};
}

Array<Node> draw_negatives(const NegativeRules &rules, const KeyList &sources, int64_t amount) {
  if (amount > max_nodes / greater<int64_t>(sources.size(), 1) && sources.size() > 0)
    throw Error(sqlstate::past_limit, "a call is limited to %" PRId64 " negatives", max_nodes);
  const Drawing drawing{rules, sources, rules.edges.source_keys.find_all(sources), amount};
  const Array<uint32_t> has_failed = zeros<uint32_t>(sources.size());
  Array<Node> drawn = tabulate<Node>(sources.size() * amount, [=] DEVICE(int64_t draw) {
    const int64_t source = draw / amount, candidates = drawing.candidates(source);
    if (candidates == 0) return no_node;
    const Random random(drawing.rules.seed, draw);
    for (int64_t attempt = 0; attempt < tries; attempt++) {
      int64_t rank = random.below(candidates, attempt);
      if (!drawing.is_edge(source, rank) && !drawing.is_positive(source, rank))
        return drawing.rules.targets.position(rank);
    }
    atomic_store(has_failed[source], 1U);
    return no_node;
  });

  const Array<int64_t> failed = positions_of(
      select(sources.size(), [=] DEVICE(int64_t source) { return has_failed[source] != 0; }));
  if (!failed.empty()) draw_by_counting(drawing, failed, drawn);
  return drawn;
}

Array<Node> draw_negative_sources(const NegativeRules &rules, const Candidates &sources,
                                  int64_t count) {
  return tabulate<Node>(count, [=] DEVICE(int64_t i) {
    const int64_t source_count = sources.count_at(rules.until, i);
    const int64_t target_count = rules.targets.count_at(rules.until, i);
    // Its streams are not those from which the targets are then drawn.
    const Random random(rules.seed, count + i);
    Node source = no_node;
    for (int64_t attempt = 0; attempt < tries && source_count > 0 && target_count > 0; attempt++) {
      source = sources.position(random.below(source_count, 2 * attempt));
      const Node target = rules.targets.position(random.below(target_count, 2 * attempt + 1));
      const AnyKey from = sources.index.key(source), to = rules.targets.index.key(target);
      if (!rules.edges.forbid(from, rules.edges.source_keys.find(from), to, rules.ticks(i)) &&
          !rules.positives.forbid(i, from, to))
        break;
    }
    return source;
  });
}

OPERATOR(negative_sample)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  const Input &pool =
      arguments.is_null("candidates") ? graph : arguments.object<Input>("candidates");
  const KeyList sources = key_list(arguments.column("src"));
  const int64_t amount = arguments.integer("amount");
  const RealEdges edges{pair_edges(graph, 0), code_index(graph), code_index(graph), false, true};
  const Array<Node> drawn = draw_negatives(
      {edges, {}, all_candidates(code_index(pool)), {}, arguments.seed()}, sources, amount);

  const Selection found =
      select(drawn.size(), [=] DEVICE(int64_t i) { return drawn[i] != no_node; });
  const Array<Key> keys = pool.nodes.keys;
  const Array<int64_t> seeds =
      collect<int64_t>(found, [=] DEVICE(int64_t i) { return i / amount; });
  return table_of({seeds, gather(sources.integers, seeds),
                   collect<Key>(found, [=] DEVICE(int64_t i) { return keys[drawn[i]]; })});
}

}  // namespace gpugraph
