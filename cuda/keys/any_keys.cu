// Whole lists of keys of any type. See any_keys.h.
#include "keys/any_keys.h"

#include "keys/key_codes.h"

namespace gpugraph {

std::string KeyList::text(int64_t i) const {
  return type == TYPE_INT64 ? key_text(integers.read(i)) : key_text(words, i, type);
}

KeyList key_list(const Column &column) {
  auto type = static_cast<ColumnType>(column.info.type);
  if (type_has_words(type)) return {type, {}, words_of(column), column.nulls};
  return {TYPE_INT64, column.as<Key>().values, {}, column.nulls};
}

KeyList concatenate(const KeyList &a, const KeyList &b) {
  return tabulate_keys(a.type, a.size() + b.size(),
                       [=] DEVICE(int64_t i) { return i < a.size() ? a[i] : b[i - a.size()]; });
}

DistinctKeys distinct_keys(const KeyList &list) {
  if (list.type != TYPE_INT64) {
    DistinctWords distinct = distinct_by_first_occurrence({{list.words, list.nulls}});
    return {{list.type, {}, distinct.keys, {}}, distinct.numbers[0]};
  }
  const Numbering numbering = number_by_first_occurrence({list.integers, list.nulls});
  const Array<Node> numbers =
      tabulate<Node>(list.size(), [=] DEVICE(int64_t i) { return numbering.number_of_item(i); });
  return {{list.type, numbering.keys, {}, {}}, numbers};
}

KeyList KeyIndex::keys_at(const Array<Node> &positions) const {
  const KeyIndex index = *this;
  KeyList list = tabulate_keys(type, positions.size(), [=] DEVICE(int64_t i) {
    return positions[i] == no_node ? AnyKey{} : index.key(positions[i]);
  });
  list.nulls = tabulate<uint8_t>(positions.size(),
                                 [=] DEVICE(int64_t i) { return positions[i] == no_node; });
  return list;
}

Array<Node> KeyIndex::find_all(const KeyList &list) const {
  const KeyIndex index = *this;
  return tabulate<Node>(list.size(), [=] DEVICE(int64_t i) {
    return list.is_null(i) ? no_node : index.find(list[i]);
  });
}

}  // namespace gpugraph
