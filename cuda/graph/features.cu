// Building features from rows, and finding the rows of a graph's nodes.
#include "graph/features.h"

namespace gpugraph {
namespace {

template <class T>
Column gather_rows(const Column &column, const Array<int64_t> &rows, Shape shape) {
  const Array<T> values = column.as<T>().values;
  int64_t width = shape_elements(shape);
  Array<T> gathered = tabulate<T>(rows.size() * width, [=] DEVICE(int64_t i) {
    return values[rows[i / width] * width + i % width];
  });
  return {gathered, rows.size(), shape};
}

Array<Node> rows_of_keys(const KeyMap &nodes, const Array<Key> &keys) {
  auto differs = [=] DEVICE(int64_t i) { return nodes.keys[i] != keys[i]; };
  if (nodes.size() == keys.size() && find_first(keys.size(), differs) < 0) return {};
  return tabulate<Node>(keys.size(),
                        [=] DEVICE(int64_t i) { return find_with_guess(nodes, keys[i], i); });
}

}  // namespace

Array<Node> Features::find_rows(const Array<Key> &keys) const { return rows_of_keys(nodes, keys); }

std::unique_ptr<Features> build_features(const Nullable<Key> &nodes, const Column &values) {
  const Array<uint8_t> nulls = values.nulls;
  Array<int64_t> kept = positions_of(select(nodes.size(), [=] DEVICE(int64_t i) {
    return !nodes.is_null(i) && (nulls.empty() || nulls[i] == 0);
  }));
  Numbering numbering = number_ascending({gather(nodes.values, kept), {}});
  require_unique(numbering, "node", key_text);
  Array<int64_t> rows(kept.size());
  for_each(kept.size(), [=] DEVICE(int64_t i) { rows[numbering.number_of_item(i)] = kept[i]; });

  Shape shape = kept.empty() ? Features::no_shape : values.info.shape;
  Column sorted = values.holds<float>()    ? gather_rows<float>(values, rows, shape)
                  : values.holds<double>() ? gather_rows<double>(values, rows, shape)
                                           : gather_rows<int64_t>(values, rows, shape);
  return std::make_unique<Features>(numbering.to_map(), sorted);
}

}  // namespace gpugraph
