// What a join keeps of a property's values: enough for their count, sum, average, least and
// greatest.
//
// Integers, numerics and floats are all summed as integers of 192 bits, in a unit that suits the
// whole column. A value has at most 127 bits, and it counts at most 2^63 times. So a sum is exact,
// and does not depend on the order in which threads add to it. Floats that differ too much in size
// for one unit are divided into bands by their exponents, and each band is summed apart. Only the
// finished sums are rounded. A column that needs still more bits is left to PostgreSQL.
#pragma once

#include "operators/patterns/program.h"

namespace gpugraph::patterns {

// In two's complement, with the lowest word first.
struct LongInteger {
  static constexpr int size = 3;

  uint64_t words[size];

  static DEVICE LongInteger of(int64_t value) {
    const uint64_t sign = value < 0 ? UINT64_MAX : 0;
    return {{static_cast<uint64_t>(value), sign, sign}};
  }

  DEVICE bool is_negative() const { return words[size - 1] >> 63 != 0; }

  DEVICE void add(const LongInteger &other) {
    uint64_t carry = 0;
    for (int i = 0; i < size; i++) {
      const uint64_t term = other.words[i] + carry;
      words[i] += term;
      carry = term < carry || words[i] < term;
    }
  }

  // Each thread passes on the carry that its own addition caused.
  DEVICE void add_atomically(const LongInteger &other) {
    uint64_t carry = 0;
    for (int i = 0; i < size; i++) {
      const uint64_t term = other.words[i] + carry;
      carry = term < carry || (term != 0 && atomic_add(words[i], term) + term < term);
    }
  }

  DEVICE LongInteger times(uint64_t factor) const {
    LongInteger product{{words[0] * factor, words[1] * factor, words[2] * factor}};
    product.add({{0, multiply_high(words[0], factor), multiply_high(words[1], factor)}});
    return product;
  }

  DEVICE LongInteger negated() const {
    LongInteger result{{~words[0], ~words[1], ~words[2]}};
    result.add(of(1));
    return result;
  }

  // The double that is nearest to this number times 2^exponent.
  DEVICE double rounded(int exponent) const {
    LongInteger bits = is_negative() ? negated() : *this;
    for (int i = 1; i < size && bits.words[2] == 0; i++, exponent -= 64)
      bits = {{0, bits.words[0], bits.words[1]}};
    if (bits.words[2] == 0) return 0;
    const int spare = leading_zeros(bits.words[2]);
    bits = bits.times(uint64_t{1} << spare);
    // The lowest bit stands for all those that are cut off, so that they break a tie.
    const auto top = static_cast<double>(bits.words[2] | ((bits.words[1] | bits.words[0]) != 0));
    return ldexp(is_negative() ? -top : top, exponent + 128 - spare);
  }
};

// A numeric: its digits without the point, and how many of them are decimals.
struct Decimal {
  LongInteger digits;
  int32_t decimals, whole_digits;
};

// All zeros is the summary of no values.
struct Summary {
  uint64_t count;  // of the values that are not NULL
  LongInteger sum;
  // Each of these three is the greatest of some unsigned numbers.
  uint64_t greatest, not_least;  // of the values' ranks, and of the ranks' complements
  uint64_t decimals;

