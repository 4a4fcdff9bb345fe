// The small executor, on the host: a call whose work is small runs as one job of a team.
//
// It takes no memory and one launch, reads pending changes where they are, and writes its rows
// straight into the connection's buffer. Its rows are exactly the general operator's. Whenever it
// cannot be sure of that, as where the general operator would raise an error, it declines, and so
// it does past its budget. The general operator then runs.
#pragma once

#include "conditions/condition.h"
#include "dispatch/operator.h"
#include "pending/changes.h"
#include "small/graph.h"

namespace gpugraph {

// Null if the call was declined. The buffer is then as it was.
Result try_small_call(const Operation &operation, const Arguments &arguments, char *buffer);

// As device_set_small_budget.
void set_small_budget(int64_t bytes);
int32_t small_budget();

// Thrown to decline a call.
struct NotSmall {};

// A call's relation. `base` has the rows before any changes, and any condition applies to both.
struct SmallInput {
  const Input *base = nullptr;
  const Changes *changes = nullptr;
  const Filter *filter = nullptr;

  const Graph &graph() const;
  Overlay overlay() const;
  bool has_ids() const;
};

struct ColumnPlan {
  ColumnType type;
  ColumnStorage storage = STORAGE_VALUES;  // a constant is 1
};

namespace detail {

template <class Body>
struct SmallJob {
  Body body;
  ResultPlaces places;
  const uint64_t *mailbox;
  int32_t mail_words;

  DEVICE int32_t operator()(Team &team) const {
    auto *mail = team.take<uint64_t>(mail_words);
    team.for_each(mail_words, [&](int i) { mail[i] = mailbox[i]; });
    ResultWriter result(team, places);
    body(team, result);
    return result.rows();
  }
};

}  // namespace detail

// Any of these functions may throw NotSmall.
class SmallCall {
 public:
  SmallCall(const Arguments &arguments, char *buffer);

  const Arguments &arguments;

  SmallList list(Name name);
  // A call has one relation.
  const SmallInput &input(Name name);
  // These two are of that relation.
  SmallGraph graph();
  EdgeLists lists(Direction direction) const;

  ColumnPlan keys(bool may_be_null = false) const {
    return {arguments.key_type(), may_be_null ? STORAGE_NULLABLE : STORAGE_VALUES};
  }
  ColumnPlan ids() const {
    return {TYPE_INT64, input_.has_ids() ? STORAGE_NULLABLE : STORAGE_ABSENT};
  }

  // Runs body(team, result), which adds rows with these columns.
  template <class Body>
  Result run(std::initializer_list<ColumnPlan> columns, const Body &body) {
    const detail::SmallJob<Body> job{body, lay_out(columns), post_mail(),
                                     static_cast<int32_t>(mail_.size() / 8)};
    return finish(run_team(job, budget()));
  }

 private:
  template <class T>
  Mailed<T> mail(const T *items, size_t count);
  const uint64_t *post_mail() const;
  ResultPlaces lay_out(std::initializer_list<ColumnPlan> columns);
  Budget budget() const;
  Result finish(int32_t rows);

  char *buffer_;
  std::vector<char> sent_;  // the part of the buffer that has the arguments
  std::vector<char> mail_;  // preparing an input may use the mailbox, so that is filled last
  SmallInput input_;
  std::optional<Filter> own_filter_;
  std::vector<ColumnInfo> columns_;
  Placement placements_[MAX_COLUMNS] = {};
};

using SmallOperator = Result (*)(SmallCall &);
bool register_small_operator(const char *name, SmallOperator function);

// SMALL_OPERATOR(name)(SmallCall &call) { ... } stands before the OPERATOR of that name.
#define SMALL_OPERATOR(name)                                                            \
  static Result small_##name(SmallCall &);                                              \
  static const bool name##_may_be_small = register_small_operator(#name, small_##name); \
  static Result small_##name

}  // namespace gpugraph
