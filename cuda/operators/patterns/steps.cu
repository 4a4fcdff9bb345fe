// Making a step for each scan, edge and end of a group, and giving each condition to the first step
// at which all of its elements are bound.
#include "operators/patterns/steps.h"

#include "operators/patterns/windows.h"

namespace gpugraph::patterns {
namespace {

class StepMaker {
 public:
  explicit StepMaker(Program &program)
      : program_(program),
        pattern_(program.pattern),
        steps_(program.steps),
        last_uses_(pattern_.elements.size()),
        origins_(pattern_.paths.size()),
        opens_(pattern_.parts.size(), no_step) {}

  void make(const std::vector<Move> &moves, ElementSet kept, bool uses_windows) {
    steps_.emplace_back();
    for (const Move &move : moves) {
      if (pattern_.elements[move.node].part != part_) open_part(pattern_.elements[move.node].part);
      if (move.link == no_link) {
        enter(move);
      } else if (pattern_.links[move.link].repeats) {
        repeat(move);
      } else {
        follow_once(move);
      }
    }
    while (part_ != 0) close_part();
    steps_.back().is_final = true;
    plan_replays();
    for (int16_t step = 1; step < count(); step++) add_tests(step);
    for (int element = 0; uses_windows && element < pattern_.element_count(); element++)
      if (pattern_.elements[element].is_edge) add_window(element);
    use(kept, count());
    for (int16_t step = 1; step < count(); step++) list_live(step);
    for (int16_t step = count() - 1; program_.is_folded && step > 0; step--) plan_folding(step);
  }

 private:
  int16_t count() const { return static_cast<int16_t>(steps_.size()); }

  // The elements must stay known until this step is taken.
  void use(ElementSet elements, int step) {
    for (int element = 0; element < pattern_.element_count(); element++)
      if (has(elements, element)) last_uses_[element] = greater(last_uses_[element], step);
  }

  void open_part(int part) {
    while (part_ != pattern_.parts[part].parent) close_part();
    Step step;
    step.kind = Step::Kind::open;
    step.enclosing_open = opens_[part_];
    part_ = part;
    steps_.back().onward = opens_[part] = count();
    for (int element = 0; element < pattern_.element_count(); element++)
      if (pattern_.elements[element].part == part) program_.bindings[element].open = count();
    for (const Pattern::Condition &each : pattern_.conditions)
      for (int element = 0; each.part == part && element < pattern_.element_count(); element++)
        if (has(each.elements, element) && pattern_.elements[element].is_optional &&
            pattern_.elements[element].part != part)
          step.required |= only(element);
    use(step.required, count() + 1);
    steps_.push_back(step);
  }

  // The steps of the parts within it keep their own open steps.
  void close_part() {
    const PartKind kind = pattern_.parts[part_].kind;
    for (int16_t step = opens_[part_]; step < count(); step++) {
      if (steps_[step].open != no_step) continue;
      steps_[step].part_kind = kind;
      steps_[step].open = opens_[part_];
      steps_[step].resume = count();
    }
    steps_.back().ends_part = true;
    if (kind == PART_OPTIONAL) steps_.back().onward = count();
    steps_.emplace_back().kind = Step::Kind::resume;
    part_ = pattern_.parts[part_].parent;
  }

  int16_t resume_of(int part) const { return steps_[opens_[part]].resume; }

  // The steps of such a path follow each other.
  void plan_replays() {
    for (int16_t number = 1; number + 1 < count(); number++) {
      Step &step = steps_[number];
      if (step.path < 0 || !pattern_.is_selected_apart(step.path)) continue;
      step.replays = steps_[number + 1].path == step.path;
      step.starts_replay = steps_[number - 1].path != step.path;
    }
  }

  // Adds a step that binds this node, after the last one.
  Step &add(Step::Kind kind, int node, int source) {
    const int path = pattern_.elements[node].path;
    Step step;
    step.kind = kind;
    step.source = static_cast<int8_t>(source);
    step.mode = pattern_.paths[path].mode;
    step.path = static_cast<int8_t>(path);
    step.origin = static_cast<int8_t>(origins_[path]);
    step.key_type = pattern_.elements[node].key_type;
    program_.bindings[node].step = steps_.back().onward = count();
    steps_.push_back(step);
    return steps_.back();
  }

  void enter(const Move &move) {
    origins_[pattern_.elements[move.node].path] = move.node;
    if (move.equal_to != NO_ELEMENT) {
      use(only(move.equal_to), count());
      add(Step::Kind::stay, move.node, move.equal_to);
      return;
    }
    const Array<Node> *ids = program_.ids_of(move.node);
    Step &step = add(Step::Kind::scan, move.node, NO_ELEMENT);
    step.ids = ids != nullptr ? ids->data() : nullptr;
    step.id_count = ids != nullptr ? ids->size() : program_.space_of(move.node).size();
  }

