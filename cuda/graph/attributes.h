// Attributes: what edges carry besides their ends, and the order in which they put parallel edges.
//
// The order is by id and weight, each as PostgreSQL sorts it with NULLs last. Next come the
// weight's bits, which tell the two zeros and the NaNs apart, then the time, and then any extra
// attributes. So two edges tie only if no one could tell them apart, and a graph does not depend on
// the order in which its rows arrived. Leaving out the extras, or the time as well, keeps the edges
// in order.
#pragma once

#include "primitives/sort.h"
#include "tables/table.h"

namespace gpugraph {

// A word for each edge. An empty attribute compares as NULL.
using Attribute = Nullable<int64_t>;

// An attribute's place in the list tells its type: a weight's words are the bits of doubles, and
// all other words are integers.
struct Attributes {
  enum Place : int { id, weight, time, first_extra };
  // An upload's columns, less a key and a value, and two extras of the engine's own.
  static constexpr int most = first_extra + MAX_COLUMNS;

  std::vector<Attribute> columns;

  Attributes(const Nullable<double> &weights, const Attribute &ids, const Attribute &times,
             const std::vector<Attribute> &extras = {});

  // How many of the columns are not empty.
  int present() const;
};

// An attribute as a kernel reads it. It keeps nothing alive, and so is cheap to pass in numbers.
struct AttributeView {
  const int64_t *words = nullptr;  // null for an empty attribute
  const uint8_t *nulls = nullptr;

  DEVICE bool is_null(int64_t i) const {
    return words == nullptr || (nulls != nullptr && nulls[i] != 0);
  }
};

inline AttributeView view_of(const Attribute &attribute) {
  return {attribute.values.empty() ? nullptr : attribute.values.data(),
          attribute.nulls.empty() ? nullptr : attribute.nulls.data()};
}

struct AttributeViews {
  AttributeView columns[Attributes::most];
  int count;
};

AttributeViews views_of(const Attributes &attributes);

namespace detail {

DEVICE inline int compare_unsigned(uint64_t a, uint64_t b) { return a < b ? -1 : a > b ? 1 : 0; }

DEVICE inline uint64_t sortable_word(int place, int64_t word) {
  return place == Attributes::weight ? sortable(bit_cast<double>(word)) : sortable(word);
}

DEVICE inline uint64_t bits_or_zero(const AttributeView &attribute, int64_t i) {
  return attribute.is_null(i) ? 0 : attribute.words[i];
}

}  // namespace detail

// Edge i of `a` against edge j of `b`: negative, zero or positive. Both lists are equally long.
DEVICE inline int compare(const AttributeViews &a, int64_t i, const AttributeViews &b, int64_t j) {
  int order = 0;
  for (int place = 0; order == 0 && place < a.count; place++) {
    const AttributeView left = a.columns[place], right = b.columns[place];
    order = left.is_null(i) || right.is_null(j)
                ? detail::compare_unsigned(left.is_null(i), right.is_null(j))
                : detail::compare_unsigned(detail::sortable_word(place, left.words[i]),
                                           detail::sortable_word(place, right.words[j]));
    if (order == 0 && place == Attributes::weight)
      order =
          detail::compare_unsigned(detail::bits_or_zero(left, i), detail::bits_or_zero(right, j));
  }
  return order;
}

// A stable order of `edges` by their attributes.
Order order_by_attributes(const Attributes &attributes, const Array<Offset> &edges);

// Drops NULL flags of which none is set, and empties an attribute that is all NULL. Weights and
// times stay, since a graph without them means something else. Waits if there are any flags.
void drop_needless_nulls(Attributes &attributes);

}  // namespace gpugraph
