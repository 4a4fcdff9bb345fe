// Times. A relation's are stored as PostgreSQL stores them. To compare those of different relations
// each is multiplied by its scale, which gives ticks: microseconds since 2000, or plain integers.
#pragma once

#include "graph/features.h"
#include "keys/any_keys.h"

namespace gpugraph {

// Stops at the ends of the range, which are also PostgreSQL's infinities.
DEVICE inline int64_t to_ticks(int64_t time, int64_t scale) {
  if (scale == 1) return time;
  if (time > INT64_MAX / scale) return INT64_MAX;
  return time < INT64_MIN / scale ? INT64_MIN : time * scale;
}

// The latest time of that scale that is not after `ticks`.
DEVICE inline int64_t from_ticks(int64_t ticks, int64_t scale) {
  return scale == 1 ? ticks : ticks / scale - (ticks % scale < 0 ? 1 : 0);
}

// Whether ticks[i] is after limits[j]. It is not if `ticks` is empty.
DEVICE inline bool is_after(const Array<int64_t> &ticks, int64_t i, const Array<int64_t> &limits,
                            int64_t j) {
  return !ticks.empty() && ticks[i] > limits[j];
}

// How the caller counts time.
struct Clock {
  int64_t scale;
  int64_t epoch;  // the caller's count at tick 0; not negative

  DEVICE int64_t ticks(int64_t time) const {
    return time < INT64_MIN + epoch ? INT64_MIN : to_ticks(time - epoch, scale);
  }
  DEVICE int64_t time(int64_t ticks) const {
    return lesser(from_ticks(ticks, scale), INT64_MAX - epoch) + epoch;
  }
};

// When each node of a type came to be. Where that is NULL, the value is the earliest that it can
// be.
struct NodeTimes {
  const Input *input = nullptr;  // has the nodes' keys; null for a type without times
  ColumnType key_type = TYPE_INT64;
  Nullable<int64_t> values;  // by position in `input`
  int64_t scale = 1;
  // Every input that the values depend on, so that a form made from them can be kept.
  std::vector<const Input *> sources;

  bool exist() const { return input != nullptr; }
  KeyIndex index() const { return key_index(*input, key_type); }

  // For these positions in the input. NULL for no_node.
  Nullable<int64_t> ticks_of(const Array<Node> &rows) const {
    const Nullable<int64_t> stored = values;
    Nullable<int64_t> ticks{Array<int64_t>(rows.size()), Array<uint8_t>(rows.size())};
    const int64_t factor = scale;
    for_each(rows.size(), [=] DEVICE(int64_t i) {
      ticks.nulls[i] = rows[i] == no_node || stored.is_null(rows[i]);
      ticks.values[i] = rows[i] == no_node ? INT64_MIN : to_ticks(stored[rows[i]], factor);
    });
    return ticks;
  }
};

// `times` is a relation of nodes and their times, or null.
inline NodeTimes stored_times(const Features *times, ColumnType key_type, int64_t scale) {
  if (times == nullptr) return {};
  return {times, key_type, {times->values.as<int64_t>().values, {}}, scale, {times}};
}

}  // namespace gpugraph
