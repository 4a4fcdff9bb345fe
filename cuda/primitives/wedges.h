// The inner loop of triangle counting.
//
// Each node lists lower nodes only, in ascending order. So a triangle is found once: at its highest
// node, the apex, whose list holds a second node and a third that the second lists too. Lists are
// cut into chunks, and a tile of work takes its second nodes from one chunk and its thirds from
// one.
#pragma once

#include "primitives/segments.h"

namespace gpugraph {

constexpr int wedge_chunk = 256;

struct WedgeTile {
  Node apex;
  Offset seconds;  // where each chunk starts
  Offset thirds;
  int second_count;
  int third_count;
  Node low;  // the thirds lie in [low, high)
  Node high;
};

struct Wedges {
  struct Range {
    Offset first;
    int count;
  };

  Array<Offset> offsets;
  Array<Node> targets;
  Segments tiles;  // of each apex

  DEVICE static int64_t tiles_for(int64_t list_size) {
    int64_t chunks = divide_up(list_size, wedge_chunk);
    return list_size < 2 ? 0 : chunks * (chunks + 1) / 2;
  }

  DEVICE WedgeTile tile(int64_t index) const {
    int64_t apex = tiles.owner(index);
    int64_t second_chunk = 0, third_chunk = index - tiles.offsets[apex];
    while (third_chunk > second_chunk) third_chunk -= ++second_chunk;

    WedgeTile tile;
    tile.apex = static_cast<Node>(apex);
    tile.seconds = offsets[apex] + second_chunk * wedge_chunk;
    tile.thirds = offsets[apex] + third_chunk * wedge_chunk;
    tile.second_count =
        static_cast<int>(lesser<int64_t>(offsets[apex + 1] - tile.seconds, wedge_chunk));
    tile.third_count =
        static_cast<int>(lesser<int64_t>(offsets[apex + 1] - tile.thirds, wedge_chunk));
    tile.low = third_chunk == 0 ? 0 : targets[tile.thirds];
    tile.high = targets[tile.thirds + tile.third_count - 1] + 1;
    return tile;
  }

  // The part of a second node's list that lies in [low, high). Most tiles need neither search.
  DEVICE Range candidates(const WedgeTile &tile, Node second) const {
    Offset first = offsets[second], last = offsets[second + 1];
    if (tile.low > 0) first = lower_bound(targets, first, last, tile.low);
    if (tile.high < second) last = lower_bound(targets, first, last, tile.high);
    return {first, static_cast<int>(last - first)};
  }
};

// A count for each node. The lowest nodes are the hubs, at which most additions aim, so each of
// those has several counters.
struct Tally {
  static constexpr int64_t copies = 32;
  static constexpr int64_t tiles_per_copy = 16;

  int64_t hubs;
  Array<int64_t> hub_counts;
  Array<int64_t> counts;

  explicit Tally(int64_t nodes)
      : hubs(lesser<int64_t>(nodes / copies, 4096)),
        hub_counts(zeros<int64_t>(hubs * copies)),
        counts(zeros<int64_t>(nodes)) {}

  DEVICE void add(int64_t tile, Node node, int64_t amount) const {
    if (amount == 0) return;
    int64_t copy = tile / tiles_per_copy % copies;
    atomic_add(node < hubs ? hub_counts[copy * hubs + node] : counts[node], amount);
  }

  DEVICE int64_t total(Node node) const {
    int64_t sum = counts[node];
    if (node < hubs)
      for (int64_t copy = 0; copy < copies; copy++) sum += hub_counts[copy * hubs + node];
    return sum;
  }
};

// Adds the triangles of the tiles [first, last) to each of their three nodes, in one launch.
void close_wedges(const Wedges &wedges, int64_t first, int64_t last, const Tally &tally);

}  // namespace gpugraph
