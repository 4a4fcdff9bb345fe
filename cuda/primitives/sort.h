// Stable radix sorts. Each reads only the low `bits` of its numbers, and costs in proportion.
// A sort uses the arrays that it is given as scratch, and may replace them by others. So pass a
// clone of any array that something else still refers to.
#pragma once

#include "primitives/for_each.h"
#include "runtime/error.h"

namespace gpugraph {

// Where each sorted item came from.
using Order = Array<uint32_t>;

void sort_numbers(Array<uint64_t> &numbers, int bits = 64);
void sort_pairs(Array<uint64_t> &numbers, Array<uint32_t> &values, int bits = 64);
void sort_pairs(Array<uint64_t> &numbers, Array<uint64_t> &values, int bits = 64);

inline Order identity_order(int64_t count) {
  if (count > UINT32_MAX)
    throw Error(sqlstate::past_limit, "cannot sort %" PRId64 " rows with values: the limit is %u",
                count, UINT32_MAX);
  return sequence<uint32_t>(count);
}

inline Order sort_with_order(Array<uint64_t> &numbers, int bits = 64) {
  Order order = identity_order(numbers.size());
  sort_pairs(numbers, order, bits);
  return order;
}

// Reorders by number_of(order[i]). To sort by several things, sort by the least significant first.
template <class NumberOf>
void sort_order_by(Order &order, int bits, NumberOf number_of) {
  Array<uint64_t> numbers =
      tabulate<uint64_t>(order.size(), [=] DEVICE(int64_t i) { return number_of(order[i]); });
  sort_pairs(numbers, order, bits);
}

// The inverse of an order of nodes: where each one went.
inline Array<Node> places_in(const Order &order) {
  Array<Node> places(order.size());
  for_each(order.size(), [=] DEVICE(int64_t i) { places[order[i]] = static_cast<Node>(i); });
  verify_each(order.size(), [=] DEVICE(int64_t i) { INVARIANT(places[order[i]] == i); });
  return places;
}

constexpr uint64_t sign_bit = uint64_t{1} << 63;

// An unsigned number that sorts as PostgreSQL sorts the value: NaN last, and the two zeros equal.
HOST_DEVICE inline uint64_t sortable(int64_t value) {
  return static_cast<uint64_t>(value) ^ sign_bit;
}
HOST_DEVICE inline uint64_t sortable(double value) {
  if (value != value) return UINT64_MAX;
  auto bits = bit_cast<uint64_t>(value == 0 ? 0.0 : value);
  return (bits & sign_bit) != 0 ? ~bits : bits | sign_bit;
}

HOST_DEVICE inline int64_t integer_from_sortable(uint64_t number) {
  return static_cast<int64_t>(number ^ sign_bit);
}

// Two positions in one number to sort by, with no more bits than they need.
struct PairPacking {
  int high_bits;
  int low_bits;

  PairPacking(int64_t high_count, int64_t low_count)
      : high_bits(bits_for(high_count)), low_bits(bits_for(low_count)) {}

  int bits() const { return high_bits + low_bits; }
  DEVICE uint64_t pack(int64_t high, int64_t low) const {
    INVARIANT(high >> high_bits == 0 && low >> low_bits == 0);
    return static_cast<uint64_t>(high) << low_bits | static_cast<uint64_t>(low);
  }
  DEVICE Node high(uint64_t number) const { return static_cast<Node>(number >> low_bits); }
  DEVICE Node low(uint64_t number) const {
    return static_cast<Node>(number & ((uint64_t{1} << low_bits) - 1));
  }
};

}  // namespace gpugraph
