// Numbering the keys of several inputs together. See key_space.h.
//
// A graph whose ends differ in type gives all of its keys to the spaces of both types. A key that
// is read as the wrong type has no edge in the direction that a node of that type would follow.
#include "operators/patterns/key_space.h"

#include <algorithm>

namespace gpugraph::patterns {
namespace {

KeyList all_keys(const KeyIndex &index) {
  return tabulate_keys(index.type, index.size(),
                       [=] DEVICE(int64_t i) { return index.key(static_cast<Node>(i)); });
}

KeyIndex union_of(ColumnType type, const std::vector<const Input *> &inputs) {
  std::vector<Array<Key>> integers;
  std::vector<NullableWords> words;
  for (const Input *input : inputs) {
    if (input->nodes.size() == 0) continue;
    const KeyList keys = all_keys(key_index(*input, type));
    integers.push_back(keys.integers);
    words.push_back({keys.words, {}});
  }
  if (words.empty()) return {type, {}, {}};
  if (type == TYPE_INT64) return {type, number_ascending({concatenate(integers), {}}).to_map(), {}};

  const Words dictionary = distinct_ascending(words).keys;
  auto code = [] DEVICE(int64_t rank) { return code_of_rank(rank); };
  return {type, {{}, {}, tabulate<Key>(dictionary.size(), code)}, dictionary};
}

Array<Node> numbers_in(const KeyIndex &to, const KeyIndex &from) {
  if (to.size() == from.size()) return {};
  return tabulate<Node>(from.size(),
                        [=] DEVICE(int64_t i) { return to.find(from.key(static_cast<Node>(i))); });
}

KeySpace::Form number_together(ColumnType type, const std::vector<const Input *> &inputs) {
  KeySpace::Form form{union_of(type, inputs), {}, {}};
  for (const Input *input : inputs) {
    form.ids.push_back(numbers_in(form.index, key_index(*input, type)));
    form.positions.push_back(numbers_in(key_index(*input, type), form.index));
  }
  return form;
}

}  // namespace

KeySpace::KeySpace(ColumnType type, std::vector<const Input *> inputs)
    : inputs_(std::move(inputs)) {
  if (inputs_.size() == 1) {
    form_ = {key_index(*inputs_[0], type), {{}}, {{}}};
  } else if (inputs_.size() > 1) {
    form_ = derived_jointly<Form>(inputs_, type, [&] { return number_together(type, inputs_); });
  }
  form_.index.type = type;
}

Renumbering KeySpace::pick(const std::vector<Array<Node>> &arrays, const Input *input) const {
  const auto found = std::find(inputs_.begin(), inputs_.end(), input);
  const Array<Node> &numbers = arrays.at(found - inputs_.begin());
  return {numbers.empty() ? nullptr : numbers.data()};
}

Array<Node> KeySpace::sorted_ids(const KeyList &keys) const {
  Array<Node> ids = form_.index.find_all(keys);
  if (ids.size() < 2) return ids;
  Array<uint64_t> numbers =
      tabulate<uint64_t>(ids.size(), [=] DEVICE(int64_t i) { return int64_t{ids[i]} + 1; });
  sort_numbers(numbers, bits_for(size() + 1));
  return tabulate<Node>(ids.size(), [=] DEVICE(int64_t i) {
    return static_cast<Node>(static_cast<int64_t>(numbers[i]) - 1);
  });
}

}  // namespace gpugraph::patterns
