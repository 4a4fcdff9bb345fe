// Choosing a window, and sorting a label's lists by a property. See windows.h.
#include "operators/patterns/windows.h"

#include "forms/matrix.h"
#include "primitives/reduce.h"

namespace gpugraph::patterns {
namespace {

// The lists have the offsets of the label's Adjacency. NULL counts as the greatest value.
struct ListsByValue {
  Array<Node> targets;
  Array<uint32_t> edges;
  Array<int64_t> values;
};

// How many edges calls have tested for want of a ListsByValue.
struct EdgesTested {
  std::shared_ptr<std::atomic<int64_t>> count = std::make_shared<std::atomic<int64_t>>(0);
};

struct EitherBits {
  DEVICE uint64_t operator()(uint64_t a, uint64_t b) const { return a | b; }
};

ListsByValue sort_by_value(const Adjacency &lists, const AttributeView &property) {
  const int64_t count = lists.csr.edge_count();
  auto value = [=] DEVICE(int64_t place) {
    return property.is_null(lists.edge(place)) ? INT64_MAX : property.words[lists.edge(place)];
  };
  Array<uint64_t> numbers =
      tabulate<uint64_t>(count, [=] DEVICE(int64_t place) { return sortable(value(place)); });
  auto difference = [=] DEVICE(int64_t place) { return numbers[place] ^ numbers[0]; };
  const uint64_t differing = reduce(count, uint64_t{0}, difference, EitherBits{}).read(0);
  Order order = sort_with_order(numbers, differing == 0 ? 0 : 64 - __builtin_clzll(differing));
  numbers = {};
  const Array<Node> owners = lists.csr.sources();
  sort_order_by(order, bits_for(lists.csr.node_count()),
                [=] DEVICE(uint32_t place) { return owners[place]; });
  return {gather(lists.csr.targets, order),
          lists.edges.empty() ? order : gather(lists.edges, order),
          tabulate<int64_t>(count, [=] DEVICE(int64_t i) { return value(order[i]); })};
}

int variant_of(const Program::WaySource &source) {
  return 3 * source.sorted_column + static_cast<int>(source.direction);
}

void use_lists(Way &way, const ListsByValue &lists) {
  way.by_value = {lists.targets.data(), lists.edges.data()};
  way.values = lists.values.data();
}

uint8_t mirrored(int outcomes) {
  return static_cast<uint8_t>((outcomes & COMPARES_EQUAL) |
                              ((outcomes & COMPARES_LESS) != 0 ? COMPARES_GREATER : 0) |
                              ((outcomes & COMPARES_GREATER) != 0 ? COMPARES_LESS : 0));
}

// A window on one slot, while conditions are added to it.
struct WindowDraft {
  int edge, slot;
  WindowChoice choice = {};
  std::vector<Bound> bounds = {};
  int worth = 0;

  void add_range(const Pattern::Condition &condition) {
    const Pattern::Clause &clause = condition.clause;
    if (clause.left.element != edge || clause.left.slot != slot || clause.left.is_previous ||
        clause.ranges.empty())
      return;
    const int64_t least = clause.ranges.front().least.high;
    const int64_t greatest = clause.ranges.back().greatest.high;
    if (least == INT64_MIN && greatest == INT64_MAX) return;
    choice.window.least = greater(choice.window.least, least);
    choice.window.greatest = lesser(choice.window.greatest, greatest);
    if (clause.ranges.size() == 1) choice.implied.push_back(&condition);
    worth++;
  }

  void add_comparison(const Pattern::Condition &condition, ElementSet known, bool is_reversed) {
    const Pattern::Clause &clause = condition.clause;
    if (!clause.ranges.empty() || clause.outcomes == (COMPARES_LESS | COMPARES_GREATER)) return;
    auto is_back = [&](const Pattern::Operand &operand) {
      return operand.is_previous != (is_reversed && condition.has_previous);
    };
    for (const bool is_left : {true, false}) {
      const Pattern::Operand &own = is_left ? clause.left : clause.right;
      const Pattern::Operand &other = is_left ? clause.right : clause.left;
      if (own.element != edge || own.slot != slot || is_back(own) ||
          (condition.has_previous ? own.is_previous == other.is_previous
                                  : !has(known, other.element)))
        continue;
      bounds.push_back(
          {{static_cast<int8_t>(other.element), static_cast<int8_t>(is_back(other)),
            static_cast<int8_t>(other.slot)},
           is_left ? static_cast<uint8_t>(clause.outcomes) : mirrored(clause.outcomes)});
      choice.implied.push_back(&condition);
      worth += 2;
    }
  }
};

}  // namespace

WindowChoice choose_window(Program &program, int edge,
                           const std::vector<const Pattern::Condition *> &conditions,
                           ElementSet known, bool is_reversed) {
  WindowDraft best{edge, NO_SLOT};
  for (int slot = 0; slot < program.pattern.elements[edge].slots; slot++) {
    WindowDraft draft{edge, slot};
    for (const Pattern::Condition *each : conditions) {
      const Pattern::Clause &clause = each->clause;
      if (clause.words != 1 || clause.if_one_null || clause.if_both_null) continue;
      if (clause.kind == CLAUSE_RANGES) draft.add_range(*each);
      // An outer element has no previous repetition, whichever way the group is followed.
      const bool is_mixed = each->has_previous && clause.kind == CLAUSE_COMPARE &&
                            program.pattern.elements[clause.left.element].group !=
                                program.pattern.elements[clause.right.element].group;
      if (clause.kind == CLAUSE_COMPARE && !is_mixed)
        draft.add_comparison(*each, known, is_reversed);
    }
    if (draft.worth > best.worth) best = draft;
  }
  best.choice.window.slot = static_cast<int8_t>(best.slot);
  best.choice.window.first_bound = static_cast<int32_t>(program.bounds.size());
  best.choice.window.bound_count = static_cast<int32_t>(best.bounds.size());
  program.bounds.insert(program.bounds.end(), best.bounds.begin(), best.bounds.end());
  return best.choice;
}

void want_sorted_lists(Program &program, int32_t way, int slot) {
  Program::WaySource &source = program.way_sources[way];
  if (slot == NO_SLOT || source.graph->out.edge_count() == 0) return;
  source.sorted_column = source.label->columns[slot];
  if (const auto *lists = source.graph->derived_if_built<ListsByValue>(variant_of(source)))
    use_lists(program.ways[way], *lists);
}

bool sort_lists_if_due(Program &program, int32_t way, int64_t edges) {
  if (!program.lacks_sorted_lists(way)) return false;
  const Program::WaySource &source = program.way_sources[way];
  const PropertyGraph &graph = *source.graph;
  const int64_t all = graph.out.edge_count();
  const auto &tested = graph.derived<EdgesTested>(variant_of(source), [] { return EdgesTested{}; });
  if ((*tested.count += lesser(edges, all)) < all) return false;
  use_lists(program.ways[way], graph.derived<ListsByValue>(variant_of(source), [&] {
    return sort_by_value(lists_of(graph, source.direction),
                         view_of(graph.extras[source.sorted_column]));
  }));
  return true;
}

}  // namespace gpugraph::patterns