  // `toward` is 1 for following the edge from left to right, and otherwise -1.
  Step &add_edge(int edge, int toward, int source) {
    const Pattern::Element &own = pattern_.elements[edge];
    const Direction direction = program_.direction_of(edge, toward);
    program_.bindings[edge].step = count();
    Step &step = add(Step::Kind::edge, edge + toward, source);
    step.from_key_type = pattern_.elements[edge - toward].key_type;
    step.cost_slot = static_cast<int8_t>(own.cost_slot);
    step.first_way = static_cast<int32_t>(program_.ways.size());
    for (size_t label = 0; label < own.labels.size(); label++) {
      if (direction != Direction::in) program_.add_way(edge, toward, label, Direction::out, false);
      if (direction != Direction::out)
        program_.add_way(edge, toward, label, Direction::in, direction == Direction::both);
    }
    step.way_count = static_cast<int32_t>(program_.ways.size()) - step.first_way;
    return step;
  }

  // Lets the last step go straight to `node`, if its key is known by then.
  void aim(int node, int32_t repetition) {
    Step &step = steps_.back();
    for (int other = 0; other < pattern_.element_count(); other++) {
      if (other == node || !has(program_.equals_of(node), other) ||
          program_.bindings[other].step == no_step)
        continue;
      step.goal = static_cast<int8_t>(other);
      step.goal_repetition = repetition;
      use(only(other), count() - !step.is_in_group);
      return;
    }
    const Array<Node> *ids = program_.ids_of(node);
    if (ids == nullptr || ids->size() != 1) return;
    step.ids = ids->data();
    step.goal_repetition = repetition;
  }

  void follow_once(const Move &move) {
    const Pattern::Link &link = pattern_.links[move.link];
    const int toward = move.node == link.last ? 1 : -1, source = move.node - 2 * toward;
    use(only(source), count());
    add_edge(move.node - toward, toward, source);
    aim(move.node, 0);
  }

  void repeat(const Move &move) {
    const Pattern::Link &link = pattern_.links[move.link];
    const int toward = move.node == link.last ? 1 : -1;
    const int source = toward > 0 ? link.first : link.last;
    const int16_t first = count();
    use(only(source), first);
    program_.bindings[source + toward].step = first;
    program_.bindings[source + toward].is_before_edge = true;
    for (int edge = source + 2 * toward; edge != move.node; edge += 2 * toward) {
      Step &step = add_edge(edge, toward, source);
      step.is_in_group = true;
      step.least = link.least;
      step.most = link.most;
    }
    steps_[first].starts_repetition = true;
    aim(move.node, link.most);

    const int16_t leave = count();
    add(Step::Kind::stay, move.node, source);
    for (int before : {first - 1, leave - 1}) {
      steps_[before].onward = first;
      steps_[before].leave = leave;
      steps_[before].least = link.least;
      steps_[before].most = link.most;
    }
    for (int element = link.first + 1; element < link.last; element++) {
      program_.bindings[element].leave = leave;
      program_.bindings[element].is_reversed = toward < 0;
    }
  }

  int16_t step_for(const Pattern::Condition &condition) const {
    int16_t step = 1;
    for (int element = 0; element < pattern_.element_count(); element++)
      if (has(condition.elements, element)) step = greater(step, program_.bindings[element].step);
    for (const int element : Members{condition.tested_parts})
      step = greater(step, resume_of(pattern_.elements[element].part));
    return step;
  }

  void add_tests(int16_t number) {
    Step &step = steps_[number];
    step.first_late_test = static_cast<int32_t>(program_.late_tests.size());
    for (auto each = pattern_.conditions.rbegin(); each != pattern_.conditions.rend(); ++each) {
      if (step_for(*each) != number) continue;
      const Binding inner = each->group == no_link
                                ? Binding{}
                                : program_.bindings[pattern_.links[each->group].first + 1];
      use(each->elements, number);
      if (each->group == no_link || number < inner.leave) {
        step.first_test = program_.add_tests(*each, inner.is_reversed, step.first_test);
        // Each repetition needs the outer elements again.
        if (each->group != no_link) use(each->elements & outer_elements(), inner.leave);
        if (each->has_previous) in_pairs_ |= each->elements & ~outer_elements();
      } else {
        program_.late_tests.push_back({static_cast<int16_t>(inner.leave - 1), inner.leave,
                                       program_.add_tests(*each, inner.is_reversed, Test::passes)});
        step.late_test_count++;
      }
    }
  }

  void add_window(int edge) {
    const int16_t number = program_.bindings[edge].step;
    Step &step = steps_[number];
    if (step.goal_repetition == 0) return;
    std::vector<const Pattern::Condition *> conditions;
    for (const Pattern::Condition &each : pattern_.conditions)
      if (step_for(each) == number && each.group == pattern_.elements[edge].group)
        conditions.push_back(&each);
    ElementSet known = 0;
    for (int element = 0; element < pattern_.element_count(); element++)
      if (program_.bindings[element].step < number) known |= only(element);
    step.window =
        choose_window(program_, edge, conditions, known, program_.bindings[edge].is_reversed)
            .window;
    for (int32_t i = 0; i < step.way_count; i++)
      want_sorted_lists(program_, step.first_way + i, step.window.slot);
  }

