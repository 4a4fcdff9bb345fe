// Counting ballots on the CPU: a thread takes a piece, and keeps its table on the stack.
#include <algorithm>

#include "primitives/ballots.h"

namespace gpugraph {
namespace {

constexpr int slots_per_edge = 4;

void count_piece(const Ballots &ballots, int64_t index) {
  const BallotPiece piece = ballots.piece(index);
  // The labels are fetched first, so that their cache misses overlap. The distinct ones then move
  // to the front of the same list, and the table holds their places in it.
  Node labels[piece_edges];
  int64_t sums[piece_edges];
  int16_t places[slots_per_edge * piece_edges];
  for (int i = 0; i < piece.edge_count; i++) labels[i] = ballots.label_of_edge(piece, i);

  const uint32_t slots = slots_per_edge * greater(piece.edge_count, 0);
  std::fill_n(places, slots, -1);
  int distinct = 0;
  for (int i = 0; i < piece.edge_count; i++) {
    Node label = labels[i];
    if (label == no_node) continue;
    uint32_t slot = home_slot(label, slots);
    while (places[slot] >= 0 && labels[places[slot]] != label)
      if (++slot == slots) slot = 0;
    if (places[slot] < 0) {
      labels[distinct] = label;
      sums[distinct] = 0;
      places[slot] = static_cast<int16_t>(distinct++);
    }
    sums[places[slot]] += ballots.neighbours.weight(piece.first_edge + i);
  }

  Candidate favourite = ballots.fallback(piece);
  for (int i = 0; i < distinct; i++)
    favourite = favourite.or_better(ballots.submit(piece, labels[i], sums[i]));
  ballots.finish_piece(index, piece, favourite);
}

void compare_pieces(const Ballots &ballots, int64_t voter) {
  int64_t first = ballots.pieces.offsets[voter], last = ballots.pieces.offsets[voter + 1];
  if (last - first == 1) return;
  Candidate winner = ballots.favourites[first];
  for (int64_t i = first + 1; i < last; i++) winner = winner.or_better(ballots.favourites[i]);
  ballots.decide(voter, winner);
}

}  // namespace

void count_ballots(const Ballots &ballots) {
  constexpr int64_t grain = 128;
  const BallotPosition first = ballots.first, last = ballots.last;
  for_each(
      last.piece - first.piece, [&](int64_t i) { count_piece(ballots, first.piece + i); }, grain);
  if (last.slot > first.slot)
    for_each(last.voter - first.voter,
             [&](int64_t i) { compare_pieces(ballots, first.voter + i); });
}

}  // namespace gpugraph
