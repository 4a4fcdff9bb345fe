// Typed columns: the arguments and results of operators, and the rows read from a relation.
#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "primitives/for_each.h"
#include "runtime/error.h"

// What the engine's server can hold by handle: a table, or an input that an operator built from
// one. An object does not change once an operator has returned it, so any threads may read it at
// once.
struct DeviceObject {
  virtual ~DeviceObject() = default;

  // The device memory that it keeps alive.
  virtual int64_t bytes() const = 0;

  // Frees what can be computed again, and returns whether there was any. No request may be using
  // the object.
  virtual bool shed() { return false; }
};

namespace gpugraph {

using Object = DeviceObject;

template <class T>
constexpr ColumnType column_type_of() {
  static_assert(sizeof(T) == 1 || (std::is_signed_v<T> && sizeof(T) >= 4), "not a column type");
  if (sizeof(T) == 1) return TYPE_BYTE;
  if (std::is_integral_v<T>) return sizeof(T) == 8 ? TYPE_INT64 : TYPE_INT32;
  return sizeof(T) == 8 ? TYPE_FLOAT64 : TYPE_FLOAT32;
}

// Values that may be NULL, as a kernel reads them.
template <class T>
struct Nullable {
  Array<T> values;
  Array<uint8_t> nulls;  // 1 for NULL; empty if none is

  HOST_DEVICE int64_t size() const { return values.size(); }
  DEVICE bool is_null(int64_t i) const { return !nulls.empty() && nulls[i] != 0; }
  DEVICE T operator[](int64_t i) const { return values[i]; }
};

template <class T, class Position>
Nullable<T> gather(const Nullable<T> &items, const Array<Position> &positions) {
  return {gather(items.values, positions), gather(items.nulls, positions)};
}

// The extension widens or narrows a column to its SQL type, so return Node arrays as they are.
struct Column {
  ColumnInfo info{};
  Array<uint8_t> bytes;
  Array<uint8_t> nulls;
  Array<uint8_t> words;  // of text keys

  Column() = default;

  template <class T>
  Column(const Nullable<T> &items)
      : bytes(items.values.template as<uint8_t>()), nulls(items.nulls) {
    info.type = column_type_of<T>();
    info.storage = nulls.empty() ? STORAGE_VALUES : STORAGE_NULLABLE;
    info.rows = items.size();
  }

  template <class T>
  Column(const Array<T> &values) : Column(Nullable<T>{values, {}}) {}

  // An array of this shape in each row.
  template <class Elements>
  Column(const Elements &elements, int64_t rows, Shape shape) : Column(elements) {
    info.rows = rows;
    info.shape = shape;
  }

  // For arrays that may be shorter than the shape. Their lengths are Nodes in the table's column of
  // this number, from 0, which must follow the SQL function's own columns. `nulls` then has a flag
  // for each element, not for each row.
  Column with_lengths_in(int column) const {
    Column ragged = *this;
    ragged.info.lengths = static_cast<uint16_t>(column + 1);
    return ragged;
  }

  // A constant or absent column takes no memory and no transfer.
  static Column constant(int64_t rows, double value);
  static Column absent(int64_t rows);

  int64_t rows() const { return info.rows; }
  int64_t width() const { return shape_elements(info.shape); }

  template <class T>
  bool holds() const {
    return info.type == column_type_of<T>();
  }

  // rows() * width() values. An absent column has none.
  template <class T>
  Nullable<T> as() const {
    if (!holds<T>() && !bytes.empty()) throw Error(sqlstate::internal, "unexpected column type");
    return {bytes.as<T>(), nulls};
  }
};

// The columns of a result that becomes one row of arrays may differ in length.
struct Table : Object {
  std::vector<Column> columns;

  explicit Table(std::vector<Column> columns) : columns(std::move(columns)) {}

  const Column &operator[](size_t i) const { return columns.at(i); }

  int64_t bytes() const override;

  // Copies rows from `first` on into the connection's buffer, and waits. Returns how many rows the
  // chunk spans, which is `capacity` unless long text keys fill it sooner.
  virtual int64_t copy_chunk(int64_t first, int64_t capacity, char *buffer,
                             const Placement *placements) const;

 protected:
  std::vector<Column> slice(int64_t first, int64_t capacity) const;
  static void copy_to_buffer(const std::vector<Column> &chunk, char *buffer,
                             const Placement *placements);
};

// "3" or "3 x 4", for messages.
std::string shape_text(Shape shape);

// A column from the connection's buffer.
Column column_from_buffer(const ColumnInfo &info, const char *buffer, Placement placement);

}  // namespace gpugraph
