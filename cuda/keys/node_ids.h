// One number for each node of a type whose keys are spread over several graphs.
//
// The graphs that can lead to such a node are its homes, and their positions are laid end to end. A
// key's id is its place in the first home that has it. A seed that none has gets an id past them
// all. So ids are equal exactly where keys are, and with one graph they are its positions.
#pragma once

#include "keys/any_keys.h"

namespace gpugraph {

struct NodeIds {
  struct Home {
    KeyIndex index;
    int64_t first_id;
  };

  Array<Home> homes;  // copies that keep nothing alive
  KeyList seeds;
  int64_t first_seed_id = 0;

  int64_t count() const { return first_seed_id + seeds.size(); }

  // The key's id if one of the first `tried` homes has it, or else `otherwise`.
  DEVICE int64_t search(const AnyKey &key, int64_t tried, int64_t otherwise) const {
    for (int64_t home = 0; home < tried; home++) {
      Node position = homes[home].index.find(key);
      if (position != no_node) return homes[home].first_id + position;
    }
    return otherwise;
  }

  DEVICE int64_t of_seed(int64_t i) const {
    return search(seeds[i], seeds.is_null(i) ? 0 : homes.size(), first_seed_id + i);
  }

  DEVICE bool is_null(int64_t id) const {
    return id >= first_seed_id && seeds.is_null(id - first_seed_id);
  }

  DEVICE AnyKey key(int64_t id) const {
    if (id >= first_seed_id) return seeds[id - first_seed_id];
    int64_t home = homes.size() - 1;
    while (id < homes[home].first_id) home--;
    return homes[home].index.key(static_cast<Node>(id - homes[home].first_id));
  }
};

// Between ids and the positions of one input.
struct IdTranslation {
  NodeIds ids;
  KeyIndex index;
  int64_t home = -1;  // which home the input is, if any
  int64_t first_id = 0;

  DEVICE Node position(int64_t id) const {
    if (home >= 0 && id >= first_id && id < first_id + index.size())
      return static_cast<Node>(id - first_id);
    return ids.is_null(id) ? no_node : index.find(ids.key(id));
  }

  // Only for a home.
  DEVICE int64_t id(Node position) const {
    return home == 0 ? position : ids.search(index.key(position), home, first_id + position);
  }
};

class NodeSpace {
 public:
  // `homes` may have repeats.
  NodeSpace(const std::vector<KeyIndex> &homes, const KeyList &seeds) {
    ids_.seeds = seeds;
    for (const KeyIndex &index : homes) {
      if (translation(index).home >= 0) continue;
      homes_.push_back({index, ids_.first_seed_id});
      ids_.first_seed_id += index.size();
    }
    // CUDA has taken the bytes of memory that is not pinned by the time that a copy is queued.
    ids_.homes = Array<NodeIds::Home>(static_cast<int64_t>(homes_.size()));
    ids_.homes.copy_from(homes_.data());
  }

  const NodeIds &ids() const { return ids_; }

  IdTranslation translation(const KeyIndex &index) const {
    for (size_t i = 0; i < homes_.size(); i++)
      if (homes_[i].index.shares_positions(index))
        return {ids_, index, static_cast<int64_t>(i), homes_[i].first_id};
    return {ids_, index};
  }

 private:
  std::vector<NodeIds::Home> homes_;
  NodeIds ids_;
};

}  // namespace gpugraph
