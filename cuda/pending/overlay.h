// Pending changes as a kernel reads them beside their base. changes.h makes them.
//
// Here a Node is no position in the base: the keys that the changes have brought are numbered among
// the base's own. So nodes ascend as their keys do, and only this file knows the difference. A node
// whose last row has gone keeps its number, and is listed as absent.
#pragma once

#include "keys/input.h"
#include "pending/journal.h"

namespace gpugraph {

// An input's keys. For bigint, a key is one word that holds the number.
struct BaseKeys {
  KeyMap map;
  Words dictionary;

  explicit BaseKeys(const Input &input) : map(input.nodes), dictionary(input.dictionary) {}
  // Spelled out, or nvcc 13 takes the map's destructor for a host function.
  HOST_DEVICE ~BaseKeys() {}

  DEVICE bool has_words() const { return dictionary.size() > 0; }

  DEVICE int compare_keys(WordKey a, WordKey b) const {
    if (has_words()) return compare(a, b);
    const auto left = static_cast<int64_t>(a[0]), right = static_cast<int64_t>(b[0]);
    return left < right ? -1 : left > right ? 1 : 0;
  }

  // no_node if the key is absent.
  DEVICE Node find(WordKey key) const {
    if (!has_words()) return map.find(static_cast<Key>(key[0]));
    const int64_t rank = dictionary.search(key);
    if (rank < 0) return no_node;
    return map.entries.empty() ? static_cast<Node>(rank) : map.find(code_of_rank(rank));
  }

  // The next two are for inputs whose positions ascend with their keys: all but stored maps.
  DEVICE WordKey operator[](Node position) const {
    if (has_words()) return dictionary[position];
    return {reinterpret_cast<const uint64_t *>(map.keys.data()) + position, 1};
  }
  DEVICE Node count_below(WordKey key) const {
    return static_cast<Node>(partition_point(0, map.size(), [&](int64_t position) {
      return compare_keys((*this)[static_cast<Node>(position)], key) < 0;
    }));
  }
};

// A sorted list on the device. It keeps nothing alive.
template <class T>
struct SortedList {
  const T *items = nullptr;
  int32_t size = 0;

  DEVICE const T &operator[](int64_t i) const { return items[i]; }

  // How many items satisfy before(item, i). Those must come first.
  template <class Predicate>
  DEVICE int32_t count(const Predicate &before) const {
    return static_cast<int32_t>(
        partition_point(0, size, [&](int64_t i) { return before(items[i], i); }));
  }
  DEVICE int32_t count_below(T value) const {
    return count([&](T item, int64_t) { return item < value; });
  }
  DEVICE bool contains(T value) const {
    const int32_t i = count_below(value);
    return i < size && items[i] == value;
  }
};

// A key that the base lacks. New key i is node `rank` + i.
struct NewKey {
  Node rank;  // how many of the base's keys come before it; in a stored map, all of them
  RowAt row;  // where the journal has it
  int32_t end;
};

// An added row, as it is listed at one of its ends. A stored map's rows are listed as self-loops.
struct AddedEdge {
  Node own;
  Node other;
  RowAt row;
};

// By default there are no changes.
struct OverlayLists {
  RowShape shape;
  const uint64_t *journal = nullptr;
  SortedList<NewKey> new_keys;
  SortedList<Node> absent;
  SortedList<AddedEdge> added[2];  // by source, and by target
  SortedList<Offset> removed;      // the base's edges, or a stored map's positions
};

struct Overlay : OverlayLists {
  BaseKeys base;

  DEVICE Node node_at(Node position) const {
    return position +
           new_keys.count([&](const NewKey &key, int64_t) { return key.rank <= position; });
  }

  // A node's position in the base, or for new key i, ~i.
  DEVICE Node position_of(Node node) const {
    const int32_t before =
        new_keys.count([&](const NewKey &key, int64_t i) { return key.rank + i < node; });
    const bool is_new = before < new_keys.size && new_keys[before].rank + before == node;
    return is_new ? ~before : node - before;
  }

  DEVICE WordKey key(Node node) const {
    const Node position = position_of(node);
    return position >= 0 ? base[position] : key_of(new_keys[~position]);
  }

  // no_node for a key that no row names.
  DEVICE Node find(WordKey key) const {
    const Node position = base.find(key);
    const Node node = position != no_node ? node_at(position) : find_new(key);
    return absent.contains(node) ? no_node : node;
  }

  // The position that the node will have after a merge.
  DEVICE Node merged_position(Node node) const { return node - absent.count_below(node); }

  struct Range {
    Offset first;
    int64_t count;
  };

  // Within added[end].
  DEVICE Range added_at(Node node, int end) const {
    const SortedList<AddedEdge> &edges = added[end];
    const int32_t first =
        edges.count([&](const AddedEdge &each, int64_t) { return each.own < node; });
    const int32_t last =
        edges.count([&](const AddedEdge &each, int64_t) { return each.own <= node; });
    return {first, last - first};
  }

 private:
  DEVICE WordKey key_of(const NewKey &key) const { return shape.key(journal + key.row, key.end); }

  DEVICE Node find_new(WordKey key) const {
    const int32_t i = new_keys.count(
        [&](const NewKey &each, int64_t) { return base.compare_keys(key_of(each), key) < 0; });
    const bool is_found = i < new_keys.size && base.compare_keys(key_of(new_keys[i]), key) == 0;
    return is_found ? new_keys[i].rank + i : no_node;
  }
};

}  // namespace gpugraph
