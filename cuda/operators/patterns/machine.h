// A pattern as kernels run it: a list of steps, each of which binds a node and perhaps an edge.
//
// A partial match is an Entry, which says what its last step bound and points to the partial match
// that it extends. So matches share their beginnings, and extending one takes constant memory. An
// entry's candidates are the ways to take one more step, and are numbered so that a kernel can give
// each to a thread of its own. Listing and searching both consist of trying candidates.
//
// For MATCH (a)-[t:e]->{1,3}(b), begun at a, the steps are:
//
//     0  root
//     1  scan   binds a, to each key of a list or of all the inputs
//     2  edge   binds t and the node after it; is followed by itself up to 3 times, or by step 3
//     3  stay   binds b, to the node where the entry is
//
// A later part of the pattern lies between an `open` step and a `resume` step. A match of the part
// marks its open entry. Once all that follows from an open entry has been tried, a second pass lets
// the entry itself resume: for EXISTS if it is marked, for a tested part in any case, and otherwise
// if it is not marked. Parts may lie within parts.
//
// Nothing here keeps memory alive: Program owns the tables, and the caller owns the entries.
#pragma once

#include "operators/patterns/spread.h"
#include "operators/patterns/tester.h"

namespace gpugraph::patterns {

// One entry of a path that a selector has chosen. The path's later ones follow it in memory.
struct Recorded {
  Node node;
  uint32_t edge;
  int16_t step, label;
};

struct Entry {
  const Entry *parent;
  const Entry *anchor;  // the nearest ancestor that is not within a group
  union {
    double cost;                   // in a search
    uint64_t matches;              // in a folded listing: how many partial matches it stands for
    const Recorded *const *paths;  // at the first node of a selected path: those that begin there
    const Recorded *record;        // later in such a path: what the entry repeats
  };
  Node node;        // an id
  uint32_t edge;    // of an open entry: its mark; beside `paths`: their number
  int32_t repeats;  // within a group: which repetition this is, from 1
  int16_t step;     // no_step for a candidate that failed
  int16_t label;    // of the edge
};

constexpr int64_t edges_counted_together = 32;

// A test of each repetition of a group, which must wait for an element that is bound later.
struct LateTest {
  int16_t last_step, leave;
  int32_t first;
};

struct Step {
  enum class Kind : uint8_t { root, scan, stay, edge, open, resume };

  Kind kind = Kind::root;
  bool is_in_group = false, starts_repetition = false, is_final = false;
  // The next steps. If there is a `leave`, the number of repetitions so far decides between them.
  int16_t onward = no_step, leave = no_step;
  int32_t least = 0, most = 0;

  int8_t source = NO_ELEMENT;  // the node to start from, unless the parent is within the group
  int32_t first_way = 0, way_count = 0;
  int8_t cost_slot = NO_SLOT;
  // A scan tries each of these ascending ids, or without them each id below the count.
  const Node *ids = nullptr;
  int64_t id_count = 0;
  // In this repetition only the edges to one node can lead to a match, and they are found by binary
  // search. The node is that of an element, or the only one of `ids`.
  int32_t goal_repetition = -1;
  int8_t goal = NO_ELEMENT;
  Window window;

  int32_t first_test = Test::passes;
  int32_t first_late_test = 0, late_test_count = 0;

  PathMode mode = MODE_WALK;
  int8_t path = -1;
  int8_t origin = NO_ELEMENT;  // the path's node that is bound first
  uint8_t key_type = TYPE_INT64, from_key_type = TYPE_INT64;

  // Of the steps in a later part, and of its open step.
  PartKind part_kind = PART_MATCH;
  int16_t open = no_step, resume = no_step;
  int16_t enclosing_open = no_step;  // of an open step: that of the part around its own
  bool ends_part = false;
  ElementSet required = 0;  // the optional elements of other parts that the part mentions

  // Of all but the last step of a path that is selected apart: its entries' candidates are
  // Recorded.
  bool replays = false, starts_replay = false;

  // The operands on which later steps depend.
  int32_t first_live = 0, live_count = 0;
  // In a folded listing. The edges of a step that counts are never made into entries of their own.
  bool counts = false, merges = false;
  bool looks_at_each_edge = false;  // to count them, it has a candidate for each few
};

struct Machine : Tester {
  const LateTest *late_tests;
  const Step *steps;
  const Operand *live;
  const Entry *root;
  const Pattern::Field *fields;
  int32_t field_count;
  // The first scan tries only these of its candidates.
  int64_t first_seed, seed_count;
  // Whether an entry may stand for several partial matches, which no later step could tell apart.
  bool is_folded;
  bool writes_counts;
  bool is_second_pass;

