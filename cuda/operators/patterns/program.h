// The tables of a Machine while the host makes them, and the owner of their copy on the device.
//
// The constructor binds the pattern to its inputs. order.h then chooses the order in which to bind
// the elements, and steps.h makes the steps.
#pragma once

#include "forms/matrix.h"
#include "graph/properties.h"
#include "operators/patterns/machine.h"

namespace gpugraph::patterns {

// The label's edges, as each node lists them in this direction.
Adjacency lists_of(const Graph &graph, Direction direction);

struct Program {
  // What the host knows of a Way.
  struct WaySource {
    const PropertyGraph *graph;
    const Pattern::Label *label;
    Direction direction;
    int64_t size;            // of its lists together
    int sorted_column = -1;  // the property by which its lists are worth sorting
  };

  const Pattern pattern;
  const std::vector<const PropertyGraph *> inputs;

  std::vector<Binding> bindings;
  std::vector<Property> properties;
  std::vector<BoundLabel> labels;
  std::vector<int> first_labels;  // by element
  std::vector<Way> ways;
  std::vector<WaySource> way_sources;
  std::vector<Test> tests;
  std::vector<ValueRange> ranges;
  std::vector<Bound> bounds;
  std::vector<LateTest> late_tests;
  std::vector<Step> steps;
  std::vector<Operand> live;
  bool is_folded = false;  // see Machine

  // Throws 23505 if a node's label repeats a key.
  Program(Pattern pattern, std::vector<const PropertyGraph *> inputs,
          const std::vector<KeyList> &keys);

  // For a piece of another program's pattern. It has that program's ids and lists of keys, and
  // after those some more lists of ascending ids.
  Program(Pattern piece, const Program &whole, const std::vector<Array<Node>> &more_lists);

  int key_list_count() const { return static_cast<int>(key_lists_.size()); }

  const KeySpace &space_of(int element) const { return space(pattern.elements[element].key_type); }
  const KeySpace &space(ColumnType type) const {
    return spaces_[type == TYPE_INT64 ? 0 : type == TYPE_UUID ? 1 : 2];
  }

  // The ids to which a condition confines this outer node, or null.
  const Array<Node> *ids_of(int element) const;
  // The outer nodes that conditions make equal to this one, which is among them.
  ElementSet equals_of(int element) const { return equals_[element]; }

  // The direction in which its labels list an edge, seen from the node beside it. `toward` is 1 for
  // following the edge from left to right, and otherwise -1.
  Direction direction_of(int edge, int toward) const;
  // `label` counts the edge's own labels. May build the label's lists for that direction.
  void add_way(int edge, int toward, size_t label, Direction direction, bool skips_loops);
  bool lacks_sorted_lists(int32_t way) const {
    return way_sources[way].sorted_column >= 0 && ways[way].values == nullptr;
  }

  // These add tests that lead to `next` if they pass, and return the first. A condition with PREV
  // becomes two: one for each repetition alone, and one for each two that follow each other.
  int32_t add_tests(const Pattern::Condition &condition, bool is_reversed, int32_t next);
  // The conditions that mention no other element, for a LoneElement.
  int32_t add_own_tests(int element);

  // Copies the tables as they now are. The machine is valid as long as the program.
  Machine upload();
  // Throws if a kernel has met values that it could not compare. May wait for the device.
  void check_comparisons(const Tester &tester) const;

 private:
  enum class Previous { is_true, is_back, is_ahead };

  void bind_labels(int element);
  void find_key_lists(const Pattern::Clause &clause, const std::vector<KeyList> &keys);
  void find_equals();
  int32_t add_clause(const Pattern::Clause &clause, Previous previous, int32_t if_true,
                     int32_t if_false);

  KeySpace spaces_[3];
  std::vector<Array<Node>> key_lists_;
  std::vector<ElementSet> equals_;
  // A copy to the device may still be reading the host's bytes, so those are kept too.
  std::vector<std::pair<std::vector<uint8_t>, Array<uint8_t>>> uploads_;
};

}  // namespace gpugraph::patterns
