// Lists of uuid or text keys. A key is a run of 8-byte words that hold its bytes, and counts as
// going on with zeros, so keys of both types compare and hash alike: as strings of bytes.
#pragma once

#include <vector>

#include "primitives/search.h"
#include "primitives/sort.h"
#include "tables/table.h"

namespace gpugraph {

// A number that orders words as their bytes are ordered.
DEVICE inline uint64_t word_order(uint64_t word) {
#ifdef __CUDACC__
  return uint64_t{__byte_perm(word, 0, 0x0123)} << 32 | __byte_perm(word >> 32, 0, 0x0123);
#else
  return __builtin_bswap64(word);
#endif
}

// One key, inside a kernel.
struct WordKey {
  const uint64_t *words;
  int64_t length;

  DEVICE uint64_t operator[](int64_t k) const { return k < length ? words[k] : 0; }
};

// The first place in [from, to) where the keys differ, or `to`.
DEVICE inline int64_t first_difference(WordKey a, WordKey b, int64_t from, int64_t to) {
  while (from < to && a[from] == b[from]) from++;
  return from;
}

// Negative, zero or positive, as memcmp is.
DEVICE inline int compare(WordKey a, WordKey b) {
  int64_t end = greater(a.length, b.length), k = first_difference(a, b, 0, end);
  return k == end ? 0 : word_order(a[k]) < word_order(b[k]) ? -1 : 1;
}

struct Words {
  Array<uint64_t> words;
  Array<Offset> offsets;  // empty if every key has two words, as uuids do

  HOST_DEVICE int64_t size() const {
    return offsets.empty() ? words.size() / 2 : offsets.size() - 1;
  }
  DEVICE WordKey operator[](int64_t i) const {
    if (offsets.empty()) return {words.data() + 2 * i, 2};
    return {words.data() + offsets[i], offsets[i + 1] - offsets[i]};
  }

  // In an ascending list: how many keys are below this one, complemented if it is absent.
  DEVICE int64_t search(WordKey key) const {
    int64_t rank =
        partition_point(0, size(), [&](int64_t i) { return compare((*this)[i], key) < 0; });
    return rank < size() && compare((*this)[rank], key) == 0 ? rank : ~rank;
  }
};

// The list of key_of(i), a WordKey. Unless all are `two_words` long, it waits for the device.
template <class KeyOf>
Words tabulate_words(int64_t count, bool two_words, KeyOf key_of) {
  Words list;
  if (!two_words)
    list.offsets = offsets_from_sizes(count, [=] DEVICE(int64_t i) { return key_of(i).length; });
  list.words = Array<uint64_t>(two_words ? 2 * count : list.offsets.read(count));
  for_each(count, [=] DEVICE(int64_t i) {
    WordKey key = key_of(i);
    int64_t first = two_words ? 2 * i : list.offsets[i];
    for (int64_t k = 0, length = two_words ? 2 : key.length; k < length; k++)
      list.words[first + k] = key[k];
  });
  return list;
}

template <class Position>
Words gather(const Words &keys, const Array<Position> &positions) {
  return tabulate_words(positions.size(), keys.offsets.empty(),
                        [=] DEVICE(int64_t i) { return keys[positions[i]]; });
}

Words concatenate(const std::vector<Words> &parts);

// A bigint as the first of two words, for a graph whose other end is a uuid or text. The words
// ascend as the numbers do.
DEVICE inline uint64_t word_of_integer(int64_t integer) {
  return word_order(static_cast<uint64_t>(integer) ^ uint64_t{1} << 63);
}
DEVICE inline int64_t integer_of_word(uint64_t word) {
  return static_cast<int64_t>(word_order(word) ^ uint64_t{1} << 63);
}

// The keys of a column of any key type. Its NULLs are in the column.
Words words_of(const Column &column);

struct NullableWords {
  Words keys;
  Array<uint8_t> nulls;  // 1 for NULL; empty if none is
};

// The distinct keys of several lists, and where each item's key is among them.
struct DistinctWords {
  Words keys;
  std::vector<Array<Node>> numbers;  // for each list; no_node for NULL
};

// Both compare keys exactly, and wait for the device.
DistinctWords distinct_by_first_occurrence(const std::vector<NullableWords> &lists);
DistinctWords distinct_ascending(const std::vector<NullableWords> &lists);

}  // namespace gpugraph