  // Finding what is bound.

  // If the step was optional and not taken, this gives an entry of an earlier step.
  static DEVICE const Entry *outer_entry(const Entry *entry, int16_t step) {
    while (entry->step > step) entry = entry->anchor;
    return entry;
  }

  DEVICE bool is_bound(const Entry *entry, int element) const {
    const Binding binding = bindings[element];
    const int16_t step = binding.leave != no_step ? binding.leave : binding.step;
    return !binding.is_optional || outer_entry(entry, step)->step == step;
  }

  // For the element's part, which is tested and has been resumed from.
  DEVICE bool part_exists(const Entry *entry, int element) const {
    return outer_entry(entry, bindings[element].open)->edge != 0;
  }

  DEVICE Node outer_node(const Entry *entry, int element) const {
    return outer_entry(entry, bindings[element].step)->node;
  }

  DEVICE Node start_of(const Entry *parent, const Step &step) const {
    return steps[parent->step].is_in_group ? parent->node : outer_node(parent, step.source);
  }

  DEVICE Node node_in(const Entry *entry, int element) const {
    return bindings[element].is_before_edge ? start_of(entry->parent, steps[entry->step])
                                            : entry->node;
  }

  // `entry` is the one that binds the element.
  DEVICE Held held_in(const Entry *entry, int element) const {
    return bindings[element].is_edge ? held_edge(entry->label, entry->edge)
                                     : static_cast<Held>(node_in(entry, element));
  }

  // A partial match as a Tester takes it. It finds the elements of a group from `inner`, and the
  // others from `outer`.
  struct Scope {
    const Machine &machine;
    const Entry *inner, *outer;

    DEVICE bool is_first_repetition() const { return inner->repeats == 1; }

    // The operand's repetition must exist.
    DEVICE Held operator()(Operand operand) const {
      const Binding &binding = machine.bindings[operand.element];
      if (operand.slot == exists_slot) return machine.part_exists(outer, operand.element);
      if (binding.leave == no_step)
        return machine.held_in(outer_entry(outer, binding.step), operand.element);
      const int32_t repeats = inner->repeats - operand.back;
      INVARIANT(repeats > 0);
      const Entry *entry = inner;
      while (entry->step != binding.step || entry->repeats != repeats) entry = entry->parent;
      return machine.held_in(entry, operand.element);
    }
  };

  DEVICE Scope scope_of(const Entry &entry) const { return {*this, &entry, &entry}; }

  // Calls visit(entry) for each entry of this step in a group, from the last that was made.
  template <class Visit>
  DEVICE void each_repetition(const Entry *entry, int16_t step, int16_t leave, Visit visit) const {
    for (entry = outer_entry(entry, leave)->parent; entry->repeats > 0; entry = entry->parent)
      if (entry->step == step) visit(entry);
  }

  DEVICE Cell cell_in(const Entry *entry, int element, int slot) const {
    return cell_of(held_in(entry, element), element, slot);
  }

  // Testing.

  DEVICE bool passes_tests(const Entry &entry) const {
    const Step &step = steps[entry.step];
    bool passes_all = passes(step.first_test, scope_of(entry));
    for (int32_t i = 0; passes_all && i < step.late_test_count; i++) {
      const LateTest late = late_tests[step.first_late_test + i];
      each_repetition(&entry, late.last_step, late.leave, [&](const Entry *inner) {
        passes_all = passes_all && passes(late.first, Scope{*this, inner, &entry});
      });
    }
    return passes_all;
  }

  // Whether the path still keeps to its mode with this entry, if it did without.
  DEVICE bool keeps_mode(const Entry &entry) const {
    const Step &step = steps[entry.step];
    if (step.mode == MODE_WALK || step.kind != Step::Kind::edge) return true;
    const Entry *origin = outer_entry(&entry, bindings[step.origin].step);
    auto is_at = [&](const Entry *a, const Entry *b) {
      return a->node == b->node && steps[a->step].key_type == steps[b->step].key_type;
    };
    if (step.mode == MODE_ACYCLIC && is_at(&entry, origin)) return false;
    for (const Entry *other = entry.parent; other != origin; other = other->parent) {
      const Step &earlier = steps[other->step];
      if (earlier.path != step.path || earlier.kind != Step::Kind::edge) continue;
      if (step.mode == MODE_TRAIL
              ? other->edge == entry.edge && labels[other->label].input == labels[entry.label].input
              : is_at(other, &entry) || is_at(other, origin))
        return false;
    }
    return true;
  }

