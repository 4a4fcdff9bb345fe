// Random numbers without state: each is a function of a seed, a stream and a counter, so any thread
// can compute any of them. All but exponential() are exact, and agree on every device.
#pragma once

#include "runtime/platform.h"

namespace gpugraph {

// SplitMix64 (Steele, Lea and Flood, 2014), started at a hash of the seed and the stream.
class Random {
 public:
  DEVICE Random(uint64_t seed, uint64_t stream) : start_(word_at(word_at(seed, 0), stream)) {}

  // Uniform in [0, bound).
  DEVICE int64_t below(int64_t bound, int64_t counter) const {
    return static_cast<int64_t>(multiply_high(word_at(start_, counter), bound));
  }

  // Uniform in [0, 1).
  DEVICE double fraction(int64_t counter) const {
    return static_cast<double>(below(int64_t{1} << 53, counter)) * 0x1p-53;
  }

  // With mean 1, and never 0 or infinite.
  DEVICE double exponential(int64_t counter) const {
    return -log((static_cast<double>(word_at(start_, counter) >> 12) + 0.5) * 0x1p-52);
  }

  // Member i of a uniform choice of `count` different numbers in [0, bound).
  DEVICE int64_t distinct(int64_t bound, int64_t count, int64_t i) const {
    if (count == bound) return i;
    return count <= most_by_floyd ? by_floyd(bound - count, i) : permuted(bound, i);
  }

 private:
  // Floyd's method takes i steps for member i. A permutation takes a fixed number, but is less even
  // on a handful of numbers.
  static constexpr int64_t most_by_floyd = 32;
  static constexpr int feistel_rounds = 12;

  static DEVICE uint64_t word_at(uint64_t start, uint64_t counter) {
    return mix(start + (counter + 1) * 0x9e3779b97f4a7c15ULL);
  }

  // Floyd's method, without storing the earlier members. Step i picks from [0, spare + i], and
  // falls back on spare + i if its pick is already a member. That is so if an earlier step made the
  // same pick, or if the pick is the fallback of an earlier step that had to use it, which is the
  // same question again about that step.
  DEVICE int64_t by_floyd(int64_t spare, int64_t i) const {
    const int64_t own = below(spare + i + 1, i);
    for (int64_t step = i, pick = own;;) {
      for (int64_t earlier = 0; earlier < step; earlier++)
        if (below(spare + earlier + 1, earlier) == pick) return spare + i;
      if (pick < spare || pick == spare + step) return own;
      step = pick - spare;
      pick = below(spare + step + 1, step);
    }
  }

  // A Feistel network permutes the next power of two. Applied until the result is in range, which
  // takes under two tries on average, it permutes [0, bound).
  DEVICE int64_t permuted(int64_t bound, int64_t i) const {
    const int bits = 64 - leading_zeros(bound - 1), low_bits = bits / 2;
    const uint64_t low_mask = (uint64_t{1} << low_bits) - 1;
    const uint64_t high_mask = (uint64_t{1} << (bits - low_bits)) - 1;
    uint64_t high = i >> low_bits, low = i & low_mask;
    do {
      for (int round = 0; round < feistel_rounds; round += 2) {
        high ^= word_at(start_, low * feistel_rounds + round) & high_mask;
        low ^= word_at(start_, high * feistel_rounds + round + 1) & low_mask;
      }
      i = static_cast<int64_t>(high << low_bits | low);
    } while (i >= bound);
    return i;
  }

  uint64_t start_;
};

}  // namespace gpugraph
