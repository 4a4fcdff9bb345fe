// Keys of any type, for calls that join inputs whose key types differ. No codes are shared between
// such inputs (see key_codes.h): each key is looked up in an input's own map or dictionary, so the
// work follows the keys that are asked for, however large the inputs are.
#pragma once

#include <string>

#include "keys/input.h"

namespace gpugraph {

// One key, inside a kernel.
struct AnyKey {
  bool is_integer;
  Key integer;
  WordKey words;

  DEVICE bool operator==(const AnyKey &other) const {
    return is_integer ? integer == other.integer : compare(words, other.words) == 0;
  }
};

struct KeyList {
  ColumnType type = TYPE_INT64;
  Array<Key> integers;
  Words words;
  Array<uint8_t> nulls;  // 1 for NULL; empty if none is

  HOST_DEVICE int64_t size() const { return type == TYPE_INT64 ? integers.size() : words.size(); }
  DEVICE bool is_null(int64_t i) const { return !nulls.empty() && nulls[i] != 0; }
  DEVICE AnyKey operator[](int64_t i) const {
    return type == TYPE_INT64 ? AnyKey{true, integers[i], {}} : AnyKey{false, 0, words[i]};
  }

  // For a message.
  std::string text(int64_t i) const;
};

KeyList key_list(const Column &column);

// The list of key_of(i), an AnyKey. For text it waits for the device.
template <class KeyOf>
KeyList tabulate_keys(ColumnType type, int64_t count, KeyOf key_of) {
  KeyList list{type, {}, {}, {}};
  if (type == TYPE_INT64) {
    list.integers = tabulate<Key>(count, [=] DEVICE(int64_t i) { return key_of(i).integer; });
  } else {
    list.words =
        tabulate_words(count, type == TYPE_UUID, [=] DEVICE(int64_t i) { return key_of(i).words; });
  }
  return list;
}

// Neither may have a NULL.
KeyList concatenate(const KeyList &a, const KeyList &b);

struct DistinctKeys {
  KeyList keys;         // by first occurrence
  Array<Node> numbers;  // of each item
};

// Waits for the device.
DistinctKeys distinct_keys(const KeyList &list);

// An input's nodes, as keys of one type. A graph whose ends differ in type has an index for each.
struct KeyIndex {
  ColumnType type = TYPE_INT64;
  KeyMap nodes;
  Words dictionary;  // empty if `nodes` has the keys themselves

  HOST_DEVICE int64_t size() const { return nodes.size(); }

  DEVICE AnyKey key(Node position) const {
    Key stored = nodes.keys[position];
    if (dictionary.size() == 0) return {true, stored, {}};
    WordKey words = dictionary[rank_of_code(stored)];
    return {type == TYPE_INT64, integer_of_word(words[0]), words};
  }

  DEVICE Node find(const AnyKey &key) const {
    if (dictionary.size() == 0) return key.is_integer ? nodes.find(key.integer) : no_node;
    const uint64_t word = word_of_integer(key.integer);
    int64_t rank = dictionary.search(key.is_integer ? WordKey{&word, 1} : key.words);
    return rank < 0 ? no_node : nodes.find(code_of_rank(rank));
  }

  // Whether a key has the same position in both.
  bool shares_positions(const KeyIndex &other) const {
    return size() == other.size() && nodes.keys.data() == other.nodes.keys.data() &&
           dictionary.words.data() == other.dictionary.words.data();
  }

  // no_node stands for NULL, or for a key that is absent.
  KeyList keys_at(const Array<Node> &positions) const;
  Array<Node> find_all(const KeyList &list) const;
};

inline KeyIndex key_index(const Input &input, ColumnType type) {
  return {type, input.nodes, input.dictionary};
}

// For an operator with one key type, which sees integers or their codes.
inline KeyIndex code_index(const Input &input) { return {TYPE_INT64, input.nodes, {}}; }

}  // namespace gpugraph
