// The starts are searched in batches of bounded size.
//
// Where one match is wanted for each pair of ends, the search's best walk is that match, provided
// that it keeps to the path's mode. It nearly always does. The remaining pairs, and all pairs if
// several matches are wanted, have their paths ranked.
#include "operators/patterns/selection.h"

#include <algorithm>
#include <optional>
#include <set>

#include "operators/patterns/ranking.h"

namespace gpugraph::patterns {
namespace {

// A batch of several starts is halved if its search passes this many entries.
constexpr int64_t entries_per_batch = 1 << 22;
constexpr int64_t first_batch = 64;
constexpr int64_t unknown_count = INT64_MAX;

using Ends = std::pair<Node, Node>;

struct Sorted {
  Array<const Entry *> valid;
  Array<Goal> invalid;
};

Sorted sort_by_mode(const Machine &machine, const Array<const Entry *> &entries) {
  const Selection broken = select(entries.size(), [=] DEVICE(int64_t i) {
    if (!machine.is_match(*entries[i])) return false;
    for (const Entry *entry = entries[i]; entry != machine.root; entry = entry->parent)
      if (!machine.keeps_mode(*entry)) return true;
    return false;
  });
  if (broken.count == 0) return {entries, {}};
  return {
      collect<const Entry *>(
          select(entries.size(), [=] DEVICE(int64_t i) { return !broken.contains(i); }),
          [=] DEVICE(int64_t i) { return entries[i]; }),
      collect<Goal>(broken, [=] DEVICE(int64_t i) {
        return Goal{no_state, Machine::outer_entry(entries[i], 1)->node, entries[i]->node, 0, 0};
      })};
}

Arrival arrival_of(const Program &program) {
  const std::vector<Pattern::Condition> &conditions = program.pattern.conditions;
  for (const Pattern::Condition &each : conditions) {
    const Pattern::Clause &clause = each.clause;
    auto is_paired = [&](const Pattern::Condition &other) {
      return other.has_previous && other.group == each.group;
    };
    const int order = clause.outcomes & ~COMPARES_EQUAL, element = clause.left.element;
    if (clause.kind != CLAUSE_COMPARE || clause.left.is_previous == clause.right.is_previous ||
        each.elements != only(element) || !program.pattern.elements[element].is_edge ||
        program.pattern.links[each.group].last - program.pattern.links[each.group].first != 4 ||
        clause.words != 1 || !clause.ranges.empty() || clause.if_one_null || clause.if_both_null ||
        (order != COMPARES_LESS && order != COMPARES_GREATER) ||
        std::count_if(conditions.begin(), conditions.end(), is_paired) != 1)
      continue;
    // The side that is known already, when the next edge is tested.
    const bool is_left = clause.left.is_previous != program.bindings[element].is_reversed;
    return {static_cast<int8_t>(element),
            static_cast<int8_t>(is_left ? clause.left.slot : clause.right.slot),
            is_left != (order == COMPARES_LESS)};
  }
  return {};
}

class Selector {
 public:
  Selector(const Program &program, const Wish &wish, Answer &answer)
      : program_(program),
        wish_(wish),
        answer_(answer),
        ends_per_start_(count_ends()),
        is_weighted_(wish.selector == SELECT_CHEAPEST),
        has_mode_(program.steps.back().mode != MODE_WALK) {}

  void run(const Machine &all) {
    // Rows that do not tell their start apart are distinct only within one search.
    int64_t size = has(wish_.kept, wish_.first) ? first_batch : all.seed_count;
    for (int64_t first = 0; first < all.seed_count && !answer_.is_full();) {
      machine_ = all;
      machine_.first_seed = first;
      machine_.seed_count = lesser(size, all.seed_count - first);
      const std::optional<int64_t> entries = run_batch();
      if (!entries) {
        size = divide_up(machine_.seed_count, 4);
        continue;
      }
      first += machine_.seed_count;
      if (*entries < entries_per_batch / 8) size = lesser(4 * size, entries_per_batch);
    }
  }

