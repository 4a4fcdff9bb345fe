// Closing wedges on the GPU. A warp takes a tile. It keeps the thirds and their counts in shared
// memory, and reads each second node's list side by side, so global atomics number by the edge and
// not by the triangle.
#include "primitives/wedges.h"

namespace gpugraph {
namespace {

constexpr int wedge_lanes = 32;
constexpr unsigned whole_warp = ~0U;
constexpr int wedge_warps = 4;
// Searches that a lane runs at once, to hide the latency of each step.
constexpr int lane_searches = 4;

static_assert((wedge_chunk & (wedge_chunk - 1)) == 0, "padding must stay within a chunk");

struct Thirds {
  Node nodes[wedge_chunk];  // padded to a power of two with a value above every node
  int hits[wedge_chunk];
};

// Counts each candidate that is among the thirds, and returns to every lane how many are.
__device__ int match(Thirds &thirds, int padded, const Node *candidates, int count, int lane) {
  int matches = 0;
  for (int done = 0; done < count; done += wedge_lanes * lane_searches) {
    Node wanted[lane_searches];
    int place[lane_searches];
#pragma unroll
    for (int k = 0; k < lane_searches; k++) {
      int i = done + k * wedge_lanes + lane;
      wanted[k] = i < count ? __ldg(candidates + i) : no_node;
      place[k] = 0;
    }
#pragma unroll
    for (int step = wedge_chunk / 2; step > 0; step /= 2) {
      if (step >= padded) continue;
#pragma unroll
      for (int k = 0; k < lane_searches; k++)
        if (thirds.nodes[place[k] + step] <= wanted[k]) place[k] += step;
    }
#pragma unroll
    for (int k = 0; k < lane_searches; k++) {
      bool found = thirds.nodes[place[k]] == wanted[k];
      if (found) atomicAdd(&thirds.hits[place[k]], 1);
      matches += __popc(__ballot_sync(whole_warp, found));
    }
  }
  return matches;
}

__global__ void __launch_bounds__(wedge_warps *wedge_lanes)
    close_wedges_kernel(Wedges wedges, int64_t first, int64_t last, Tally tally) {
  __shared__ Thirds block_thirds[wedge_warps];
  int warp = threadIdx.x / wedge_lanes, lane = threadIdx.x % wedge_lanes;
  int64_t index = first + int64_t{blockIdx.x} * wedge_warps + warp;
  if (index >= last) return;

  const WedgeTile tile = wedges.tile(index);
  Thirds &thirds = block_thirds[warp];
  int padded = 1;
  while (padded < tile.third_count) padded *= 2;
  for (int i = lane; i < padded; i += wedge_lanes) {
    thirds.nodes[i] = i < tile.third_count ? wedges.targets[tile.thirds + i] : INT32_MAX;
    thirds.hits[i] = 0;
  }
  __syncwarp();

  int apex_hits = 0;
  for (int done = 0; done < tile.second_count; done += wedge_lanes) {
    // Each lane looks up one second node; then the warp serves the lanes in turn.
    Node second = no_node;
    Wedges::Range range{0, 0};
    if (done + lane < tile.second_count) {
      second = wedges.targets[tile.seconds + done + lane];
      range = wedges.candidates(tile, second);
    }
    int second_hits = 0;
    for (unsigned waiting = __ballot_sync(whole_warp, range.count > 0); waiting != 0;
         waiting &= waiting - 1) {
      int served = __ffs(waiting) - 1;
      const Node *candidates = wedges.targets.data() + __shfl_sync(whole_warp, range.first, served);
      int matches =
          match(thirds, padded, candidates, __shfl_sync(whole_warp, range.count, served), lane);
      if (lane == served) second_hits = matches;
      apex_hits += matches;
    }
    tally.add(index, second, second_hits);
  }

  __syncwarp();
  for (int i = lane; i < tile.third_count; i += wedge_lanes)
    tally.add(index, thirds.nodes[i], thirds.hits[i]);
  if (lane == 0) tally.add(index, tile.apex, apex_hits);
}

}  // namespace

void close_wedges(const Wedges &wedges, int64_t first, int64_t last, const Tally &tally) {
  if (first == last) return;
  check_cancelled();
  close_wedges_kernel<<<divide_up(last - first, wedge_warps), wedge_warps * wedge_lanes, 0,
                        backend::stream()>>>(wedges, first, last, tally);
  CUDA_CHECK(cudaGetLastError());
}

}  // namespace gpugraph