  // Candidates.

  // An entry for the step, without its node and edge. `address` is where kernels find the parent.
  static HOST_DEVICE Entry after(const Entry &parent, const Entry *address, const Step &step,
                                 int16_t number) {
    const int32_t repeats = step.is_in_group ? parent.repeats + step.starts_repetition : 0;
    Entry entry;
    entry.matches = parent.matches;  // or the cost
    entry.parent = address;
    entry.anchor = parent.repeats > 0 ? parent.anchor : address;
    entry.node = no_node;
    entry.edge = 0;
    entry.repeats = repeats;
    entry.step = number;
    entry.label = -1;
    return entry;
  }

  struct Choices {
    int16_t onward, leave;
  };

  DEVICE Choices choices_of(const Entry &entry) const {
    if (entry.step == no_step) return {no_step, no_step};
    const Step &step = steps[entry.step];
    if (is_second_pass) {
      const bool resumes =
          step.kind == Step::Kind::open &&
          (step.part_kind == PART_TESTED || (entry.edge != 0) == (step.part_kind == PART_EXISTS));
      return {resumes ? step.resume : no_step, no_step};
    }
    for (ElementSet left = step.required; left != 0; left &= left - 1)
      if (!is_bound(&entry, 63 - leading_zeros(left & -left))) return {no_step, no_step};
    if (step.leave == no_step) return {step.onward, no_step};
    return {entry.repeats < step.most ? step.onward : no_step,
            entry.repeats >= step.least ? step.leave : no_step};
  }

  struct Edges {
    Span span;
    OrderedLists lists;
  };

  // The edges of one way that might extend a partial match. `next` is the entry that would take
  // one.
  DEVICE Edges edges_for(const Entry &next, const Way &way, Node from) const {
    const Step &step = steps[next.step];
    const Span all = way.edges_of(from);
    if (step.goal_repetition == next.repeats)
      return {way.edges_to(
                  all, step.goal == NO_ELEMENT ? step.ids[0] : outer_node(next.parent, step.goal)),
              way.by_target};
    if (way.values == nullptr) return {all, way.by_target};
    return {edges_within(way, all, step.window, scope_of(next)), way.by_value};
  }

  DEVICE bool replays_after(const Entry &entry) const {
    return entry.step != no_step && steps[entry.step].replays && !is_second_pass;
  }

  DEVICE Entry replayed(const Entry *parent, int64_t number) const {
    const Recorded *record =
        steps[parent->step].starts_replay ? parent->paths[number] : parent->record + 1;
    Entry entry = after(*parent, parent, steps[record->step], record->step);
    entry.record = record;
    entry.node = record->node;
    entry.edge = record->edge;
    entry.label = record->label;
    return entry;
  }

  DEVICE int64_t candidate_count(const Entry *parent) const {
    if (replays_after(*parent)) return steps[parent->step].starts_replay ? parent->edge : 1;
    const Choices choices = choices_of(*parent);
    int64_t count = choices.leave != no_step;
    if (choices.onward == no_step) return count;
    const Step &step = steps[choices.onward];
    if (step.kind == Step::Kind::scan) return parent == root ? seed_count : step.id_count;
    if (step.kind != Step::Kind::edge) return 1;
    const int64_t edges = edge_count(after(*parent, parent, step, choices.onward));
    if (!step.counts) return count + edges;
    return step.looks_at_each_edge ? divide_up(edges, edges_counted_together) : edges > 0;
  }

  DEVICE int64_t edge_count(const Entry &next) const {
    const Step &step = steps[next.step];
    const Node from = start_of(next.parent, step);
    int64_t count = 0;
    for (int32_t i = 0; i < step.way_count; i++)
      count += edges_for(next, ways[step.first_way + i], from).span.size();
    return count;
  }

