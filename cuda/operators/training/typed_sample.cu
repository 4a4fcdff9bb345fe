// Sampling typed neighbourhoods, a hop at a time. At each hop, every node of the frontier finds the
// range of its entries that it may draw from, by binary search in time. Each draw is then a
// thread's own work, whatever the degree. The nodes that the draws lead to are numbered by first
// arrival, and the new ones are the next frontier.
#include "operators/training/typed_sample.h"

#include "graph/times.h"
#include "primitives/random.h"

namespace gpugraph {
namespace {

// What a node draws from: the `choices` entries from `first` on that are not excluded.
struct Window {
  uint64_t first;  // tagged, as in Exclusions
  int64_t choices;
};

// One edge type's part in a hop, before the host knows how many edges it draws.
struct Plan {
  TreeNodes frontier{};
  int64_t first_number = 0;
  bool replace = false;
  Array<Window> windows;
  Array<Offset> offsets;  // of each node's draws; empty if the type sits this hop out
};

// Narrows [first, last) to the entries within the tree's span of time.
DEVICE void narrow_to_span(const Array<int64_t> &times, int64_t scale, const TimeSpans &spans,
                           int64_t tree, Offset &first, Offset &last) {
  const int64_t until = from_ticks(spans.until[tree], scale);
  last = partition_point(first, last, [&](int64_t entry) {
    return times[entry] < until || (times[entry] == until && spans.includes_until);
  });
  if (spans.since.size() == 0 || spans.since.is_null(tree)) return;
  const int64_t since = from_ticks(spans.since[tree], scale);
  first = partition_point(first, last, [&](int64_t entry) { return times[entry] <= since; });
}

Plan plan_draws(const SampleRules &rules, const EdgeRule &rule, const SampledNodes &drawing,
                size_t hop) {
  const int64_t first_number = hop == 0 ? 0 : drawing.hop_ends[hop - 1];
  const int64_t count = drawing.hop_ends[hop] - first_number, asked = rule.fanouts[hop];
  if (count == 0 || asked == 0) return {};
  // More than this is refused in any case, and the sum of them cannot overflow.
  const int64_t fanout = asked < 0 ? max_nodes : lesser(asked, max_nodes);
  const bool replace = rules.replace && asked > 0;
  const bool only_latest = rules.strategy == Strategy::last && !rule.times.empty();

  const TreeNodes frontier{drawing.nodes().items.slice(first_number, count), drawing.id_bits};
  const IdTranslation in_graph = drawing.space.translation(rule.drawing_keys);
  const Array<Offset> rows = rule.adjacency.csr.offsets;
  const Array<int64_t> times = rule.times;
  const int64_t scale = rule.time_scale;
  const TimeSpans spans = rules.spans;
  const Exclusions excluded = rule.excluded;
  const Nullable<int64_t> seed_times = hop == 0 ? rule.seed_times : Nullable<int64_t>();
  const Array<Window> windows(count);
  Array<Offset> offsets = offsets_from_sizes(count, [=] DEVICE(int64_t i) {
    const Node node = in_graph.position(frontier.id(i));
    const int64_t tree = frontier.tree(i);
    if (node == no_node || is_after(seed_times, i, spans.until, tree)) return int64_t{0};
    Offset first = rows[node], last = rows[node + 1];
    if (!times.empty()) narrow_to_span(times, scale, spans, tree, first, last);
    const uint64_t start = excluded.tag(tree, first);
    const int64_t choices = last - first - excluded.count_before(excluded.tag(tree, last)) +
                            excluded.count_before(start);
    windows[i] = only_latest && choices > fanout
                     ? Window{excluded.skip(start, choices - fanout), fanout}
                     : Window{start, choices};
    return replace && choices > 0 ? fanout : lesser(fanout, choices);
  });
  return {frontier, first_number, replace, windows, offsets};
}

// Fills in the edges' entries, and the nodes that they lead to.
void draw(const EdgeRule &rule, const Plan &plan, const SampledNodes &reached, uint64_t seed,
          const HopEdges &edges, const Array<uint64_t> &arriving) {
  const IdTranslation from_graph = reached.space.translation(rule.reached_keys);
  const Array<Node> targets = rule.adjacency.csr.targets;
  const Exclusions excluded = rule.excluded;
  const int id_bits = reached.id_bits;
  for_each(edges.size(), [=] DEVICE(int64_t i) {
    const int64_t owner = edges.segments.owner(i), first = plan.offsets[owner];
    const Window window = plan.windows[owner];
    const Random random(seed, plan.first_number + owner);
    int64_t rank =
        plan.replace ? random.below(window.choices, i - first)
                     : random.distinct(window.choices, plan.offsets[owner + 1] - first, i - first);
    edges.entries[i] = excluded.untag(excluded.skip(window.first, rank));
  });
  // Apart from the draws, so that a CPU has many of these scattered reads under way at once.
  for_each(edges.size(), [=] DEVICE(int64_t i) {
    auto tree = static_cast<uint64_t>(plan.frontier.tree(edges.segments.owner(i)));
    arriving[i] = tree << id_bits | static_cast<uint64_t>(from_graph.id(targets[edges.entries[i]]));
  });
}

[[noreturn]] void throw_too_large() {
  throw Error(sqlstate::past_limit,
              "a sample is limited to %" PRId64 " nodes and draws of one type", max_nodes - 1)
      .with_hint("Pass fewer seeds, or lower the fan-outs.");
}

// Draws the hop's edges of every type that leads to this node type, and numbers their ends.
void draw_towards(size_t type, const SampleRules &rules, const std::vector<Plan> &plans,
                  const std::vector<int64_t> &totals, TypedSample &sample) {
  SampledNodes &reached = sample.nodes[type];
  std::vector<size_t> leading;
  int64_t count = 0;
  for (size_t e = 0; e < plans.size(); e++) {
    if (rules.edges[e].reached_type != type || totals[e] == 0) continue;
    leading.push_back(e);
    count += totals[e];
    if (reached.arrivals.count() + count >= max_nodes) throw_too_large();
  }

  const Array<uint64_t> arriving(count);
  int64_t first = 0;
  for (size_t e : leading) {
    HopEdges &edges = sample.edges[e].back();
    edges = {segments_from_offsets(plans[e].offsets, totals[e]),
             plans[e].first_number,
             Array<Offset>(totals[e]),
             {}};
    draw(rules.edges[e], plans[e], reached, rules.seed ^ mix(e), edges,
         arriving.slice(first, totals[e]));
    first += totals[e];
  }
  const Array<Node> numbers = reached.arrivals.add(arriving);
  first = 0;
  for (size_t e : leading) {
    sample.edges[e].back().reached_numbers = numbers.slice(first, totals[e]);
    first += totals[e];
  }
}

// Each step is queued for all types before its counts are read. Returns whether any node is new.
bool take_hop(const SampleRules &rules, size_t hop, TypedSample &sample) {
  std::vector<Plan> plans;
  plans.reserve(rules.edges.size());
  for (const EdgeRule &rule : rules.edges)
    plans.push_back(plan_draws(rules, rule, sample.nodes[rule.drawing_type], hop));
  std::vector<int64_t> totals(plans.size());
  for (size_t e = 0; e < plans.size(); e++) {
    if (!plans[e].offsets.empty()) totals[e] = plans[e].offsets.read(plans[e].frontier.size());
    sample.edges[e].emplace_back();
  }
  for (size_t type = 0; type < sample.nodes.size(); type++)
    draw_towards(type, rules, plans, totals, sample);

  bool has_grown = false;
  for (SampledNodes &nodes : sample.nodes) {
    nodes.arrivals.settle();
    has_grown |= nodes.arrivals.count() > nodes.hop_ends.back();
    nodes.hop_ends.push_back(nodes.arrivals.count());
  }
  return has_grown;
}

SampledNodes plant_seeds(const NodeSpace &space, bool disjoint, int64_t first_tree, int64_t trees) {
  const NodeIds ids = space.ids();
  const int id_bits = bits_for(ids.count());
  if (ids.seeds.size() >= max_nodes || id_bits + bits_for(trees) > 64) throw_too_large();
  Array<uint64_t> items = tabulate<uint64_t>(ids.seeds.size(), [=] DEVICE(int64_t i) {
    auto tree = static_cast<uint64_t>(disjoint ? first_tree + i : 0);
    return tree << id_bits | static_cast<uint64_t>(ids.of_seed(i));
  });
  return {space, Arrivals(items), id_bits, {items.size()}};
}

}  // namespace

TypedSample sample_typed(const SampleRules &rules) {
  // All before the first kernel, since each waits for the device.
  std::vector<NodeSpace> spaces;
  int64_t trees = 0;
  for (size_t type = 0; type < rules.seeds.size(); type++) {
    std::vector<KeyIndex> homes;
    for (const EdgeRule &rule : rules.edges)
      if (rule.reached_type == type) homes.push_back(rule.reached_keys);
    spaces.emplace_back(homes, rules.seeds[type]);
    trees += rules.seeds[type].size();
  }

  TypedSample sample{{}, std::vector<std::vector<HopEdges>>(rules.edges.size())};
  int64_t first_tree = 0;
  for (const NodeSpace &space : spaces) {
    sample.nodes.push_back(plant_seeds(space, rules.disjoint, first_tree, trees));
    first_tree += space.ids().seeds.size();
  }
  const size_t hops = rules.edges.empty() ? 0 : rules.edges[0].fanouts.size();
  for (size_t hop = 0; hop < hops; hop++) {
    check_cancelled();
    if (!take_hop(rules, hop, sample)) break;
  }
  return sample;
}

}  // namespace gpugraph
