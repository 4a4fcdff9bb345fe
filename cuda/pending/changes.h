// The changes that are pending on a base, which is a graph or a map that stays as it is.
//
// The host keeps their net effect in sorted lists, and the device has what kernels need of those.
// Adding rows makes new lists from the old ones, so its time follows the number of pending rows and
// not the size of the base.
#pragma once

#include <optional>

#include "pending/packed_lists.h"

namespace gpugraph {

class Changes {
 public:
  explicit Changes(const RowShape &shape) : journal_{shape, {}, {}} {}

  // These changes and then `rows`. Nothing if that is too much to leave pending, or if a merge
  // would raise an error, as for a removed row that is not there. Waits for the device.
  std::optional<Changes> with(const Input &base, const Journal &rows) const;

  const Journal &journal() const { return journal_; }
  // Whether it is time to merge them, although more could still be added.
  bool have_grown() const;

  // Valid while this object lives.
  OverlayLists lists() const;
  AttributeViews attributes() const;

  // How many more nodes there are than in the base.
  int64_t added_nodes() const { return added_nodes_; }
  // Whether every added edge has a finite weight of at least 0.
  bool has_plain_lengths() const { return has_plain_lengths_; }
  int64_t bytes() const { return on_device_.bytes(); }

  // The net effect, as a merge takes it.
  struct Rows {
    Table table;
    int64_t removed;
  };
  Rows rows_to_merge() const;

 private:
  // Equal rows, which were added more often than removed or the other way round.
  struct NetRow {
    Node ends[2];  // no_node for NULL. A map's row has its key at both.
    RowAt row;
    int32_t net;
    int64_t equal_rows;  // this and the next are as in LocatedRow
    Offset first;
  };

  struct Tally {
    Node node;
    int32_t net;
    int64_t mentions;  // as in LocatedEnd
  };

  class Builder;

  Journal journal_;
  std::vector<NewKey> new_keys_;
  std::vector<NetRow> net_rows_[2];  // by source, and by target
  std::vector<Tally> tallies_;       // of the nodes that the journal names, ascending
  PackedLists on_device_;
  int64_t added_nodes_ = 0;
  bool has_plain_lengths_ = true;
};

}  // namespace gpugraph
