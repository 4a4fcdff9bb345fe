// Counting ballots on the GPU: a warp takes a piece, and keeps its table in shared memory.
#include "primitives/ballots.h"
#include "primitives/reduce.h"

namespace gpugraph {
namespace {

constexpr int warp_lanes = 32;
constexpr int block_warps = 4;
constexpr int block_threads = block_warps * warp_lanes;
constexpr int lane_edges = piece_edges / warp_lanes;
constexpr int slots_per_edge = 2;

// Each sum is kept in halves, since shared memory adds only 32 bits atomically in hardware.
struct PieceTable {
  Node labels[slots_per_edge * piece_edges];
  uint32_t low[slots_per_edge * piece_edges];
  uint32_t high[slots_per_edge * piece_edges];

  __device__ void add(uint32_t slots, Node label, int64_t weight) {
    uint32_t slot = home_slot(label, slots);
    for (;;) {
      Node found = atomicCAS(&labels[slot], no_node, label);
      if (found == no_node || found == label) break;
      if (++slot == slots) slot = 0;
    }
    auto own_low = static_cast<uint32_t>(weight), own_high = static_cast<uint32_t>(weight >> 32);
    bool carries = atomicAdd(&low[slot], own_low) + own_low < own_low;
    if (own_high != 0 || carries) atomicAdd(&high[slot], own_high + carries);
  }

  __device__ int64_t sum(uint32_t slot) const { return int64_t{high[slot]} << 32 | low[slot]; }
};

struct Better {
  __device__ Candidate operator()(const Candidate &a, const Candidate &b) const {
    return a.or_better(b);
  }
};

__device__ int64_t warp_number() {
  return int64_t{blockIdx.x} * block_warps + threadIdx.x / warp_lanes;
}

__global__ void __launch_bounds__(block_threads)
    count_pieces_kernel(const __grid_constant__ Ballots ballots) {
  __shared__ PieceTable block_tables[block_warps];
  const int lane = threadIdx.x % warp_lanes;
  const int64_t index = ballots.first.piece + warp_number();
  if (index >= ballots.last.piece) return;
  const BallotPiece piece = ballots.piece(index);

  Node labels[lane_edges];
  int64_t weights[lane_edges];
#pragma unroll
  for (int k = 0; k < lane_edges; k++) {
    int i = k * warp_lanes + lane;
    labels[k] = i < piece.edge_count ? ballots.label_of_edge(piece, i) : no_node;
    weights[k] = i < piece.edge_count ? ballots.neighbours.weight(piece.first_edge + i) : 0;
  }
  Candidate favourite = ballots.fallback(piece);

  PieceTable &table = block_tables[threadIdx.x / warp_lanes];
  const uint32_t slots = slots_per_edge * greater(piece.edge_count, 0);
  for (uint32_t slot = lane; slot < slots; slot += warp_lanes) {
    table.labels[slot] = no_node;
    table.low[slot] = table.high[slot] = 0;
  }
  __syncwarp();
#pragma unroll
  for (int k = 0; k < lane_edges; k++)
    if (labels[k] != no_node) table.add(slots, labels[k], weights[k]);
  __syncwarp();

  for (uint32_t slot = lane; slot < slots; slot += warp_lanes)
    if (table.labels[slot] != no_node)
      favourite = favourite.or_better(ballots.submit(piece, table.labels[slot], table.sum(slot)));
  favourite = detail::combine_warp(favourite, Better{});
  if (lane == 0) ballots.finish_piece(index, piece, favourite);
}

// A warp takes a voter.
__global__ void __launch_bounds__(block_threads)
    compare_pieces_kernel(const __grid_constant__ Ballots ballots) {
  const int lane = threadIdx.x % warp_lanes;
  const int64_t voter = ballots.first.voter + warp_number();
  if (voter >= ballots.last.voter) return;
  const int64_t first = ballots.pieces.offsets[voter], last = ballots.pieces.offsets[voter + 1];
  if (last - first == 1) return;
  Candidate winner = ballots.favourites[first];
  for (int64_t i = first + lane; i < last; i += warp_lanes)
    winner = winner.or_better(ballots.favourites[i]);
  winner = detail::combine_warp(winner, Better{});
  if (lane == 0) ballots.decide(voter, winner);
}

}  // namespace

void count_ballots(const Ballots &ballots) {
  const BallotPosition first = ballots.first, last = ballots.last;
  if (first.voter == last.voter) return;
  check_cancelled();
  count_pieces_kernel<<<divide_up(last.piece - first.piece, block_warps), block_threads, 0,
                        backend::stream()>>>(ballots);
  CUDA_CHECK(cudaGetLastError());
  if (first.slot == last.slot) return;
  compare_pieces_kernel<<<divide_up(last.voter - first.voter, block_warps), block_threads, 0,
                          backend::stream()>>>(ballots);
  CUDA_CHECK(cudaGetLastError());
}

}  // namespace gpugraph