 private:
  // The most final states that one start can have, if that is known.
  int64_t count_ends() const {
    if (wish_.kept != (only(wish_.first) | only(wish_.last))) return unknown_count;
    if (has(program_.equals_of(wish_.last), wish_.first)) return 1;
    const Array<Node> *listed = program_.ids_of(wish_.last);
    if (listed == nullptr) return unknown_count;
    std::vector<Node> ids = listed->read_all();
    ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
    return static_cast<int64_t>(ids.size()) - std::count(ids.begin(), ids.end(), no_node);
  }

  // With one group of varying length, an entry's depth tells its repetition.
  bool may_ignore_bounds() const {
    const std::vector<Pattern::Link> &links = program_.pattern.links;
    auto varies = [](const Pattern::Link &link) { return link.least != link.most; };
    return !is_weighted_ && std::count_if(links.begin(), links.end(), varies) <= 1;
  }

  bool has_all_ends(const StateSearch &search) const {
    return ends_per_start_ != unknown_count &&
           search.match_count() >= ends_per_start_ * machine_.seed_count;
  }

  // Advances until that is true. Returns false if the batch turns out to be too large.
  template <class IsEnough>
  bool advance_until(StateSearch &search, IsEnough is_enough, bool may_give_up) const {
    may_give_up &= machine_.seed_count > 1 && has(wish_.kept, wish_.first);
    while (!search.is_finished() && !is_enough()) {
      if (may_give_up && search.entry_count() > entries_per_batch) return false;
      search.advance();
    }
    return true;
  }

  // Returns the number of entries that it took, or nothing if the batch must be smaller.
  std::optional<int64_t> run_batch() {
    if (wish_.k > 1 || wish_.selector == SELECT_ALL_SHORTEST) return rank(std::nullopt);

    std::optional<StateSearch> search(std::in_place, machine_, is_weighted_, may_ignore_bounds(),
                                      is_weighted_ ? Arrival{} : arrival_of(program_));
    auto is_enough = [&] {
      if (is_weighted_)
        return has_all_ends(*search) && search->highest_match_cost() <= search->horizon();
      return has_all_ends(*search) ||
             (!has_mode_ && search->match_count() >= answer_.rows_wanted());
    };
    if (!advance_until(*search, is_enough, true)) return std::nullopt;
    const int64_t entries = search->entry_count();
    const Sorted best = has_mode_ ? sort_by_mode(machine_, search->best_entries())
                                  : Sorted{search->best_entries(), {}};
    answer_.add(best.valid);
    if (best.invalid.empty() || answer_.is_full()) return entries;

    search.reset();
    std::set<Ends> lacking;
    for (const Goal &goal : best.invalid.read_all()) lacking.insert({goal.start, goal.end});
    return greater(entries, *rank(lacking));
  }

  // For these pairs of ends, or for all. The search goes only as far as the paths need.
  std::optional<int64_t> rank(const std::optional<std::set<Ends>> &wanted) {
    StateSearch search(machine_, is_weighted_, false);
    auto has_ends = [&] {
      return has_all_ends(search) && search.highest_match_cost() < search.horizon();
    };
    if (!advance_until(search, has_ends, !wanted)) return std::nullopt;
    for (std::set<Ends> done; !rank_goals(search, wanted, done);) {
      const int64_t before = search.entry_count();
      advance_until(
          search, [&] { return search.entry_count() > 2 * before; }, false);
    }
    return search.entry_count();
  }

  // Returns whether all the goals are done.
  bool rank_goals(const StateSearch &search, const std::optional<std::set<Ends>> &wanted,
                  std::set<Ends> &done) {
    Transitions transitions(search);
    const bool only_ties = wish_.selector == SELECT_ALL_SHORTEST;
    if (only_ties && !has_mode_) answer_.expect(transitions.shortest_walk_count(search));
    PathBatch batch(program_, machine_, answer_);
    bool are_all_done = true;
    for (const Goal &goal : transitions.goals()) {
      const Ends ends{goal.start, goal.end};
      if (done.count(ends) != 0 || (wanted && wanted->count(ends) == 0)) continue;
      const Ranking ranking{program_, transitions, search.horizon(),
                            lesser(only_ties ? INT64_MAX : wish_.k, batch.rows_wanted()),
                            only_ties};
      // Paths are added as they are found only if the ranking is sure to be complete.
      const bool is_complete = search.is_finished() || (only_ties && !has_mode_) ||
                               rank_paths(ranking, goal, [](const RankedPath &) {});
      are_all_done &= is_complete;
      if (!is_complete) continue;
      rank_paths(ranking, goal, [&](const RankedPath &path) { batch.add(path); });
      if (!search.is_finished()) done.insert(ends);
    }
    batch.flush();
    return are_all_done || answer_.is_full();
  }

