// The search gives the path's nodes, and one thread then makes the entries that the steps would
// have. A shortest path between different nodes repeats nothing, so it keeps to every mode.
#include "operators/patterns/pair_search.h"

#include "search/search_terms.h"

namespace gpugraph::patterns {
namespace {

// The numbers of such a pattern's edge, and of its steps.
constexpr int the_edge = 2;
constexpr int16_t scan_step = 1, edge_step = 2, leave_step = 3;

bool is_one_plain_edge(const Program &program, const Wish &wish) {
  const Pattern &pattern = program.pattern;
  if (pattern.element_count() != 5 || pattern.links.size() != 1 || pattern.links[0].least > 1 ||
      pattern.links[0].most < 2 || pattern.elements[the_edge].labels.size() != 1 ||
      wish.selector != SELECT_SHORTEST || wish.k != 1)
    return false;
  for (const int end : {wish.first, wish.last})
    if (program.ids_of(end) == nullptr || program.ids_of(end)->size() != 1) return false;
  for (const Pattern::Condition &each : pattern.conditions)
    if (each.group != no_link && (each.elements != only(the_edge) || each.has_previous))
      return false;
  return true;
}

// The edge's conditions as the search takes them. Returns false if one compares two properties.
bool convert_tests(const Program &program, EdgeTest &converted) {
  const int32_t first_property = program.labels[program.first_labels[the_edge]].first_property;
  std::vector<EdgeTest::Step> steps(program.tests.size());
  std::vector<bool> is_seen(steps.size());
  converted.first = program.steps[edge_step].first_test;
  for (std::vector<int32_t> waiting{converted.first}; !waiting.empty();) {
    const int32_t number = waiting.back();
    waiting.pop_back();
    if (number < 0 || is_seen[number]) continue;
    is_seen[number] = true;
    const Test &test = program.tests[number];
    if (test.kind != Test::Kind::ranges) return false;
    const Property *words = &program.properties[first_property + test.left.slot];
    steps[number] = {{words[0].values, test.words == 2 ? words[1].values.words : nullptr},
                     test.count == 1 ? program.ranges[test.first_range] : ValueRange{},
                     static_cast<int32_t>(test.first_range),
                     static_cast<int32_t>(test.count),
                     test.if_one_null ? test.if_true : test.if_false,
                     test.if_true,
                     test.if_false};
    waiting.insert(waiting.end(), {test.if_true, test.if_false});
  }
  if (converted.first < 0) return true;
  converted.steps = to_device(steps);
  converted.lists = to_device(program.ranges);
  return true;
}

// The first edge to this position that passes.
DEVICE Entry entry_toward(const Machine &machine, const Entry *parent, Node position) {
  const Step &step = machine.steps[edge_step];
  Entry entry = Machine::after(*parent, parent, step, edge_step);
  for (int32_t i = 0; i < step.way_count; i++) {
    const Way &way = machine.ways[step.first_way + i];
    const Node from = way.from_position(parent->node);
    const Offset end = way.offsets[from + 1];
    entry.node = way.to_id(position);
    entry.label = way.label;
    for (Offset k = partition_point(way.offsets[from], end,
                                    [&](Offset j) { return way.targets[j] < position; });
         k < end && way.targets[k] == position; k++) {
      entry.edge = way.edges == nullptr ? static_cast<uint32_t>(k) : way.edges[k];
      if (machine.passes_tests(entry)) return entry;
    }
  }
  INVARIANT(false);
  return entry;
}

DEVICE Place place_of_goal(const Reached &reached, Node goal) {
  const Place place = reached.places.find(0, goal);
  return reached.contains(place) ? place : no_place;
}

int64_t count_nodes(const Reached &reached, Node goal) {
  auto count = [=] DEVICE(int64_t) {
    int64_t nodes = 0;
    for (Place place = place_of_goal(reached, goal); place != no_place;
         place = reached.parent_place(place))
      nodes++;
    return nodes;
  };
  return tabulate<int64_t>(1, count).read(0);
}

// An entry for each node of the path, and then the match, unless a condition on the ends fails.
Array<Entry> entries_along(const Machine &machine, const Reached &reached, Node goal,
                           int64_t nodes) {
  Array<Entry> entries(nodes + 1);
  for_each(1, [=] DEVICE(int64_t) {
    Place place = place_of_goal(reached, goal);
    for (int64_t i = nodes - 1; i >= 0; i--, place = reached.parent_place(place))
      entries[i].node = reached.places.at(place).node;
    machine.make_candidate(machine.root, 0, entries[0]);
    for (int64_t i = 1; i < nodes; i++)
      entries[i] = entry_toward(machine, &entries[i - 1], entries[i].node);
    Entry &match = entries[nodes];
    match = Machine::after(entries[nodes - 1], &entries[nodes - 1], machine.steps[leave_step],
                           leave_step);
    match.node = entries[nodes - 1].node;
    if (!machine.passes_tests(entries[0]) || !machine.passes_tests(match)) match.step = no_step;
  });
  return entries;
}

Array<Node> positions_of_ends(const Way &way, const Node *start, const Node *goal) {
  return tabulate<Node>(
      2, [=] DEVICE(int64_t i) { return way.from_position(i == 0 ? *start : *goal); });
}

}  // namespace

bool try_pair_search(const Program &program, const Machine &machine, const Wish &wish,
                     Answer &answer) {
  if (!is_one_plain_edge(program, wish)) return false;
  const Pattern::Element &edge = program.pattern.elements[the_edge];
  PropertyGraph graph = *program.inputs[edge.labels[0].input];
  if (!convert_tests(program, graph.test)) return false;
  const Array<Node> ends = positions_of_ends(program.ways[0], program.steps[scan_step].ids,
                                             program.ids_of(wish.last)->data());
  const std::vector<Node> known = ends.read_all();
  if (known[0] == known[1]) return false;
  if (known[0] == no_node || known[1] == no_node) return true;

  SearchTerms terms;
  terms.direction = edge.direction == POINTS_EITHER_WAY                            ? Direction::both
                    : (edge.direction == POINTS_RIGHT) == (wish.first < wish.last) ? Direction::out
                                                                                   : Direction::in;
  const int32_t most = program.pattern.links[0].most;
  terms.max_distance = most == UNBOUNDED ? INFINITY : static_cast<double>(most);
  const Reached reached = search(graph, terms, {ends.slice(0, 1), true, ends.slice(1, 1), {}});
  const int64_t nodes = count_nodes(reached, known[1]);
  if (nodes == 0) return true;
  const Array<Entry> entries = entries_along(machine, reached, known[1], nodes);
  answer.add(addresses_of({entries.slice(nodes, 1)}));
  return true;
}

}  // namespace gpugraph::patterns