  // Gives the entry the edge of this number. Returns false if another way has that edge.
  DEVICE bool take_edge(const Step &step, int64_t number, Entry &entry) const {
    const Node from = start_of(entry.parent, step);
    for (const Way *way = ways + step.first_way;; way++) {
      const Edges edges = edges_for(entry, *way, from);
      if (number >= edges.span.size()) {
        number -= edges.span.size();
        continue;
      }
      const Offset place = edges.span.first + number;
      entry.node = way->to_id(edges.lists.targets[place]);
      entry.edge = edges.lists.edge(place);
      entry.label = way->label;
      return !way->skips_loops || entry.node != from;
    }
  }

  // Makes the entry stand for those of the candidate's edges that pass.
  DEVICE bool count_edges(const Step &step, int64_t number, Entry &entry) const {
    uint64_t passing = edge_count(entry);
    if (step.looks_at_each_edge) {
      const int64_t first = number * edges_counted_together;
      const int64_t last = lesser<int64_t>(first + edges_counted_together, passing);
      passing = 0;
      for (int64_t i = first; i < last; i++)
        passing += take_edge(step, i, entry) && passes_tests(entry);
    }
    entry.matches = product_of_counts(entry.matches, passing);
    return passing > 0;
  }

  // Makes the candidate of this number. Returns false if there is no such node or edge after all.
  // The entry has yet to be tested.
  DEVICE bool make_candidate(const Entry *parent, int64_t number, Entry &entry) const {
    if (replays_after(*parent)) {
      entry = replayed(parent, number);
      return true;
    }
    const Choices choices = choices_of(*parent);
    if (choices.leave != no_step) number--;
    const int16_t chosen = number < 0 ? choices.leave : choices.onward;
    const Step &step = steps[chosen];
    entry = after(*parent, parent, step, chosen);
    if (step.kind == Step::Kind::edge)
      return step.counts ? count_edges(step, number, entry) : take_edge(step, number, entry);
    if (step.kind == Step::Kind::scan) {
      if (parent == root) number += first_seed;
      entry.node = step.ids == nullptr ? static_cast<Node>(number) : step.ids[number];
      return step.ids == nullptr || entry.node != (number == 0 ? no_node : step.ids[number - 1]);
    }
    if (step.kind == Step::Kind::stay) entry.node = start_of(parent, step);
    return true;
  }

  // For a candidate that has been made. A step that counts has tested its edges already.
  DEVICE bool accepts(const Entry &entry) const {
    return (steps[entry.step].counts || passes_tests(entry)) && keeps_mode(entry);
  }

  // For an entry that has passed: notes a match of its part. Returns whether to go on from it.
  DEVICE bool goes_on_in_part(const Entry &entry) const {
    const Step &step = steps[entry.step];
    if (step.open == no_step || step.kind == Step::Kind::open) return true;
    uint32_t &mark = const_cast<Entry *>(outer_entry(entry.parent, step.open))->edge;
    if (step.ends_part) atomic_store(mark, 1U);
    return step.part_kind == PART_OPTIONAL || (!step.ends_part && atomic_load(mark) == 0);
  }

  DEVICE bool is_match(const Entry &entry) const {
    return entry.step != no_step && steps[entry.step].is_final;
  }
};

// Some entries, which lie either side by side or anywhere.
struct Entries {
  Array<Entry> items;
  Array<const Entry *> addresses;

  HOST_DEVICE int64_t size() const { return items.size() + addresses.size(); }
  DEVICE const Entry *operator[](int64_t i) const {
    return addresses.empty() ? items.data() + i : addresses[i];
  }
};

// The candidates of some entries, laid end to end.
struct Candidates {
  Entries parents;
  Spread spread;

  int64_t size() const { return spread.size(); }

  DEVICE bool make(const Machine &machine, int64_t i, Entry &entry) const {
    if (parents.size() == 0) return machine.make_candidate(machine.root, i, entry);
    const int64_t owner = spread.owner(i);
    return machine.make_candidate(parents[owner], i - spread.first(owner), entry);
  }
};

// Those of the root.
inline Candidates first_candidates(const Machine &machine) {
  return {{}, {{{}, {}, machine.seed_count}}};
}

// Waits for the device.
Candidates candidates_of(const Machine &machine, const Entries &parents);

// The addresses of all the entries of these arrays, in order.
Array<const Entry *> addresses_of(const std::vector<Array<Entry>> &levels);

}  // namespace gpugraph::patterns
