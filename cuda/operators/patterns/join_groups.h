// Grouping the rows of one run of a join by the values of their fields.
#pragma once

#include "operators/patterns/join_kernels.h"
#include "operators/patterns/join_outline.h"

namespace gpugraph::patterns {

// The groups ascend, so each run of a join has the same ones in the same places.
struct FoundGroups {
  Batch batch;
  std::vector<Array<uint64_t>> distinct_counts;  // by distinct field
};

class JoinGroups {
 public:
  // There is a run for each of the outline's distinct fields, and at least one. The first also
  // summarizes the measures.
  JoinGroups(const JoinOutline &outline, const JoinShape &shape, size_t run);

  // The variables by whose values the rows are grouped, and those that are summarized.
  ElementSet kept() const { return kept_; }
  ElementSet measured() const { return measured_; }
  const std::vector<Measure> &measures() const { return measures_; }

  // Each row has at least one match. Throws 54000 if there are too many groups.
  void add(const Tester &tester, const JoinRows &rows, const Totals &totals);

  // Adds what this run has found to what the runs before it have.
  void finish(FoundGroups &found);

 private:
  const JoinOutline &outline_;
  std::vector<GroupField> fields_;
  int width_;
  std::vector<Measure> measures_;
  ElementSet kept_ = 0, measured_ = 0;
  Merger merger_;
};

}  // namespace gpugraph::patterns
