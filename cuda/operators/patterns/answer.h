// The rows of a pattern, as words. src/patterns.h gives their layout.
#pragma once

#include <functional>

#include "dispatch/operator.h"
#include "operators/patterns/program.h"
#include "operators/patterns/row_writer.h"

namespace gpugraph::patterns {

class Answer {
 public:
  // A row takes at least one word.
  static constexpr int64_t most_words = int64_t{1} << 28;

  Answer(const Program &program, const Machine &machine, int64_t most_rows);

  // For a search whose matches become no rows, but go to a function.
  using Taker = std::function<void(const Array<const Entry *> &matches)>;
  Answer(const Program &program, const Machine &machine, Taker taker);

  int64_t rows_wanted() const { return most_rows_ - rows_; }
  bool is_full() const { return rows_wanted() <= 0; }

  RowWriter writer() const { return row_writer(program_, machine_); }

  // Adds a row for each of the entries that is a match, until the answer is full. The entries may
  // be freed afterwards. Throws 54000 if there are too many. Waits for the device.
  void add(const Array<const Entry *> &entries);

  // Throws 54000 unless this many more rows could be held, or fewer are wanted.
  void expect(double rows) const;

  Result finish(MatchMethod method, int first_element);

 private:
  const Program &program_;
  Machine machine_;
  int64_t most_rows_;
  Taker taker_;
  int64_t rows_ = 0;
  int64_t words_ = 0;
  std::vector<Array<int64_t>> parts_;
};

// The error for more matches than can be held.
Error too_many_matches();

}  // namespace gpugraph::patterns
