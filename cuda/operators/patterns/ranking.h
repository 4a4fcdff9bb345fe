// The best few paths to a goal, in order of cost, that keep to the path's mode.
#pragma once

#include "operators/patterns/answer.h"
#include "operators/patterns/transitions.h"

namespace gpugraph::patterns {

// A path's transitions, from its first on.
using RankedPath = std::vector<const Transition *>;

struct Ranking {
  const Program &program;
  Transitions &transitions;
  double horizon;  // of the search
  int64_t most_paths;
  bool only_ties;  // no path that costs more than the first
};

// Calls found(path) for each. Returns false if it came to the horizon first, so that the search
// must go further. Throws 54000 if it would take too much of the host's memory.
bool rank_paths(const Ranking &ranking, const Goal &goal,
                const std::function<void(const RankedPath &)> &found);

// Paths on their way from the host into an answer.
class PathBatch {
 public:
  PathBatch(const Program &program, const Machine &machine, Answer &answer)
      : program_(program), machine_(machine), answer_(answer) {}

  void add(const RankedPath &path);
  int64_t rows_wanted() const { return answer_.rows_wanted() - static_cast<int64_t>(ends_.size()); }
  void flush();

 private:
  const Program &program_;
  Machine machine_;
  Answer &answer_;
  std::vector<Transition> steps_;
  std::vector<size_t> ends_;
};

}  // namespace gpugraph::patterns
