// Nodes choosing among their neighbours' labels, in turns. ballots.h has the rules.
#pragma once

#include <vector>

#include "primitives/ballots.h"

namespace gpugraph {

// The listed nodes, dealt at random into turns. All of a turn choose at once, and the caller may
// change the labels between turns.
class Election {
 public:
  struct Turn {
    Array<Node> voters;
    Array<Node> choices;  // one for each of them
  };

  // Waits for the device.
  Election(const Neighbours &neighbours, const Array<Node> &voters, int turns, uint64_t seed);

  // Does not wait.
  Turn hold(int turn, const VotingRules &rules);

 private:
  Ballots ballots_;
  std::vector<BallotPosition> starts_;  // of each turn, and then the end
};

}  // namespace gpugraph