  DEVICE Summary times(uint64_t matches) const {
    if (matches == 0) return {};
    if (matches == 1) return *this;
    return {product_of_counts(count, matches), sum.times(matches), greatest, not_least, decimals};
  }
};

// The two kinds of total, a count and a Summary, are added by functions of the same names.

DEVICE inline void add_to(uint64_t &count, uint64_t more) { count = sum_of_counts(count, more); }

DEVICE inline void add_to(Summary &summary, const Summary &more) {
  add_to(summary.count, more.count);
  summary.sum.add(more.sum);
  summary.greatest = greater(summary.greatest, more.greatest);
  summary.not_least = greater(summary.not_least, more.not_least);
  summary.decimals = greater(summary.decimals, more.decimals);
}

// The sum may wrap for a moment. But a thread that takes it past the limit resets it afterwards,
// and so does any thread that adds to it after that.
DEVICE inline void add_atomically(uint64_t &count, uint64_t more) {
  if (more == 0) return;
  const uint64_t old = atomic_add(count, more);
  if (old > most_matches || old + more > most_matches) atomic_store(count, uint64_t{most_matches});
}

DEVICE inline void raise_atomically(uint64_t &place, uint64_t value) {
  for (uint64_t seen = value == 0 ? 0 : atomic_load(place); seen < value;)
    seen = atomic_compare_swap(place, seen, value);
}

DEVICE inline void add_atomically(Summary &summary, const Summary &more) {
  add_atomically(summary.count, more.count);
  summary.sum.add_atomically(more.sum);
  raise_atomically(summary.greatest, more.greatest);
  raise_atomically(summary.not_least, more.not_least);
  raise_atomically(summary.decimals, more.decimals);
}

// A numeric's rank has its decimals in these low bits, so that the least can be shown as it was.
constexpr int bits_of_decimals = 6;
constexpr int64_t bits_of_infinity = int64_t{0x7ff} << 52;

// A property that is summarized. With KEY_SLOT, it is a node's id, or whether an edge is bound.
struct Measure {
  // A band has this many exponents, so that its values have at most 126 bits.
  static constexpr int band_exponents = 74, most_bands = 4;

  int element, slot;
  ValueKind values = VALUES_OPAQUE;
  bool wants_sum = false, wants_extremes = false;
  int unit = 0;             // of a float's sum: 2^unit. Of a numeric's: 10^-unit.
  int band = 0, bands = 1;  // a float's measure sums only the values of its band

  // Turns a double's bits into an integer that ascends as the double does, and back.
  static DEVICE int64_t flip_negative(int64_t bits) { return bits < 0 ? bits ^ INT64_MAX : bits; }

  DEVICE LongInteger float_in_units(int64_t bits) const {
    const auto biased = static_cast<int>(bits >> 52 & 0x7ff);
    const uint64_t digits = (bits & ((int64_t{1} << 52) - 1)) | int64_t{1} << 52;
    const int shift = biased - 1075 - unit;
    if (biased == 0 || shift >= band_exponents || (shift < 0 && band > 0)) return {};
    const LongInteger magnitude = shift <= 0 ? LongInteger{{digits >> -shift, 0, 0}}
                                  : shift < 64
                                      ? LongInteger{{digits << shift, digits >> (64 - shift), 0}}
                                      : LongInteger{{0, digits << (shift - 64), 0}};
    return bits < 0 ? magnitude.negated() : magnitude;
  }

  // The summary of one node or edge.
  DEVICE Summary of(const Tester &tester, Held held) const {
    Summary summary{};
    summary.count = 1;
    const Cell cell = slot == KEY_SLOT ? Cell{} : tester.cell_of(held, element, slot);
    if (slot != KEY_SLOT && cell.property == nullptr) return {};
    if (values == VALUES_OPAQUE) return summary;

    // Ids ascend as their keys do.
    int64_t rank = slot == KEY_SLOT ? static_cast<int64_t>(held) : cell.word(0);
    if (values == VALUES_INTEGER) {
      summary.sum = LongInteger::of(rank);
    } else if (values == VALUES_FLOAT) {
      if (wants_sum) summary.sum = float_in_units(rank);
      // Every NaN is above the infinities, whatever its sign.
      rank = (rank & INT64_MAX) > bits_of_infinity ? INT64_MAX : flip_negative(rank);
    } else if (cell.property != nullptr) {
      const Decimal &decimal = cell.property->decimals[rank];
      summary.sum = decimal.digits;
      for (int i = decimal.decimals; i < unit; i++) summary.sum = summary.sum.times(10);
      summary.decimals = decimal.decimals;
      rank = static_cast<int64_t>(summary.sum.words[0] << bits_of_decimals | summary.decimals);
    }
    if (wants_extremes) {
      summary.greatest = sortable(rank);
      summary.not_least = ~sortable(rank);
    }
    return summary;
  }
};

// The measure with its unit, once for each band. There are none if the column has values that
// summaries cannot hold. Gives the program's properties their decimals. May wait for the device.
std::vector<Measure> prepare_measure(Program &program, Measure measure);

}  // namespace gpugraph::patterns