  ElementSet outer_elements() const {
    ElementSet outer = 0;
    for (int element = 0; element < pattern_.element_count(); element++)
      if (pattern_.elements[element].group == no_link) outer |= only(element);
    return outer;
  }

  void list_live(int16_t number) {
    Step &step = steps_[number];
    step.first_live = static_cast<int32_t>(program_.live.size());
    for (int element = 0; element < pattern_.element_count(); element++) {
      const Binding binding = program_.bindings[element];
      const bool is_bound = binding.step <= number;
      const bool is_paired =
          has(in_pairs_, element) && step.is_in_group && group_end(number) == binding.leave;
      if (is_bound && (is_paired || number < last_uses_[element]))
        program_.live.push_back({static_cast<int8_t>(element), 0, 0});
      // Until a repetition is complete, it may still be compared with the one before.
      if (is_paired && number + 1 < binding.leave)
        program_.live.push_back({static_cast<int8_t>(element), 1, 0});
    }
    // Whether a tested part exists matters until the part around it ends.
    for (int part = 1; part < static_cast<int>(pattern_.parts.size()); part++) {
      const int parent = pattern_.parts[part].parent;
      if (pattern_.parts[part].kind == PART_TESTED && number >= resume_of(part) &&
          (parent == 0 || number < resume_of(parent)))
        program_.live.push_back({steps_[opens_[part] + 1].origin, 0, exists_slot});
    }
    step.live_count = static_cast<int32_t>(program_.live.size()) - step.first_live;
  }

  // Merging costs a hash table, so it is only for steps that leave few states.
  void plan_folding(int16_t number) {
    Step &step = steps_[number];
    bool binds_live = false, is_end_of_node = false, skips_loops = false;
    for (int element = 0; element < pattern_.element_count(); element++) {
      const Binding binding = program_.bindings[element];
      binds_live |= binding.step == number && last_uses_[element] > number;
      is_end_of_node |= !binding.is_edge && last_uses_[element] == number;
    }
    for (int32_t i = 0; i < step.way_count; i++)
      skips_loops |= program_.ways[step.first_way + i].skips_loops;
    step.counts = step.kind == Step::Kind::edge && !step.is_in_group && !binds_live;
    step.looks_at_each_edge =
        step.goal_repetition == 0 || step.first_test != Test::passes || skips_loops;
    step.merges = step.is_final || step.is_in_group ||
                  (may_repeat_states(number) &&
                   (state_size(number) <= 1 || (is_end_of_node && next_edge_branches(number))));
  }

  bool next_edge_branches(int16_t number) const {
    for (int next = number + 1; next < count(); next++) {
      const Step &step = steps_[next];
      if (step.kind == Step::Kind::scan) return true;
      if (step.kind == Step::Kind::edge) return !counts_at_once(step) && step.goal_repetition != 0;
    }
    return false;
  }

  // The number of live operands, of which equal nodes count as one, and tested parts as none.
  int state_size(int16_t number) const {
    ElementSet seen = 0;
    int size = 0;
    for (int32_t i = 0; i < steps_[number].live_count; i++) {
      const Operand operand = program_.live[steps_[number].first_live + i];
      if (operand.slot == exists_slot) continue;
      size += (program_.equals_of(operand.element) & seen) == 0;
      seen |= only(operand.element);
    }
    return size;
  }

  // Whether the step can bring entries into one state that were not in one before it.
  bool may_repeat_states(int16_t number) const {
    const Step &step = steps_[number], &before = steps_[number - 1];
    if (step.kind == Step::Kind::scan) return false;
    if (step.kind == Step::Kind::edge && !counts_at_once(step)) return true;
    if (step.kind == Step::Kind::resume && state_size(number) < state_size(open_before(number)))
      return true;
    return before.is_in_group || state_size(number) < state_size(number - 1);
  }

  // The open step of the part that this step resumes from.
  int16_t open_before(int16_t resume) const { return steps_[resume - 1].open; }

  static bool counts_at_once(const Step &step) { return step.counts && !step.looks_at_each_edge; }

  int16_t group_end(int16_t step) const {
    while (steps_[step].is_in_group) step++;
    return step;
  }

  Program &program_;
  const Pattern &pattern_;
  std::vector<Step> &steps_;
  std::vector<int> last_uses_;  // by element
  std::vector<int> origins_;    // by path
  int part_ = 0;
  std::vector<int16_t> opens_;  // by part
  ElementSet in_pairs_ = 0;     // those of a group that a condition with PREV mentions
};

}  // namespace

void make_steps(Program &program, const std::vector<Move> &moves, ElementSet kept,
                bool uses_windows) {
  StepMaker(program).make(moves, kept, uses_windows);
}

}  // namespace gpugraph::patterns
