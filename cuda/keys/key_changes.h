// What a merge does to an input's keys: which come, which go, and where the others move.
#pragma once

#include "keys/key_map.h"
#include "primitives/splice.h"

namespace gpugraph {

// There is one change for each key that the changed rows name, and changes are numbered in the
// order of `keys`. A change's edit removes if the key was there, and adds if the key is there
// afterwards, so a key that stays is replaced.
struct KeyChanges {
  Array<Key> keys;
  Splice splice;

  DEVICE bool was_there(int64_t change) const { return splice.edits[change].removes; }
  // For a key that was not there, this is the position of the next greater key.
  DEVICE int64_t old_position(int64_t change) const { return splice.edits[change].place; }
  DEVICE Node new_position(int64_t change) const {
    return static_cast<Node>(splice.new_place(change));
  }
};

// As plan_splice, but throws if an edit is not valid.
Splice plan_merge(int64_t old_size, const Array<Edit> &edits);

// Both lists ascend. rows_left(change, position) says how many rows name keys[change] after the
// merge, or is negative if its changes cannot be made. `position` is the old one, or no_node.
template <class RowsLeft>
KeyChanges plan_key_changes(const Array<Key> &old_keys, const Array<Key> &keys,
                            RowsLeft rows_left) {
  Array<Edit> edits = tabulate<Edit>(keys.size(), [=] DEVICE(int64_t change) {
    int64_t place = lower_bound(old_keys, 0, old_keys.size(), keys[change]);
    bool was_there = place < old_keys.size() && old_keys[place] == keys[change];
    int64_t left = rows_left(change, was_there ? static_cast<Node>(place) : no_node);
    return Edit{place, was_there, left > 0, left >= 0};
  });
  return {keys, plan_merge(old_keys.size(), edits)};
}

// Both return their argument's own arrays if no key comes or goes.
Array<Key> merge_keys(const Array<Key> &old_keys, const KeyChanges &changes);
KeyMap merge_key_map(const KeyMap &old, const KeyChanges &changes);

// Numbers keys that are known to be distinct by their positions. It does not wait for the device.
KeyMap map_of_distinct(const Array<Key> &keys);

}  // namespace gpugraph
