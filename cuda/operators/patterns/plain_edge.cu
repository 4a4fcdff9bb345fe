// The searches give nodes, of which the entries are then made that the steps would have made. A
// shortest path between different nodes repeats nothing, so it keeps to every mode.
#include "operators/patterns/plain_edge.h"

#include "primitives/sort.h"
#include "search/search_terms.h"
#include "small/call.h"
#include "small/pair_search.h"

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

  for (const Pattern::Condition &each : pattern.conditions)
    if (each.group != no_link && (each.elements != only(the_edge) || each.has_previous))
      return false;
  return true;
}

bool has_one_id(const Program &program, int node) {
  return program.ids_of(node) != nullptr && program.ids_of(node)->size() == 1;
}

// Whether the rows are the ends that are reached, no matter from which start.
bool wants_only_ends(const Program &program, const Wish &wish) {
  const Pattern::Path &path = program.pattern.paths[0];
  if (path.selector != SELECT_ALL || path.mode != MODE_WALK || !has(wish.kept, wish.last) ||
      program.ids_of(wish.first) == nullptr || program.ids_of(wish.last) != nullptr)
    return false;
  ElementSet with_last = wish.kept;
  for (const Pattern::Condition &each : program.pattern.conditions)
    if (has(each.elements, wish.last)) with_last |= each.elements;
  return has_one_id(program, wish.first) || !has(with_last, wish.first);
}

