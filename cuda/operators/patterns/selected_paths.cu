// Cutting a path out of its pattern, searching it, and recording the matches. See selected_paths.h.
#include "operators/patterns/selected_paths.h"

#include "operators/patterns/plain_edge.h"
#include "operators/patterns/steps.h"

namespace gpugraph::patterns {
namespace {

// With 12 bytes for each, they are about as large as an answer may be.
constexpr int64_t most_records = Answer::most_words / 2;

void renumber_clause(Pattern::Clause &clause, int first) {
  for (Pattern::Operand *operand : {&clause.left, &clause.right})
    if (operand->element != NO_ELEMENT) operand->element -= first;
  for (Pattern::Clause &part : clause.parts) renumber_clause(part, first);
}

// Its elements and links are numbered from 0.
Pattern path_alone(const Pattern &whole, const Pattern::Path &path) {
  Pattern alone;
  alone.parts = {{PART_MATCH, 0}};
  alone.paths = {{path.mode, path.selector, path.k, 0, path.last - path.first}};
  int links_before = 0;
  for (const Pattern::Link &link : whole.links) {
    links_before += link.first < path.first;
    if (has(path.elements(), link.first))
      alone.links.push_back(
          {link.first - path.first, link.last - path.first, link.repeats, link.least, link.most});
  }
  for (const int number : Members{path.elements()}) {
    Pattern::Element &element = alone.elements.emplace_back(whole.elements[number]);
    element.path = element.part = 0;
    element.is_optional = false;
    if (element.group != no_link) element.group -= links_before;
  }
  for (const Pattern::Condition &each : whole.conditions) {
    if (!each.precedes_selector || (each.elements & path.elements()) == 0) continue;
    Pattern::Condition &condition = alone.conditions.emplace_back(each);
    renumber_clause(condition.clause, path.first);
    condition.elements >>= path.first;
    condition.part = 0;
    if (condition.group != no_link) condition.group -= links_before;
  }
  return alone;
}

void confine_node(Pattern &pattern, int node, int key_list) {
  Pattern::Condition condition{{CLAUSE_KEYS}, only(node)};
  condition.clause.left.element = node;
  condition.clause.number = key_list;
  pattern.conditions.push_back(condition);
}

std::vector<Move> moves_from(const Pattern &alone, int start) {
  std::vector<Move> moves{{start}};
  const auto count = static_cast<int>(alone.links.size());
  for (int i = 0; i < count; i++)
    moves.push_back(start == 0 ? Move{alone.links[i].last, i}
                               : Move{alone.links[count - 1 - i].first, count - 1 - i});
  return moves;
}

// The distinct ids that the chosen entries have for this node, ascending.
Array<Node> distinct_nodes(const Machine &machine, const Array<Entry> &entries,
                           const Selection &chosen, int node) {
  Array<uint64_t> ids = collect<uint64_t>(
      chosen, [=] DEVICE(int64_t i) { return machine.outer_node(&entries[i], node); });
  sort_numbers(ids, 31);
  return collect<Node>(
      select(ids.size(), [=] DEVICE(int64_t i) { return i == 0 || ids[i - 1] != ids[i]; }),
      [=] DEVICE(int64_t i) { return static_cast<Node>(ids[i]); });
}

// Some paths of a search, without their first entries, in the whole program's steps and labels.
struct Recording {
  Array<Recorded> records;
  Array<uint64_t> starts;  // by path: its first node
  Array<Offset> firsts;    // by path: its first record, among those of all the recordings
};

Recording record_paths(const Array<const Entry *> &matches, int steps_before, int labels_before,
                       int64_t records_before) {
  const Array<Offset> offsets = offsets_from_sizes(matches.size(), [=] DEVICE(int64_t i) {
    int64_t count = 0;
    for (const Entry *entry = matches[i]; entry->step > 1; entry = entry->parent) count++;
    return count;
  });
  const int64_t count = offsets.read(matches.size());
  if (records_before + count > most_records) throw too_many_matches();
  Recording made{Array<Recorded>(count), Array<uint64_t>(matches.size()),
                 Array<Offset>(matches.size())};
  for_each(matches.size(), [=] DEVICE(int64_t i) {
    const Entry *entry = matches[i];
    for (Offset place = offsets[i + 1] - 1; place >= offsets[i]; place--, entry = entry->parent)
      made.records[place] = {entry->node, entry->edge,
                             static_cast<int16_t>(entry->step + steps_before),
                             static_cast<int16_t>(entry->label + labels_before)};
    made.starts[i] = entry->node;
    made.firsts[i] = records_before + offsets[i];
  });
  return made;
}

// `start` is an element of the path alone. `whole_step` binds it in the whole program.
Recording search_alone(Program &alone, int start, int16_t whole_step, int labels_before) {
  const Pattern::Path &path = alone.pattern.paths[0];
  const Wish wish{path.selector, path.k, only(path.first) | only(path.last), start,
                  path.last - start};
  check_costs(alone);
  make_steps(alone, moves_from(alone.pattern, start), wish.kept, false);
  const Machine machine = alone.upload();

  std::vector<Array<Recorded>> records;
  std::vector<Array<uint64_t>> starts;
  std::vector<Array<Offset>> firsts;
  int64_t count = 0;
  Answer answer(alone, machine, [&](const Array<const Entry *> &matches) {
    const Recording made = record_paths(matches, whole_step - 1, labels_before, count);
    records.push_back(made.records);
    starts.push_back(made.starts);
    firsts.push_back(made.firsts);
    count += made.records.size();
  });
  if (!try_pair_search(alone, machine, wish, answer)) select_matches(alone, machine, wish, answer);
  alone.check_comparisons(machine);
  return {concatenate(records), concatenate(starts), concatenate(firsts)};
}

}  // namespace

SelectedPaths select_paths(const Program &program, const Machine &machine, int16_t step,
                           const Array<Entry> &entries) {
  const Selection chosen =
      select(entries.size(), [=] DEVICE(int64_t i) { return entries[i].step == step; });
  if (chosen.count == 0) return {};
  const Pattern::Path &path = program.pattern.paths[program.steps[step].path];
  const int start = program.steps[step].origin == path.first ? path.first : path.last;
  const int end = path.first + path.last - start;

  // A condition on the ends keeps or drops whole pairs, so it may come before the selector.
  Pattern pattern = path_alone(program.pattern, path);
  std::vector<Array<Node>> lists{distinct_nodes(machine, entries, chosen, start)};
  confine_node(pattern, start - path.first, program.key_list_count());
  for (const int node : Members{program.equals_of(end) & ~path.elements()})
    if (lists.size() == 1 && program.bindings[node].step < step)
      lists.push_back(distinct_nodes(machine, entries, chosen, node));
  if (lists.size() == 1 && program.ids_of(end) != nullptr) lists.push_back(*program.ids_of(end));
  if (lists.size() > 1) confine_node(pattern, end - path.first, program.key_list_count() + 1);

  Program alone(std::move(pattern), program, lists);
  Recording found = search_alone(alone, start - path.first, step, program.first_labels[path.first]);
  const Order order = sort_with_order(found.starts, 31);
  const Array<const Recorded *> firsts = tabulate<const Recorded *>(
      order.size(),
      [=] DEVICE(int64_t i) { return found.records.data() + found.firsts[order[i]]; });
  for_each_selected(chosen, [=] DEVICE(int64_t i, int64_t) {
    const auto node = static_cast<uint64_t>(entries[i].node);
    const int64_t first = lower_bound(found.starts, 0, order.size(), node);
    entries[i].paths = firsts.data() + first;
    entries[i].edge =
        static_cast<uint32_t>(lower_bound(found.starts, first, order.size(), node + 1) - first);
  });
  return {found.records, firsts};
}

}  // namespace gpugraph::patterns
