// The rules that a typed sample is drawn by, and the nodes and edges that it consists of.
//
// A sampled node is a tree and a node id. Where seeds get neighbourhoods of their own, each seed is
// a tree, and the same node may be sampled once in each. Otherwise all nodes are in tree 0.
#pragma once

#include "forms/matrix.h"
#include "graph/arrivals.h"
#include "keys/node_ids.h"

namespace gpugraph {

// The entries of an adjacency that are never drawn. Trees may exclude different ones, and those
// that exclude the same entries form a group. An entry is tagged with a group by adding the group's
// base, which lies wholly above the entry's own bits, so one sorted list serves all groups.
struct Exclusions {
  Array<uint64_t> tagged;  // ascending and distinct
  Array<uint64_t> bases;   // by tree; empty if all trees are in the group with base 0
  uint64_t entry_mask = UINT64_MAX;

  DEVICE uint64_t tag(int64_t tree, Offset entry) const {
    return (bases.empty() ? 0 : bases[tree]) + static_cast<uint64_t>(entry);
  }
  DEVICE Offset untag(uint64_t entry) const { return static_cast<Offset>(entry & entry_mask); }

  // The next two take and return tagged entries.
  DEVICE int64_t count_before(uint64_t entry) const {
    return lower_bound(tagged, 0, tagged.size(), entry);
  }
  // The entry that has `rank` others between `first` and itself, not counting the excluded.
  DEVICE uint64_t skip(uint64_t first, int64_t rank) const {
    const uint64_t kept = first + rank - count_before(first);
    return kept +
           partition_point(0, tagged.size(), [&](int64_t i) { return tagged[i] - i <= kept; });
  }
};

// How nodes of one type draw edges that lead to nodes of another.
struct EdgeRule {
  size_t drawing_type = 0;
  size_t reached_type = 0;
  KeyIndex drawing_keys;  // both of the edges' graph
  KeyIndex reached_keys;
  Adjacency adjacency;
  Array<int64_t> times;  // of the entries of a Timeline; empty to draw regardless of time
  int64_t time_scale = 1;
  Exclusions excluded;
  Array<double> weight_sums;  // from sum_weights(); empty to draw evenly
  // In ticks, for the seeds of the drawing type, or empty. A seed draws nothing if this time is
  // after its tree's.
  Array<int64_t> seed_times;
  std::vector<int64_t> fanouts;  // equally many in all rules; -1 for no limit
};

// For each tree, in ticks: it draws edges with since < time <= until.
struct TimeSpans {
  Array<int64_t> until;
  Nullable<int64_t> since;  // empty or NULL for no limit
  bool includes_until = true;
};

struct SampleRules {
  std::vector<KeyList> seeds;  // for each node type; trees are numbered through them in this order
  std::vector<EdgeRule> edges;
  TimeSpans spans;
  bool disjoint = false;
  bool replace = false;
  bool induced = false;  // the edges are all those among the sampled nodes, as if from one hop
  Strategy strategy = Strategy::uniform;
  uint64_t seed = 0;
};

// The sampled nodes of one type, by number.
struct TreeNodes {
  Array<uint64_t> items;
  int id_bits;

  HOST_DEVICE int64_t size() const { return items.size(); }
  DEVICE int64_t tree(int64_t number) const {
    return static_cast<int64_t>(items[number] >> id_bits);
  }
  DEVICE int64_t id(int64_t number) const {
    return static_cast<int64_t>(items[number] & ((uint64_t{1} << id_bits) - 1));
  }
};

struct SampledNodes {
  NodeSpace space;
  Arrivals arrivals;
  int id_bits;
  std::vector<int64_t> hop_ends;  // the seeds' end first

  TreeNodes nodes() const { return {arrivals.items(), id_bits}; }
};

// The edges of one type that one hop drew, in the order of the nodes that drew them. The arrays may
// be longer than size().
struct HopEdges {
  Segments segments;  // one for each node of the frontier
  int64_t first_number = 0;
  Array<Offset> entries;
  Array<Node> reached_numbers;

  HOST_DEVICE int64_t size() const { return segments.total; }
  DEVICE int64_t drawing_number(int64_t i) const { return first_number + segments.owner(i); }
};

// A sample has fewer hops than there are fan-outs if some hop reached no new node.
struct TypedSample {
  std::vector<SampledNodes> nodes;
  std::vector<std::vector<HopEdges>> edges;  // by type and hop
};

}  // namespace gpugraph
