// Dealing voters into turns, and laying out each turn's pieces and tables.
#include "primitives/election.h"

#include "primitives/random.h"
#include "primitives/sort.h"

namespace gpugraph {
namespace {

constexpr int turn_bits = 16;

// Packs each voter, in the high bits, with the number of its turn, and sorts them by turn.
Array<uint64_t> deal(const Array<Node> &voters, int turns, uint64_t seed) {
  Array<uint64_t> dealt = tabulate<uint64_t>(voters.size(), [=] DEVICE(int64_t i) {
    return static_cast<uint64_t>(voters[i]) << turn_bits | Random(seed, 0).below(turns, voters[i]);
  });
  sort_numbers(dealt, bits_for(turns));
  return dealt;
}

Ballots lay_out(const Neighbours &neighbours, const Array<uint64_t> &dealt) {
  const int64_t count = dealt.size();
  Array<Node> voters = tabulate<Node>(
      count, [=] DEVICE(int64_t i) { return static_cast<Node>(dealt[i] >> turn_bits); });
  auto edge_count = [=] DEVICE(int64_t i) {
    return neighbours.offsets[voters[i] + 1] - neighbours.offsets[voters[i]];
  };
  Array<Offset> table_offsets = offsets_from_sizes(count, [=] DEVICE(int64_t i) {
    return edge_count(i) <= piece_edges ? 0 : 2 * lesser(edge_count(i), neighbours.node_count());
  });
  Segments pieces = segments_from_sizes(count, [=] DEVICE(int64_t i) {
    return greater<int64_t>(divide_up(edge_count(i), piece_edges), 1);
  });
  return {neighbours, voters, pieces, table_offsets, {}, {}, Array<Node>(count)};
}

std::vector<BallotPosition> turn_starts(const Ballots &ballots, const Array<uint64_t> &dealt,
                                        int turns) {
  const Array<Offset> pieces = ballots.pieces.offsets, slots = ballots.table_offsets;
  auto start_of = [=] DEVICE(int64_t turn) {
    int64_t voter = partition_point(0, dealt.size(), [&](int64_t i) {
      return static_cast<int64_t>(dealt[i] % (1U << turn_bits)) < turn;
    });
    return BallotPosition{voter, pieces[voter], slots[voter]};
  };
  return tabulate<BallotPosition>(turns + 1, start_of).read_all();
}

}  // namespace

Election::Election(const Neighbours &neighbours, const Array<Node> &voters, int turns,
                   uint64_t seed) {
  Array<uint64_t> dealt = deal(voters, turns, seed);
  ballots_ = lay_out(neighbours, dealt);
  starts_ = turn_starts(ballots_, dealt, turns);
  int64_t most_slots = 0;
  for (int turn = 0; turn < turns; turn++)
    most_slots = greater(most_slots, starts_[turn + 1].slot - starts_[turn].slot);
  ballots_.tables = Array<Subtotal>(most_slots);
  ballots_.favourites = Array<Candidate>(most_slots == 0 ? 0 : ballots_.pieces.total);
}

Election::Turn Election::hold(int turn, const VotingRules &rules) {
  const BallotPosition first = starts_[turn], last = starts_[turn + 1];
  ballots_.rules = rules;
  ballots_.first = first;
  ballots_.last = last;
  ballots_.tables.slice(0, last.slot - first.slot).set_bytes(0);
  count_ballots(ballots_);
  int64_t count = last.voter - first.voter;
  return {ballots_.voters.slice(first.voter, count), ballots_.choices.slice(first.voter, count)};
}

}  // namespace gpugraph
