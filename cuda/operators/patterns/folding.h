// Merging the entries that have one state into one entry, which counts the partial matches of all.
// A chain or a tree is then counted in time that follows its edges, however many matches it has.
#pragma once

#include "operators/patterns/program.h"
#include "operators/patterns/state_search.h"

namespace gpugraph::patterns {

class Folder {
 public:
  // `step` is that of all the entries, or null. `expected` bounds their number.
  Folder(const Program &program, const Machine &machine, const Step *step, int64_t expected);

  // Waits for the device.
  void add(const Array<Entry> &entries);

  int64_t size() const { return size_; }
  // Whether any entry so far has been merged into another.
  bool has_merged() const { return size_ < added_; }

  // The first entry of each state, and those of the steps that do not merge, in their order.
  Array<Entry> entries() const { return concatenate(kept_); }

 private:
  StateTable table_;
  int8_t sole_node_ =
      NO_ELEMENT;            // if it is all that a state consists of, its id is the state's slot
  Array<uint32_t> winners_;  // by state
  std::vector<Array<Entry>> kept_;
  int64_t size_ = 0, added_ = 0;
};

}  // namespace gpugraph::patterns
