// How an operator is declared, and how it reads its arguments.
#pragma once

#include <string>
#include <vector>

#include "structures/table.h"

namespace gpugraph {

// In the order in which the SQL function passed them. It has checked ranges and choices; a wrong
// kind here is a fault in the caller.
class Arguments {
 public:
  Arguments(const Argument *arguments, Object *const *objects, size_t count, const char *buffer);

  bool is_null(size_t i) const;
  int64_t integer(size_t i) const;
  bool flag(size_t i) const { return integer(i) != 0; }
  double number(size_t i) const;
  std::string text(size_t i) const;
  const Column &column(size_t i) const;
  Nullable<Key> list(size_t i) const { return column(i).as<Key>(); }

  // Null if the object is of another type.
  template <class T>
  const T *object_if(size_t i) const {
    at(i, ARGUMENT_OBJECT);
    return dynamic_cast<const T *>(objects_[i]);
  }

  template <class T>
  const T &object(size_t i) const {
    const T *found = object_if<T>(i);
    if (found == nullptr) throw wrong_kind(i);
    return *found;
  }

 private:
  static Error wrong_kind(size_t i);
  const Argument &at(size_t i, ArgumentKind kind) const;

  const Argument *arguments_;
  Object *const *objects_;
  std::vector<Column> columns_;
};

using Result = std::unique_ptr<Object>;

inline Result table_of(std::vector<Column> columns) {
  return std::make_unique<Table>(std::move(columns));
}

using Operator = Result (*)(const Arguments &);

bool register_operator(const char *name, Operator function);
Operator find_operator(const char *name);

// OPERATOR(name)(const Arguments &arguments) { ... }
#define OPERATOR(name)                                                           \
  static Result run_##name(const Arguments &);                                   \
  static const bool name##_is_registered = register_operator(#name, run_##name); \
  static Result run_##name

}  // namespace gpugraph
