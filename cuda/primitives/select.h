// Ordered compaction: mark, count, then fill outputs of exactly the right size.
#pragma once

#include "primitives/scan.h"

namespace gpugraph {

// A subset of [0, candidates), at 3 bits a candidate.
struct Marks {
  Array<uint32_t> words;  // a bit for each candidate
  Array<int64_t> ranks;   // how many are selected before each word
  int64_t candidates = 0;

  DEVICE bool contains(int64_t i) const { return (words[i >> 5] >> (i & 31) & 1) != 0; }
  // How many are selected before i, which may be `candidates`.
  DEVICE int64_t rank(int64_t i) const {
    return ranks[i >> 5] + count_ones(words[i >> 5] & ((1U << (i & 31)) - 1));
  }
};

// Marks whose number the host knows.
struct Selection : Marks {
  int64_t count = 0;
};

// Evaluates the predicate once for each candidate.
template <class Predicate>
Marks mark(int64_t candidates, Predicate predicate) {
  int64_t word_count = candidates / 32 + 1;
  Array<uint32_t> words(word_count);
  Array<int64_t> ranks(word_count + 1);
  auto store = [=] DEVICE(int64_t word, uint32_t bits) {
    words[word] = bits;
    ranks[word] = count_ones(bits);
    if (word == word_count - 1) ranks[word_count] = 0;
  };
#ifdef __CUDACC__
  for_each(word_count * 32, [=] DEVICE(int64_t i) {
    uint32_t bits = __ballot_sync(~0U, i < candidates && predicate(i));
    if (i % 32 == 0) store(i / 32, bits);
  });
#else
  auto mark_word = [&](int64_t word) {
    uint32_t bits = 0;
    for (int64_t bit = 0, end = lesser<int64_t>(32, candidates - word * 32); bit < end; bit++)
      bits |= static_cast<uint32_t>(static_cast<bool>(predicate(word * 32 + bit))) << bit;
    store(word, bits);
  };
  for_each(word_count, mark_word, default_grain / 32);
#endif
  exclusive_scan(ranks);
  return {words, ranks, candidates};
}

// counted() and select() wait for the device.
inline Selection counted(const Marks &marks) {
  return {marks, marks.ranks.read(marks.words.size())};
}

template <class Predicate>
Selection select(int64_t candidates, Predicate predicate) {
  return counted(mark(candidates, predicate));
}

// Calls function(i, rank) for each selected i.
template <class Function>
void for_each_selected(const Selection &selection, Function function) {
  if (selection.count == 0) return;
#ifdef __CUDACC__
  for_each(selection.candidates, [=] DEVICE(int64_t i) {
    if (selection.contains(i)) function(i, selection.rank(i));
  });
#else
  auto visit = [&](int64_t word) {
    int64_t rank = selection.ranks[word];
    for (uint32_t bits = selection.words[word]; bits != 0; bits &= bits - 1)
      function(word * 32 + __builtin_ctz(bits), rank++);
  };
  for_each(selection.words.size(), visit, default_grain / 32);
#endif
}

// function(i) for each selected i, in order.
template <class T, class Function>
Array<T> collect(const Selection &selection, Function function) {
  Array<T> items(selection.count);
  for_each_selected(selection, [=] DEVICE(int64_t i, int64_t rank) { items[rank] = function(i); });
  return items;
}

template <class T = int64_t>
Array<T> positions_of(const Selection &selection) {
  return collect<T>(selection, [=] DEVICE(int64_t i) { return static_cast<T>(i); });
}

// The selected indexes as the starts of segments, with `candidates` as the last offset.
inline Array<Offset> offsets_from_starts(const Selection &starts) {
  Array<Offset> offsets(starts.count + 1);
  for_each_selected(starts, [=] DEVICE(int64_t i, int64_t rank) { offsets[rank] = i; });
  for_each(1, [=] DEVICE(int64_t) { offsets[starts.count] = starts.candidates; });
  return offsets;
}

// The offsets of the runs of equal numbers. Waits for the device.
inline Array<Offset> equal_runs(const Array<uint64_t> &numbers) {
  return offsets_from_starts(select(
      numbers.size(), [=] DEVICE(int64_t i) { return i == 0 || numbers[i - 1] != numbers[i]; }));
}

}  // namespace gpugraph
