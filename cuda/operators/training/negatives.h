// Drawing nodes that a source has no edge to.
#pragma once

#include "forms/timeline.h"
#include "runtime/enums.h"

namespace gpugraph {

// The nodes to draw from. The nodes that exist at any time are a prefix of the list.
struct Candidates {
  KeyIndex index;
  int64_t count;
  Array<Node> positions;  // in `index`; empty if that is all of them, in order
  Array<int64_t> times;   // ascending; empty if they always exist
  int64_t time_scale;

  DEVICE Node position(int64_t rank) const {
    return positions.empty() ? static_cast<Node>(rank) : positions[rank];
  }
  // How many exist at until[i], in ticks.
  DEVICE int64_t count_at(const Array<int64_t> &until, int64_t i) const {
    if (times.empty()) return count;
    const int64_t latest = from_ticks(until[i], time_scale);
    return partition_point(0, count, [&](int64_t rank) { return times[rank] <= latest; });
  }
};

inline Candidates all_candidates(const KeyIndex &index) { return {index, index.size(), {}, {}, 1}; }
Candidates timed_candidates(const NodeTimes &times);
// The graph's nodes that have an edge in this direction.
Candidates end_candidates(const Graph &graph, Direction direction, ColumnType key_type);

// The graph's edges, which may not be drawn. Where they have times, an edge forbids its pair only
// at its own time: a later edge must not decide what is drawn, and an earlier one may well not
// recur.
struct RealEdges {
  PairEdges pairs;
  KeyIndex source_keys;  // both of the graph
  KeyIndex target_keys;
  bool is_reversed;   // the graph stores them from target to source
  bool has_one_type;  // so a source may not be its own target

  // `position` is the source's in the graph, or no_node.
  DEVICE bool forbid(const AnyKey &source, Node position, const AnyKey &target,
                     int64_t ticks) const {
    if (has_one_type && source == target) return true;
    const Node other = position == no_node ? no_node : target_keys.find(target);
    return is_reversed ? pairs.has_edge(other, position, ticks)
                       : pairs.has_edge(position, other, ticks);
  }
};

// The supervision edges, which need not be in the graph. Negative i belongs to edge i % size, and
// is never that edge. Both lists may be empty.
struct Positives {
  KeyList sources;
  KeyList targets;

  DEVICE bool forbid(int64_t negative, const AnyKey &source, const AnyKey &target) const {
    if (sources.size() == 0) return false;
    const int64_t own = negative % sources.size();
    return targets[own] == target && sources[own] == source;
  }
};

struct NegativeRules {
  RealEdges edges;
  Positives positives;
  Candidates targets;
  Array<int64_t> until;  // for each source, in ticks; empty without time
  uint64_t seed;

  DEVICE int64_t ticks(int64_t source) const { return until.empty() ? 0 : until[source]; }
};

// For each source in turn, `amount` even and independent draws, as positions in the candidates'
// index. All are no_node for a source that is NULL or has no candidate left. Waits for the device.
Array<Node> draw_negatives(const NegativeRules &rules, const KeyList &sources, int64_t amount);

// Sources for `count` negative pairs, each as likely as it has possible targets, so that the pairs
// are even among all that are no edges. Where hardly any pair is left, a source may have no target.
Array<Node> draw_negative_sources(const NegativeRules &rules, const Candidates &sources,
                                  int64_t count);

}  // namespace gpugraph
