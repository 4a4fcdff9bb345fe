// The inputs that were derived from one shared copy, kept with their forms for conditions that
// recur.
//
// A request holds a reference to the input that it uses, and waits for the device before it lets
// go. So an input may be dropped from here at any time, even while the copy itself is in use.
#pragma once

#include <list>

#include "keys/input.h"

namespace gpugraph {

using Program = std::vector<int64_t>;  // of a condition

class KeptInputs {
 public:
  KeptInputs();
  KeptInputs(const KeptInputs &) = delete;
  ~KeptInputs();

  // Null if there is none.
  std::shared_ptr<const Input> find(const Program &program);

  // Whether this has lately been asked of the same program. It may err either way, now and then.
  bool recurs(const Program &program);

  // Adds the input, or counts its memory again if it is here. Then drops the inputs that were used
  // longest ago until the rest fit the budget, but never this one.
  void keep(const Program &program, const std::shared_ptr<const Input> &input, int64_t budget);

  int64_t bytes() const { return bytes_; }

  // Drops the idle inputs of the first copy that has any. Returns whether there was such a copy.
  static bool shed_any();

 private:
  struct Entry {
    uint64_t hash;
    Program program;
    std::shared_ptr<const Input> input;
    int64_t bytes;
  };
  using Entries = std::list<Entry>;

  uint64_t hash_of(const Program &program) const;
  Entries::iterator drop(Entries::iterator entry);

  uint64_t seed_ = random_seed();
  Entries entries_;  // the most recently used first
  std::map<uint64_t, Entries::iterator> by_hash_;
  std::atomic<int64_t> bytes_{0};  // on the device
  int64_t host_bytes_ = 0;
};

}  // namespace gpugraph
