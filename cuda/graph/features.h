// A vector or features relation as it stays on the device.
#pragma once

#include "keys/key_codes.h"
#include "primitives/dense.h"
#include "primitives/half.h"

namespace gpugraph {

// A row for each node, by ascending key. A vector has rows of one number.
struct Features : Input {
  Column values;  // float32 or float64, as they were read; int64 for the times of nodes
  // Whether `values` may hold the NaN that stands for a NULL element. A merge never clears this.
  bool may_have_nulls;
  // Without a row there is no shape to follow, and results are empty arrays.
  static constexpr Shape no_shape{1, {0, 0}};

  Features(KeyMap keys, Column values, bool may_have_nulls)
      : values(std::move(values)), may_have_nulls(may_have_nulls) {
    nodes = std::move(keys);
  }

  std::unique_ptr<Input> clone() const override { return std::make_unique<Features>(*this); }

  int64_t width() const { return values.width(); }

  // The values in type T, with 0 for a NULL element. If that takes a copy, it is kept as a derived
  // form. Throws 22003 if a value does not fit.
  template <class T>
  Array<T> values_or_zeros() const;

  // The same, for arithmetic: throws 22004 if an element is NULL.
  template <class T>
  Array<T> values_as() const {
    require_no_nulls();
    return values_or_zeros<T>();
  }

  // The rows of these nodes, without a copy. Waits for the device.
  template <class T>
  DenseRows<T> rows_for(const Array<Key> &keys) const {
    return {values_as<T>(), width(), find_rows(keys)};
  }

 protected:
  int64_t content_bytes() const override { return footprint(values.bytes); }

 private:
  template <class T>
  struct InType {
    Array<T> values;
  };

  Array<Node> find_rows(const Array<Key> &keys) const;
  void require_no_nulls() const;
  Column without_nulls() const;
};

// Whether a column of arrays has a NULL element. Waits for the device.
bool has_null_element(const Column &values);

// A row with a NULL is skipped. Throws 23505 for a repeated node.
std::unique_ptr<Features> build_features(const Nullable<Key> &nodes, const Column &values);

// As nodes.find(key), but tries the number `guess` first. Features usually have the same keys as
// their graph, and then a key's own position is right and the hash table is never read.
DEVICE inline Node find_with_guess(const KeyMap &nodes, Key key, int64_t guess) {
  return guess < nodes.size() && nodes.keys[guess] == key ? static_cast<Node>(guess)
                                                          : nodes.find(key);
}

// Rows of `width` numbers, one for each key, in another type. Throws 22003 if a finite number does
// not fit; `what` names it in the message.
template <class To, class From>
Array<To> convert_rows(const Array<From> &values, const Array<Key> &keys, int64_t width,
                       const char *what) {
  if constexpr (std::is_same_v<To, From>) {
    return values;
  } else {
    Converted<To> converted = convert<To>(values);
    int64_t misfit = converted.first_misfit;
    if (misfit >= 0)
      throw Error(sqlstate::out_of_range, "the %s %g of node %s is out of range for %s", what,
                  static_cast<double>(values.read(misfit)),
                  key_text(keys.read(misfit / width)).c_str(), type_name<To>())
          .with_hint("Scale the features, or compute in a wider type if the function has one.");
    return converted.items;
  }
}

template <class T>
Array<T> Features::values_or_zeros() const {
  auto convert_all = [&] {
    const Column whole = without_nulls();
    return InType<T>{
        whole.holds<float>()
            ? convert_rows<T>(whole.as<float>().values, nodes.keys, width(), "feature")
            : convert_rows<T>(whole.as<double>().values, nodes.keys, width(), "feature")};
  };
  return derived<InType<T>>(convert_all).values;
}

}  // namespace gpugraph
