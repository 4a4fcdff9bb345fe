// A condition on an edge's attributes, as a kernel tests it. conditions/condition.h makes one.
//
// It is a list of steps. Each compares one attribute with some ranges, and names the next step for
// either outcome. So AND and OR need no stack, and an attribute is read only if it can matter.
#pragma once

#include "graph/attributes.h"

namespace gpugraph {

// The value of an attribute of one word or two. With one word, `low` is 0.
struct WideValue {
  int64_t high;
  int64_t low;

  HOST_DEVICE bool operator<(const WideValue &other) const {
    return high != other.high ? high < other.high : low < other.low;
  }
};

// Includes both of its ends.
struct ValueRange {
  WideValue least;
  WideValue greatest;
};

// Whether the value lies in one of `count` ascending ranges.
HOST_DEVICE inline bool is_in_ranges(const WideValue &value, const ValueRange *ranges,
                                     int64_t count) {
  while (count > 1) {
    const int64_t half = count / 2;
    const bool is_later = !(value < ranges[half].least);
    ranges += is_later ? half : 0;
    count = is_later ? count - half : half;
  }
  return count == 1 && !(value < ranges->least) && !(ranges->greatest < value);
}

// An attribute of one word or two. It keeps nothing alive.
struct WideAttribute {
  AttributeView high;
  const int64_t *low;  // null with one word

  DEVICE bool is_null(Offset edge) const { return high.is_null(edge); }
  DEVICE WideValue operator[](Offset edge) const {
    return {high.words[edge], low == nullptr ? 0 : low[edge]};
  }
};

// By default every edge passes. A test is valid only while its graph's attributes are alive.
struct EdgeTest {
  // In place of the number of a next step.
  static constexpr int32_t passes = -1, fails = -2;

  struct Step {
    WideAttribute attribute;
    ValueRange only_range;  // if there is just one
    int32_t first_range;    // otherwise, within `lists`
    int32_t range_count;
    int32_t if_null, if_within, if_outside;
  };

  Array<Step> steps;
  Array<ValueRange> lists;
  int32_t first = passes;

  HOST_DEVICE bool passes_all() const { return first == passes; }

  DEVICE bool operator()(Offset edge) const {
    return follow(steps.data(), lists.data(), first, edge);
  }

  // Takes the steps from `next` on, wherever they and their lists lie.
  DEVICE static bool follow(const Step *steps, const ValueRange *lists, int32_t next, Offset edge) {
    while (next >= 0) {
      const Step &step = steps[next];
      if (step.attribute.is_null(edge)) {
        next = step.if_null;
      } else {
        const ValueRange *ranges =
            step.range_count == 1 ? &step.only_range : lists + step.first_range;
        next = is_in_ranges(step.attribute[edge], ranges, step.range_count) ? step.if_within
                                                                            : step.if_outside;
      }
    }
    return next == passes;
  }
};

}  // namespace gpugraph
