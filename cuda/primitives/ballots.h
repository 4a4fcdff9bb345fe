// How a node chooses among its neighbours' labels, which is the inner loop of community detection.
// This file has the rules, and what both engines share in counting one turn (see election.h).
//
// Weights are integers, so their sums do not depend on the order of addition, and each score takes
// the same few IEEE operations on every device. The choices are therefore the same everywhere.
//
// A voter's edges are cut into pieces, so that a hub costs no more than its edges. A piece adds up
// its weights by label in a private hash table. If the voter has several, each then adds its sums
// to a table that they share, and scores the running totals that it gets back. The last to add to a
// label sees the full total, and a part never scores more, so the best of the pieces' favourites is
// right.
#pragma once

#include "primitives/segments.h"

namespace gpugraph {

// Each node's neighbours, in any order. Repeats add up, and a node has no say in its own choice.
struct Neighbours {
  Array<Offset> offsets;
  Array<Node> targets;
  Array<int64_t> weights;  // empty: all are 1

  HOST_DEVICE int64_t node_count() const { return offsets.size() - 1; }
  DEVICE int64_t weight(Offset entry) const { return weights.empty() ? 1 : weights[entry]; }
};

// A node chooses the label of highest score among its neighbours' labels, its present one, and its
// own number. The score is the weight of its edges to that label, and the lowest label wins a draw.
struct VotingRules {
  Array<Node> labels;

  // With these, the score is the gain in modularity, and the present label wins a draw: the weight
  // is lessened by resolution * volumes[node] / total_volume * the label's volume without the node.
  Array<int64_t> volumes = {};
  Array<int64_t> label_volumes = {};
  double total_volume = 0;
  double resolution = 0;

  Array<Node> districts = {};    // if given, only edges within a district count
  Array<uint8_t> abstains = {};  // if given, a node marked here keeps its label
};

constexpr int piece_edges = on_gpu ? 256 : 4096;

struct alignas(16) Candidate {
  double score;
  int64_t rank;  // the label, or -1 for the present label where that wins a draw

  DEVICE Candidate or_better(const Candidate &other) const {
    return other.score > score || (other.score == score && other.rank < rank) ? other : *this;
  }
};

// A slot of a shared table. All zeros when free.
struct alignas(16) Subtotal {
  int64_t weight;
  Node label_plus_one;
};

// The first slot to try for a label, in a table of any size.
DEVICE inline uint32_t home_slot(Node label, uint32_t slots) {
  return static_cast<uint32_t>(uint64_t{static_cast<uint32_t>(label) * 0x9e3779b1U} * slots >> 32);
}

// A position in each of an election's lists.
struct BallotPosition {
  int64_t voter;
  int64_t piece;
  Offset slot;
};

struct BallotPiece {
  int64_t voter;
  Node node;
  Node present_label;
  Offset first_edge;
  int edge_count;
  double cost;  // of each unit of a label's volume
  Subtotal *shared_table;
  uint32_t shared_slots;  // 0 if it is the voter's only piece
};

struct Ballots {
  Neighbours neighbours;
  Array<Node> voters;           // by turn
  Segments pieces;              // at least one for each voter
  Array<Offset> table_offsets;  // of each voter's shared table
  Array<Subtotal> tables;       // those of one turn
  Array<Candidate> favourites;  // of each piece, for the voters that have several
  Array<Node> choices;          // of each voter

  VotingRules rules = {};
  BallotPosition first = {};  // of this turn
  BallotPosition last = {};

  DEVICE BallotPiece piece(int64_t index) const {
    BallotPiece piece;
    piece.voter = pieces.owner(index);
    Node node = piece.node = voters[piece.voter];
    piece.present_label = rules.labels[node];
    piece.first_edge =
        neighbours.offsets[node] + (index - pieces.offsets[piece.voter]) * piece_edges;
    piece.edge_count = static_cast<int>(
        lesser<int64_t>(neighbours.offsets[node + 1] - piece.first_edge, piece_edges));
    if (!rules.abstains.empty() && rules.abstains[node] != 0) piece.edge_count = -1;
    piece.cost = rules.volumes.empty() ? 0
                                       : static_cast<double>(rules.volumes[node]) /
                                             rules.total_volume * rules.resolution;
    Offset slot = table_offsets[piece.voter];
    piece.shared_table = tables.data() + (slot - first.slot);
    piece.shared_slots = static_cast<uint32_t>(table_offsets[piece.voter + 1] - slot);
    return piece;
  }

  // The label that the piece's edge number i speaks for, or no_node.
  DEVICE Node label_of_edge(const BallotPiece &piece, int i) const {
    Node other = neighbours.targets[piece.first_edge + i];
    if (other == piece.node) return no_node;
    if (!rules.districts.empty() && rules.districts[other] != rules.districts[piece.node])
      return no_node;
    return rules.labels[other];
  }

  // The best choice if no edge counted. A voter that abstains keeps its present label.
  DEVICE Candidate fallback(const BallotPiece &piece) const {
    Candidate present = scored(piece, piece.present_label, 0);
    return piece.edge_count < 0 ? present : present.or_better(scored(piece, piece.node, 0));
  }

  // Call once for each label in the piece, with the piece's sum.
  DEVICE Candidate submit(const BallotPiece &piece, Node label, int64_t weight) const {
    if (piece.shared_slots == 0) return scored(piece, label, weight);
    for (uint32_t slot = home_slot(label, piece.shared_slots);;) {
      Subtotal &subtotal = piece.shared_table[slot];
      Node found = atomic_compare_swap(subtotal.label_plus_one, 0, label + 1);
      if (found == 0 || found == label + 1)
        return scored(piece, label, atomic_add(subtotal.weight, weight) + weight);
      if (++slot == piece.shared_slots) slot = 0;
    }
  }

  DEVICE void finish_piece(int64_t index, const BallotPiece &piece, Candidate favourite) const {
    if (piece.shared_slots == 0) {
      decide(piece.voter, favourite);
    } else {
      favourites[index] = favourite;
    }
  }

  DEVICE void decide(int64_t voter, Candidate winner) const {
    choices[voter] = winner.rank < 0 ? rules.labels[voters[voter]] : static_cast<Node>(winner.rank);
  }

  DEVICE Candidate scored(const BallotPiece &piece, Node label, int64_t weight) const {
    if (rules.volumes.empty()) return {static_cast<double>(weight), label};
    bool is_present = label == piece.present_label;
    int64_t others = rules.label_volumes[label] - (is_present ? rules.volumes[piece.node] : 0);
    // Fused by name, since otherwise one compiler would fuse it and the other would not.
    return {fma(-piece.cost, static_cast<double>(others), static_cast<double>(weight)),
            is_present ? -1 : label};
  }
};

// Fills in the turn's choices. Its shared tables must be clear.
void count_ballots(const Ballots &ballots);

}  // namespace gpugraph