SearchTerms terms_of(const Pattern &pattern, const Wish &wish) {
  const Pattern::Element &edge = pattern.elements[the_edge];
  SearchTerms terms;
  terms.direction = edge.direction == POINTS_EITHER_WAY                            ? Direction::both
                    : (edge.direction == POINTS_RIGHT) == (wish.first < wish.last) ? Direction::out
                                                                                   : Direction::in;
  const int32_t most = pattern.links[0].most;
  terms.max_distance = most == UNBOUNDED ? INFINITY : static_cast<double>(most);
  return terms;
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

DEVICE bool edge_passes(const Machine &machine, uint32_t edge) {
  const Step &step = machine.steps[edge_step];
  return machine.passes(step.first_test,
                        LoneElement{held_edge(machine.ways[step.first_way].label, edge)});
}

// A path's entries: one for each node, and then the match.
struct PathEntries {
  Entry *entries;

  // Makes the entry of node i, with the first edge that leads there and passes. Each node may have
  // a thread of its own. `from` is the position of the node before, unless i is 0.
  DEVICE void make(const Machine &machine, int32_t i, Node from, Node position) const {
    if (i == 0) {
      machine.make_candidate(machine.root, 0, entries[0]);
      return;
    }
    const Step &step = machine.steps[edge_step];
    const Way *way = machine.ways + step.first_way;
    Entry &entry = entries[i];
    entry = {&entries[i - 1], entries, {}, way->to_id(position), 0, i, edge_step, way->label};
    for (; way < machine.ways + step.first_way + step.way_count; way++) {
      const Span span = way->edges_to({way->offsets[from], way->offsets[from + 1]}, entry.node);
      for (Offset place = span.first; place < span.last; place++) {
        entry.edge = way->by_target.edge(place);
        if (edge_passes(machine, entry.edge)) return;
      }
    }
    INVARIANT(false);
  }

  // Once all the nodes have their entries. The match has no step if a condition on the ends fails.
  DEVICE const Entry &finish(const Machine &machine, int64_t nodes) const {
    const Entry &last = entries[nodes - 1];
    Entry &match = entries[nodes];
    match = Machine::after(last, &last, machine.steps[leave_step], leave_step);
    match.node = last.node;
    if (!machine.passes_tests(entries[0]) || !machine.passes_tests(match)) match.step = no_step;
    return match;
  }
};

// The whole call as one job of a team, for a pair that is near. It returns the result's size.
struct NearPair {
  static constexpr int most_nodes = 255, most_words = 1 << 12;

  RowWriter writer;
  PairSearch search;
  const Node *start_id, *goal_id;
  PathEntries path;
  int64_t *words;
  int first_element;

  DEVICE int32_t operator()(Team &team) const {
    const Machine &machine = writer.machine;
    const Way &way = machine.ways[0];
    const Node start = way.from_position(*start_id), goal = way.from_position(*goal_id);
    if (start == goal) team.give_up();
    Levels forward(true);
    auto follows = [&](EdgeRef edge) { return edge_passes(machine, static_cast<uint32_t>(edge)); };
    const bool is_found = start != goal && start != no_node && goal != no_node &&
                          search.find_path(team, start, goal, forward, follows);
    const int nodes = is_found ? forward.depth() + 1 : 0;
    if (nodes > most_nodes) team.give_up();
    team.for_each(nodes, [&](int i) {
      int row = forward.row_of(nodes - 1, goal);
      while (forward.depth(row) > i) row = forward.parent(row);
      path.make(machine, i, i > 0 ? forward.node(forward.parent(row)) : no_node, forward.node(row));
    });
    team.for_each(1, [&](int) {
      words[0] = METHOD_SEARCH;
      words[1] = first_element;
      if (!is_found || path.finish(machine, nodes).step == no_step) return;
      const int64_t size = writer.write_row(path.entries + nodes, nullptr);
      if (size <= most_words) writer.write_row(path.entries + nodes, words + RESULT_HEADER_WORDS);
      team.count(static_cast<uint32_t>(size));
    });
    const int size = team.end_count();
    if (size > most_words) team.give_up();
    return RESULT_HEADER_WORDS + size;
  }
};

EdgeLists lists_for_team(const Graph &graph, Direction direction) {
  const Adjacency all = lists_of(graph, direction);
  return {direction, all.csr.offsets.data(), all.csr.targets.data(),
          all.edges.empty() ? nullptr : all.edges.data()};
}

bool is_one_pair(const Program &program, const Wish &wish) {
  return is_one_plain_edge(program, wish) && has_one_id(program, wish.first) &&
         has_one_id(program, wish.last);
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

Array<Entry> entries_along(const Machine &machine, const Reached &reached, Node goal,
                           int64_t nodes) {
  Array<Entry> entries(nodes + 1);
  const Array<Node> positions(nodes);
  for_each(1, [=] DEVICE(int64_t) {
    Place place = place_of_goal(reached, goal);
    for (int64_t i = nodes - 1; i >= 0; i--, place = reached.parent_place(place))
      positions[i] = reached.places.at(place).node;
  });
  const PathEntries path{entries.data()};
  for_each(nodes, [=] DEVICE(int64_t i) {
    path.make(machine, static_cast<int32_t>(i), i > 0 ? positions[i - 1] : no_node, positions[i]);
  });
  for_each(1, [=] DEVICE(int64_t) { path.finish(machine, nodes); });
  return entries;
}

Array<Node> positions_of_ends(const Way &way, const Node *start, const Node *goal) {
  return tabulate<Node>(
      2, [=] DEVICE(int64_t i) { return way.from_position(i == 0 ? *start : *goal); });
}

Array<Entry> passing(const Machine &machine, const Candidates &candidates) {
  const Selection found = select(candidates.size(), [=] DEVICE(int64_t i) {
    Entry entry;
    return candidates.make(machine, i, entry) && machine.passes_tests(entry);
  });
  return collect<Entry>(found, [=] DEVICE(int64_t i) {
    Entry entry;
    candidates.make(machine, i, entry);
    return entry;
  });
}

Array<uint64_t> ids_at(const Array<Entry> &entries) {
  return tabulate<uint64_t>(entries.size(), [=] DEVICE(int64_t i) { return entries[i].node; });
}

// The positions of those of the ids that the way has, once each.
Array<Node> distinct_positions(const Way &way, Array<uint64_t> ids, int bits) {
  sort_numbers(ids, bits);
  auto position = [=] DEVICE(int64_t i) { return way.from_position(static_cast<Node>(ids[i])); };
  const Selection firsts = select(ids.size(), [=] DEVICE(int64_t i) {
    return (i == 0 || ids[i - 1] != ids[i]) && position(i) != no_node;
  });
  return collect<Node>(firsts, position);
}

Array<uint64_t> ids_reached(const Way &way, const Reached &reached) {
  const Selection places = select(reached.places.size, [=] DEVICE(int64_t place) {
    return reached.contains(static_cast<Place>(place));
  });
  return collect<uint64_t>(places, [=] DEVICE(int64_t place) {
    return way.to_id(reached.places.at(static_cast<Place>(place)).node);
  });
}

// A match for each distinct id, unless a condition on it fails.
Array<Entry> matches_at(const Machine &machine, const Entry *start, Array<uint64_t> ids, int bits) {
  sort_numbers(ids, bits);
  return tabulate<Entry>(ids.size(), [=] DEVICE(int64_t i) {
    Entry match = Machine::after(*start, start, machine.steps[leave_step], leave_step);
    match.node = static_cast<Node>(ids[i]);
    if ((i > 0 && ids[i - 1] == ids[i]) || !machine.passes_tests(match)) match.step = no_step;
    return match;
  });
}

}  // namespace

Array<int64_t> try_near_pair(const Program &program, const RowWriter &writer, const Wish &wish) {
  if (!is_one_pair(program, wish) || small_budget() == 0) return {};
  const PropertyGraph &graph = *program.inputs[program.pattern.elements[the_edge].labels[0].input];
  if (graph.nodes.size() == 0) return {};
  const SearchTerms terms = terms_of(program.pattern, wish);
  const Array<Entry> entries(NearPair::most_nodes + 1);
  const Array<int64_t> words(RESULT_HEADER_WORDS + NearPair::most_words);
  const NearPair job{writer,
                     {{SmallInput{&graph}.overlay(), {}, {}, {}},
                      lists_for_team(graph, terms.direction),
                      lists_for_team(graph, opposite(terms.direction)),
                      terms.max_distance},
                     program.steps[scan_step].ids,
                     program.ids_of(wish.last)->data(),
                     {entries.data()},
                     words.data(),
                     wish.first};
  const int32_t size = run_team(job, {small_budget(), small_budget() / 2 + 16 * Team::least_steps});
  return size < 0 ? Array<int64_t>() : words.slice(0, size);
}

bool try_pair_search(const Program &program, const Machine &machine, const Wish &wish,
                     Answer &answer) {
  if (!is_one_pair(program, wish)) return false;
  const Pattern::Element &edge = program.pattern.elements[the_edge];
  PropertyGraph graph = *program.inputs[edge.labels[0].input];
  if (!convert_tests(program, graph.test)) return false;
  const Array<Node> ends = positions_of_ends(program.ways[0], program.steps[scan_step].ids,
                                             program.ids_of(wish.last)->data());
  const std::vector<Node> known = ends.read_all();
  if (known[0] == known[1]) return false;
  if (known[0] == no_node || known[1] == no_node) return true;

  const Reached reached = search(graph, terms_of(program.pattern, wish),
                                 {ends.slice(0, 1), true, ends.slice(1, 1), {}});
  const int64_t nodes = count_nodes(reached, known[1]);
  if (nodes == 0) return true;
  const Array<Entry> entries = entries_along(machine, reached, known[1], nodes);
  answer.add(addresses_of({entries.slice(nodes, 1)}));
  return true;
}

bool try_reach_search(const Program &program, const Machine &machine, const Wish &wish,
                      Answer &answer) {
  // A search of states can stop at a LIMIT.
  if (answer.rows_wanted() < Answer::most_words || !is_one_plain_edge(program, wish) ||
      !wants_only_ends(program, wish))
    return false;
  PropertyGraph graph = *program.inputs[program.pattern.elements[the_edge].labels[0].input];
  if (!convert_tests(program, graph.test)) return false;
  const Array<Entry> starts = passing(machine, first_candidates(machine));
  if (starts.empty()) return true;

  // If an edge must be taken, a start is an end only if the search comes back to it.
  const int32_t least = program.pattern.links[0].least;
  const Array<Entry> nearest =
      least == 0 ? starts : passing(machine, candidates_of(machine, {starts, {}}));
  SearchTerms terms = terms_of(program.pattern, wish);
  terms.max_distance -= least;
  terms.wants_parents = false;
  const Way &way = program.ways[0];
  const int bits = bits_for(program.space_of(wish.last).size() + 1);
  const Array<Node> origins = distinct_positions(way, ids_at(nearest), bits);
  Array<uint64_t> ends;
  if (!origins.empty()) ends = ids_reached(way, search(graph, terms, {origins, false, {}, {}}));
  if (least == 0) ends = concatenate<uint64_t>({ends, ids_at(starts)});  // the label may lack them
  const Array<Entry> matches = matches_at(machine, starts.data(), ends, bits);
  answer.add(addresses_of({matches}));
  return true;
}

}  // namespace gpugraph::patterns
