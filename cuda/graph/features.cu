// Building features from rows, finding their NULL elements, and finding the rows of a graph's
// nodes.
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

DEVICE bool is_null_element(float value) { return bit_cast<uint32_t>(value) == NULL_FLOAT32_BITS; }
DEVICE bool is_null_element(double value) { return bit_cast<uint64_t>(value) == NULL_FLOAT64_BITS; }

template <class T>
int64_t first_null_in(const Array<T> &values) {
  return find_first(values.size(), [=] DEVICE(int64_t i) { return is_null_element(values[i]); });
}

// Or -1. Only arrays have elements.
int64_t first_null_element(const Column &values) {
  if (values.info.shape.ndims == 0) return -1;
  return values.holds<float>() ? first_null_in(values.as<float>().values)
                               : first_null_in(values.as<double>().values);
}

template <class T>
Column with_zeros_for_nulls(const Column &column) {
  const Array<T> values = column.as<T>().values;
  auto value_of = [=] DEVICE(int64_t i) { return is_null_element(values[i]) ? T{0} : values[i]; };
  return {tabulate<T>(values.size(), value_of), column.rows(), column.info.shape};
}

struct FirstNull {
  int64_t element;
};

}  // namespace

bool has_null_element(const Column &values) { return first_null_element(values) >= 0; }

void Features::require_no_nulls() const {
  if (!may_have_nulls) return;
  const int64_t element =
      derived<FirstNull>([&] { return FirstNull{first_null_element(values)}; }).element;
  if (element >= 0)
    throw Error(sqlstate::null_not_allowed, "the features of node %s have a NULL element",
                key_text(nodes.keys.read(element / width())).c_str());
}

Column Features::without_nulls() const {
  if (!may_have_nulls) return values;
  return values.holds<float>() ? with_zeros_for_nulls<float>(values)
                               : with_zeros_for_nulls<double>(values);
}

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
  return std::make_unique<Features>(numbering.to_map(), sorted, has_null_element(sorted));
}

}  // namespace gpugraph
