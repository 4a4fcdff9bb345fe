// A graph as a team walks it: the base's edges, less those that pending changes have removed, plus
// those that they have added, as far as they pass the call's condition.
#pragma once

#include "graph/edge_test.h"
#include "pending/overlay.h"
#include "runtime/enums.h"
#include "small/work.h"

namespace gpugraph {

// An edge's position in the base, or for an added edge the complement of its place in the journal.
using EdgeRef = int64_t;
constexpr EdgeRef no_edge = INT64_MIN;

// The base's edges in one direction, as in an Adjacency. It keeps nothing alive.
struct EdgeLists {
  Direction direction;
  const Offset *offsets;
  const Node *targets;
  const uint32_t *edges;  // null if an entry is its own edge
};

// One edge, as seen from one of its ends.
struct Entry {
  Node neighbour;  // no_node if the edge has been removed, or fails the condition
  EdgeRef edge;
};

struct SmallGraph {
  // Each of these pairs has an item for the base's edges, and one for the added edges.
  struct Test {
    Mailed<EdgeTest::Step> steps[2];
    Mailed<ValueRange> lists;
    int32_t first = EdgeTest::passes;
  };

  Overlay nodes;
  AttributeViews attributes[2];
  Test test;
  AttributeView lone_marks;  // of a shared copy

  DEVICE bool is_null(EdgeRef edge, Attributes::Place place) const {
    return attributes[edge < 0].columns[place].is_null(index_of(edge));
  }
  DEVICE int64_t word(EdgeRef edge, Attributes::Place place) const {
    return attributes[edge < 0].columns[place].words[index_of(edge)];
  }
  DEVICE double weight(EdgeRef edge) const {
    return bit_cast<double>(word(edge, Attributes::weight));
  }
  // Writes an id or a weight, or NULL for no_edge.
  DEVICE void write(const ResultRow &row, int column, EdgeRef edge, Attributes::Place place) const {
    if (!row.wants(column)) return;
    if (edge == no_edge || is_null(edge, place)) return row.set_null(column);
    row.set(column, word(edge, place));
  }
  // As a Graph orders parallel edges.
  DEVICE int compare_edges(EdgeRef a, EdgeRef b) const {
    return compare(attributes[a < 0], index_of(a), attributes[b < 0], index_of(b));
  }

  // Whether the arrays hold edges that fail the condition, or lone rows in the guise of self-loops.
  DEVICE bool hides_edges() const {
    return test.first != EdgeTest::passes || lone_marks.words != nullptr;
  }

  // A node's entries lie in up to three ranges, called sides: one in the base, and one in each list
  // of added edges that the direction takes.
  DEVICE int sides(const EdgeLists &lists) const {
    return nodes.added[0].size == 0 ? 1 : lists.direction == Direction::both ? 3 : 2;
  }

  // no_node has none.
  DEVICE Overlay::Range range(const EdgeLists &lists, Node node, int side) const {
    if (node == no_node) return {0, 0};
    if (side > 0) return nodes.added_at(node, end_of(lists, side));
    const Node position = nodes.position_of(node);
    if (position < 0) return {0, 0};
    return {lists.offsets[position], lists.offsets[position + 1] - lists.offsets[position]};
  }

  // The entry at this place within a range of that side. A self-loop is listed once.
  DEVICE Entry entry(const Team &team, const EdgeLists &lists, int side, Offset place) const {
    if (side > 0) {
      const AddedEdge added = nodes.added[end_of(lists, side)][place];
      const EdgeRef edge = ~EdgeRef{added.row};
      const bool is_repeat = side == 2 && added.own == added.other;
      return {!is_repeat && passes(team, edge) ? added.other : no_node, edge};
    }
    const Node target = lists.targets[place];
    const EdgeRef edge = lists.edges == nullptr ? place : lists.edges[place];
    const bool is_there = lone_marks.is_null(edge) && !nodes.removed.contains(edge);
    return {is_there && passes(team, edge) ? nodes.node_at(target) : no_node, edge};
  }