  const Program &program_;
  Wish wish_;
  Answer &answer_;
  int64_t ends_per_start_;
  bool is_weighted_, has_mode_;
  Machine machine_{};  // for the batch at hand
};

// The form that says whether a column has only costs that are legal.
struct LegalCosts {
  bool all_are;
};

DEVICE bool is_illegal(const AttributeView &costs, int64_t edge) {
  return costs.is_null(edge) || costs.words[edge] < 0 || costs.words[edge] == INT64_MAX;
}

bool has_only_legal(const AttributeView &costs, int64_t count) {
  return find_first(count, [=] DEVICE(int64_t edge) { return is_illegal(costs, edge); }) < 0;
}

void check_label(Program &program, int element, size_t number) {
  const Pattern::Element &own = program.pattern.elements[element];
  const PropertyGraph &graph = *program.inputs[own.labels[number].input];
  const int column = own.labels[number].columns[own.cost_slot];
  const Attribute &attribute = graph.extras[column];
  const AttributeView costs = view_of(attribute);
  const int64_t count = graph.out.edge_count();
  if (graph.derived<LegalCosts>(column, [&] { return LegalCosts{has_only_legal(costs, count)}; })
          .all_are)
    return;

  const int32_t test = program.add_own_tests(element);
  const Machine machine = program.upload();
  const auto label = static_cast<int16_t>(program.first_labels[element] + number);
  const int64_t edge = find_first(count, [=] DEVICE(int64_t i) {
    return is_illegal(costs, i) &&
           machine.passes(test, LoneElement{held_edge(label, static_cast<uint32_t>(i))});
  });
  if (edge < 0) return;

  const Csr out = graph.out;
  const int64_t source =
      find_first(out.node_count(), [=] DEVICE(int64_t i) { return out.offsets[i + 1] > edge; });
  const int toward = own.direction == POINTS_LEFT ? -1 : 1;
  auto name = [&](int node, int64_t position) {
    return key_index(graph, program.pattern.elements[node].key_type)
        .keys_at(filled<Node>(1, static_cast<Node>(position)))
        .text(0);
  };
  const std::string from = name(element - toward, source),
                    to = name(element + toward, out.targets.read(edge));
  if (attribute.size() == 0 || (!attribute.nulls.empty() && attribute.nulls.read(edge) != 0))
    throw Error(sqlstate::null_not_allowed, "the cost of the edge from %s to %s is NULL",
                from.c_str(), to.c_str())
        .with_hint("Leave such edges out, with a condition that their cost IS NOT NULL.");
  const int64_t code = attribute.values.read(edge);
  throw Error(sqlstate::invalid_argument,
              "the cost of the edge from %s to %s must be at least 0, not %s", from.c_str(),
              to.c_str(), number_text(code < 0 ? -bit_cast<double>(-code) : NAN).c_str())
      .with_hint("Leave such edges out with a condition, or change the COST.");
}

}  // namespace

void select_matches(const Program &program, const Machine &machine, const Wish &wish,
                    Answer &answer) {
  if (wish.k > 0) Selector(program, wish, answer).run(machine);
}

void check_costs(Program &program) {
  for (int element = 0; element < program.pattern.element_count(); element++) {
    const Pattern::Element &own = program.pattern.elements[element];
    for (size_t i = 0; own.cost_slot != NO_SLOT && i < own.labels.size(); i++)
      check_label(program, element, i);
  }
}

}  // namespace gpugraph::patterns
