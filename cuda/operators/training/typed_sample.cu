// Sampling typed neighbourhoods, a hop at a time. At each hop, every node of the frontier finds the
// range of its entries that it may draw from, by binary search in time. Each draw is then a
// thread's own work, whatever the degree. The nodes that the draws lead to are numbered by first
// arrival, and the new ones are the next frontier.
//
// Where another process shares the GPU, as a trainer does, each wait for the device lasts for one
// of that process's time slices. So a hop waits only once if its fan-outs bound its draws to a few
// million: it then works on lists of that length, whose ends are padding.
#include "operators/training/typed_sample.h"

#include "operators/training/draw_plan.h"
#include "primitives/random.h"

namespace gpugraph {
namespace {

// A CPU gains nothing by padding. It pads small hops so that both ways run on both engines.
constexpr int64_t most_padded_draws = on_gpu ? 1 << 21 : 1 << 8;

// Reads numbers that lie apart on the device, with one wait. An empty array counts as 0.
std::vector<int64_t> read_together(const std::vector<Array<int64_t>> &places) {
  std::vector<Array<int64_t>> present;
  for (const Array<int64_t> &place : places)
    if (!place.empty()) present.push_back(place);
  std::vector<int64_t> numbers(places.size());
  if (present.empty()) return numbers;
  const std::vector<int64_t> read = concatenate(present).read_all();
  for (size_t i = 0, next = 0; i < places.size(); i++)
    if (!places[i].empty()) numbers[i] = read[next++];
  return numbers;
}

// Fills in the edges' entries, and the nodes that they lead to.
void draw(const EdgeRule &rule, const DrawPlan &plan, const SampledNodes &reached, uint64_t seed,
          const HopEdges &edges, const Array<uint64_t> &arriving) {
  const Exclusions excluded = rule.excluded;
  for_each(edges.size(), [=] DEVICE(int64_t i) {
    if (i >= plan.total()) return;
    const int64_t owner = edges.segments.owner(i), first = plan.offsets[owner];
    const Window window = plan.windows[owner];
    const Random random(seed, plan.first_number + owner);
    int64_t rank =
        plan.replace ? random.below(window.choices, i - first)
                     : random.distinct(window.choices, plan.offsets[owner + 1] - first, i - first);
    edges.entries[i] = excluded.untag(excluded.skip(window.first, rank));
  });
  if (!rule.weight_sums.empty()) redraw_by_weight(rule, plan, seed, edges);
  // Apart from the draws, so that a CPU has many of these scattered reads under way at once.
  const ReachedItems item_of(rule, reached);
  for_each(edges.size(), [=] DEVICE(int64_t i) {
    arriving[i] = i < plan.total()
                      ? item_of(plan.frontier.tree(edges.segments.owner(i)), edges.entries[i])
                      : Arrivals::padding;
  });
}

// Draws the hop's edges of every type that leads to this node type, and numbers their ends. Each
// type gets `room` for its draws. Returns the count of new nodes, or nothing if no type drew.
Array<int64_t> draw_towards(size_t type, const SampleRules &rules,
                            const std::vector<DrawPlan> &plans, const std::vector<int64_t> &room,
                            TypedSample &sample) {
  SampledNodes &reached = sample.nodes[type];
  std::vector<size_t> leading;
  int64_t count = 0;
  for (size_t e = 0; e < plans.size(); e++) {
    if (rules.edges[e].reached_type != type || room[e] == 0) continue;
    leading.push_back(e);
    count += room[e];
    if (reached.arrivals.count() + count >= max_nodes) throw_sample_too_large();
  }
  if (count == 0) return {};

  const Array<uint64_t> arriving(count);
  int64_t first = 0;
  for (size_t e : leading) {
    HopEdges &edges = sample.edges[e].back();
    edges.segments = segments_from_offsets(plans[e].offsets, room[e]);
    edges.first_number = plans[e].first_number;
    edges.entries = Array<Offset>(room[e]);
    draw(rules.edges[e], plans[e], reached, rules.seed ^ mix(e), edges,
         arriving.slice(first, room[e]));
    first += room[e];
  }
  const Array<Node> numbers = reached.arrivals.add(arriving);
  first = 0;
  for (size_t e : leading) {
    sample.edges[e].back().reached_numbers = numbers.slice(first, room[e]);
    first += room[e];
  }
  return reached.arrivals.new_count();
}

// For each plan, the most that it can draw. Empty if that is too much to pad to.
std::vector<int64_t> bounds_of(const std::vector<DrawPlan> &plans) {
  std::vector<int64_t> bounds;
  int64_t sum = 0;
  for (const DrawPlan &plan : plans) {
    bounds.push_back(plan.frontier.size() * plan.fanout);
    sum += bounds.back();
    if (sum > most_padded_draws) return {};
  }
  return bounds;
}

// Each step is queued for all types before its counts are read. Returns whether any node is new.
bool take_hop(const SampleRules &rules, size_t hop, TypedSample &sample) {
  std::vector<DrawPlan> plans;
  std::vector<Array<int64_t>> places;  // of each edge type's draws, then each node type's new nodes
  for (const EdgeRule &rule : rules.edges) {
    const SampledNodes &drawing = sample.nodes[rule.drawing_type];
    const DrawPlan plan = plan_draws(rules, rule, drawing, hop == 0 ? 0 : drawing.hop_ends[hop - 1],
                                     drawing.hop_ends[hop], rule.fanouts[hop]);
    sample.edges[plans.size()].emplace_back();
    plans.push_back(plan);
    places.push_back(plan.offsets.empty() ? Array<int64_t>()
                                          : plan.offsets.slice(plan.frontier.size(), 1));
  }
  std::vector<int64_t> room = bounds_of(plans);
  if (room.empty()) room = read_together(places);
  for (size_t type = 0; type < sample.nodes.size(); type++)
    places.push_back(draw_towards(type, rules, plans, room, sample));

  const std::vector<int64_t> counts = read_together(places);
  auto count = counts.begin();
  for (std::vector<HopEdges> &hops : sample.edges) hops.back().segments.total = *count++;
  bool has_grown = false;
  for (SampledNodes &nodes : sample.nodes) {
    has_grown |= *count > 0;
    nodes.arrivals.settle(*count++);
    nodes.hop_ends.push_back(nodes.arrivals.count());
  }
  return has_grown;
}

SampledNodes plant_seeds(const NodeSpace &space, bool disjoint, int64_t first_tree, int64_t trees) {
  const NodeIds ids = space.ids();
  const int id_bits = bits_for(ids.count());
  if (ids.seeds.size() >= max_nodes || id_bits + bits_for(trees) >= 64) throw_sample_too_large();
  Array<uint64_t> items = tabulate<uint64_t>(ids.seeds.size(), [=] DEVICE(int64_t i) {
    auto tree = static_cast<uint64_t>(disjoint ? first_tree + i : 0);
    return tree << id_bits | static_cast<uint64_t>(ids.of_seed(i));
  });
  return {space, Arrivals(items), id_bits, {items.size()}};
}

}  // namespace

TypedSample sample_typed(const SampleRules &rules) {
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
  for (size_t e = 0; rules.induced && e < rules.edges.size(); e++)
    sample.edges[e] = {induced_edges(rules, rules.edges[e], sample)};
  return sample;
}

}  // namespace gpugraph