  // As best_edges in forms/edge_lengths.h, for one step that the graph has. One thread does it all.
  DEVICE EdgeRef best_edge(const Team &team, const EdgeLists &lists, bool weighted, Node from,
                           Node to) const {
    EdgeRef best = no_edge;
    for (int side = 0; side < sides(lists); side++) {
      const Overlay::Range all = range(lists, from, side);
      const Offset last = all.first + all.count;
      auto neighbour = [&](Offset place) {
        return side == 0 ? nodes.node_at(lists.targets[place])
                         : nodes.added[end_of(lists, side)][place].other;
      };
      Offset place = partition_point(all.first, last, [&](Offset i) { return neighbour(i) < to; });
      for (; place < last && neighbour(place) == to; place++) {
        const Entry found = entry(team, lists, side, place);
        if (found.neighbour != no_node && is_better(found.edge, best, weighted)) best = found.edge;
      }
    }
    return best;
  }

 private:
  DEVICE static int64_t index_of(EdgeRef edge) { return edge < 0 ? ~edge : edge; }
  DEVICE static int end_of(const EdgeLists &lists, int side) {
    return lists.direction == Direction::in ? 1 : side - 1;
  }

  DEVICE bool passes(const Team &team, EdgeRef edge) const {
    if (test.first < 0) return test.first == EdgeTest::passes;
    return EdgeTest::follow(test.steps[edge < 0].in(team), test.lists.in(team), test.first,
                            index_of(edge));
  }

  DEVICE bool is_better(EdgeRef edge, EdgeRef best, bool weighted) const {
    if (best == no_edge) return true;
    if (weighted && weight(edge) != weight(best)) return weight(edge) < weight(best);
    if (is_null(edge, Attributes::id)) return false;
    return is_null(best, Attributes::id) || word(edge, Attributes::id) < word(best, Attributes::id);
  }
};

// The entries of some nodes, laid end to end to be worked on by edge. Its memory is borrowed.
class Entries {
 public:
  // node_of(i) may be no_node.
  template <class NodeOf>
  DEVICE Entries(Team &team, const SmallGraph &graph, const EdgeLists &lists, int count,
                 const NodeOf &node_of)
      : graph_(graph),
        lists_(lists),
        sides_(graph.sides(lists)),
        ranges_(count * sides_),
        offsets_(team.borrow<int32_t>(ranges_ + 1)),
        firsts_(team.borrow<Offset>(ranges_)) {
    size_ = team.offsets_from_sizes(offsets_, ranges_, [&](int i) {
      const Overlay::Range range = graph.range(lists, node_of(i / sides_), i % sides_);
      firsts_[i] = range.first;
      return range.count;
    });
  }

  // Counts the entries of edges that are not the graph's too.
  DEVICE int most() const { return size_; }

  // A loop that calls visit(i, entry) for each of the graph's edges at node i.
  template <class Visit>
  DEVICE void for_each(Team &team, const Visit &visit) const {
    team.for_each_in_segments(offsets_, ranges_, size_, [&](int range, int k) {
      const int i = sides_ == 1 ? range : range / sides_;
      const Entry entry = graph_.entry(team, lists_, range - i * sides_, firsts_[range] + k);
      if (entry.neighbour != no_node) visit(i, entry);
    });
  }

 private:
  const SmallGraph &graph_;
  const EdgeLists &lists_;
  int sides_;
  int ranges_;
  int32_t *offsets_;
  Offset *firsts_;
  int size_ = 0;
};

// The distinct keys of a list, and their nodes.
struct FoundKeys {
  Node *nodes;        // by item; no_node for NULL, for a repeat and for a key that the graph lacks
  uint8_t *is_first;  // by item: whether it is not NULL, and differs from all before it

  DEVICE FoundKeys(Team &team, const Overlay &graph, const SmallList &list)
      : nodes(team.take<Node>(list.size)), is_first(team.take<uint8_t>(list.size)) {
    auto compare_items = [&](int a, int b) {
      const bool a_is_null = list.is_null(team, a), b_is_null = list.is_null(team, b);
      if (a_is_null || b_is_null) return a_is_null - b_is_null;
      return graph.base.compare_keys(list.key(team, a), list.key(team, b));
    };
    const Team::Mark mark = team.mark();
    auto *order = team.borrow<int32_t>(list.size);
    team.for_each(list.size, [&](int i) { order[i] = i; });
    team.sort(order, list.size, [&](int a, int b) {
      const int outcome = compare_items(a, b);
      return outcome != 0 ? outcome < 0 : a < b;
    });
    team.for_each(list.size, [&](int i) {
      const int item = order[i];
      is_first[item] =
          !list.is_null(team, item) && (i == 0 || compare_items(order[i - 1], item) != 0);
      nodes[item] = is_first[item] != 0 ? graph.find(list.key(team, item)) : no_node;
    });
    team.give_back(mark);
  }
};

}  // namespace gpugraph
