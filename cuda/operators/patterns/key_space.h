// One numbering of the keys of one type, over all the inputs that have such keys. A node's number
// there is called its id. Ids ascend with the keys, so they compare as the keys do.
//
// With one input, ids are its positions. With several, the numbering is a form of them together.
#pragma once

#include "keys/any_keys.h"

namespace gpugraph::patterns {

// From ids to an input's positions, or back, as a kernel does it. It keeps nothing alive.
struct Renumbering {
  const Node *numbers = nullptr;  // null if each number stays as it is

  DEVICE Node operator()(Node node) const {
    return numbers == nullptr || node == no_node ? node : numbers[node];
  }
};

class KeySpace {
 public:
  KeySpace() = default;
  // `inputs` are distinct. May wait for the device.
  KeySpace(ColumnType type, std::vector<const Input *> inputs);

  const KeyIndex &index() const { return form_.index; }
  int64_t size() const { return form_.index.size(); }

  Renumbering to_ids(const Input *input) const { return pick(form_.ids, input); }
  // Gives no_node for a key that the input lacks.
  Renumbering to_positions(const Input *input) const { return pick(form_.positions, input); }

  // The ids of the keys, ascending. An absent key has no_node, and those come first.
  Array<Node> sorted_ids(const KeyList &keys) const;

  struct Form {
    KeyIndex index;
    // For each input. An array is empty if the input has all the keys.
    std::vector<Array<Node>> ids, positions;
  };

 private:
  Renumbering pick(const std::vector<Array<Node>> &arrays, const Input *input) const;

  std::vector<const Input *> inputs_;
  Form form_;
};

}  // namespace gpugraph::patterns
