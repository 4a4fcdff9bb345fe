// The nodes that a team's search has reached, level by level. Each is a row, and the rows ascend by
// depth and then by node. A row's parent is the smallest node of the level before that offered it,
// so ties fall as they do in search/search_terms.h.
#pragma once

#include "small/graph.h"
#include "small/node_table.h"

namespace gpugraph {

class Levels {
 public:
  static constexpr int no_row = -1;

  DEVICE explicit Levels(bool has_parents) : has_parents_(has_parents) {}

  DEVICE int rows() const { return rows_; }
  DEVICE int depth() const { return depth_; }            // of the last level; the starts have 0
  DEVICE int last_level() const { return last_level_; }  // its first row
  DEVICE int last_level_size() const { return rows_ - last_level_; }

  DEVICE Node node(int row) const { return nodes_[row]; }
  DEVICE int depth(int row) const { return depths_[row]; }
  DEVICE int parent(int row) const { return has_parents_ ? parents_[row] : no_row; }

  DEVICE bool contains(Node node) const { return seen_.find(node) >= 0; }
  // The first row that is not before this node at this depth.
  DEVICE int place_of(int depth, Node node) const {
    return static_cast<int>(partition_point(0, rows_, [&](int64_t row) {
      return depths_[row] != depth ? depths_[row] < depth : nodes_[row] < node;
    }));
  }
  DEVICE int row_of(int depth, Node node) const {
    const int row = place_of(depth, node);
    return row < rows_ && depths_[row] == depth && nodes_[row] == node ? row : no_row;
  }

  // Adds a level of the nodes that are offered and are in no level yet. loop(offer) runs one of the
  // team's loops, which calls offer(parent_row, node) at most `most` times. It may be run twice.
  template <class Loop>
  DEVICE void add_level(Team &team, int most, const Loop &loop) {
    reserve(team, int64_t{rows_} + most);
    last_level_ = rows_;
    depth_++;
    loop([&](int, Node node) {
      if (!seen_.insert(node).is_new) return;
      const int row = last_level_ + team.count();
      nodes_[row] = node;
      depths_[row] = static_cast<uint16_t>(depth_);
      if (has_parents_) parents_[row] = depth_ == 0 ? no_row : INT32_MAX;
    });
    const int found = team.end_count();
    team.sort(nodes_ + last_level_, found);
    if (has_parents_ && depth_ > 0) {
      loop([&](int parent_row, Node node) {
        const int64_t row = partition_point(last_level_, last_level_ + found,
                                            [&](int64_t each) { return nodes_[each] < node; });
        if (row < last_level_ + found && nodes_[row] == node) lower_to(parents_[row], parent_row);
      });
    }
    rows_ += found;
  }

  // node_of(i) may be no_node, and may repeat.
  template <class NodeOf>
  DEVICE void add_starts(Team &team, int count, const NodeOf &node_of) {
    add_level(team, count, [&](const auto &offer) {
      team.for_each(count, [&](int i) {
        if (node_of(i) != no_node) offer(no_row, node_of(i));
      });
    });
  }

  // Adds the level that `entries`, which are the last level's, lead to where follows(row, entry).
  template <class Follows>
  DEVICE void advance(Team &team, const Entries &entries, const Follows &follows) {
    const int first = last_level_;
    add_level(team, entries.most(), [&](const auto &offer) {
      entries.for_each(team, [&](int i, const Entry &entry) {
        if (follows(first + i, entry)) offer(first + i, entry.neighbour);
      });
    });
  }

 private:
  DEVICE void reserve(Team &team, int64_t rows) {
    if (depth_ == UINT16_MAX) team.give_up();
    seen_.reserve(team, rows);
    if (rows <= capacity_) return;
    capacity_ = greater<int64_t>(greater(rows, 2 * capacity_), 320);
    const Levels old = *this;
    nodes_ = team.take<Node>(capacity_);
    depths_ = team.take<uint16_t>(capacity_);
    parents_ = has_parents_ ? team.take<int32_t>(capacity_) : nullptr;
    if (rows_ == 0) return;
    team.for_each(rows_, [&](int row) {
      nodes_[row] = old.nodes_[row];
      depths_[row] = old.depths_[row];
      if (has_parents_) parents_[row] = old.parents_[row];
    });
  }

  bool has_parents_;
  NodeTable seen_;
  Node *nodes_ = nullptr;
  uint16_t *depths_ = nullptr;
  int32_t *parents_ = nullptr;
  int64_t capacity_ = 0;
  int rows_ = 0;
  int last_level_ = 0;
  int depth_ = -1;
};

}  // namespace gpugraph
