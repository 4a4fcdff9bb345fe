// How an operator is declared, and how it reads its arguments.
#pragma once

#include <memory>
#include <vector>

#include "runtime/enums.h"
#include "tables/table.h"

namespace gpugraph {

// An argument's name, as in SQL. Where several share one, {"name", i} is the one numbered i.
struct Name {
  const char *text;
  size_t item;

  Name(const char *text, size_t item = 0) : text(text), item(item) {}
};

// The extension has checked ranges, lengths and choices. An argument that is missing or of another
// kind is a fault in gpugraph, and throws an internal error.
class Arguments {
 public:
  Arguments(const Operation &operation, const Argument *arguments, const Object *const *objects,
            const char *buffer);

  size_t count(const char *name) const;
  bool is_null(Name name) const { return find(name).argument->kind == ARGUMENT_NULL; }
  int64_t integer(Name name) const { return find(name, ARGUMENT_INTEGER).argument->value.integer; }
  bool flag(Name name) const { return integer(name) != 0; }
  double number(Name name) const { return find(name, ARGUMENT_NUMBER).argument->value.number; }
  // The argument `random_seed`, or a secret seed if that is NULL.
  uint64_t seed() const;

  template <class Choice>
  Choice choice(Name name) const {
    return static_cast<Choice>(position_of_choice(name, choice_names(Choice{})));
  }

  const Column &column(Name name) const { return object<Table>(name)[0]; }
  Nullable<Key> list(Name name) const { return column(name).as<Key>(); }

  // The argument `condition`. The host reads it, so as a column it is never copied to the device.
  std::vector<int64_t> condition() const;
  // The type of the keys that an operator sees as integers or as codes.
  ColumnType key_type() const { return key_type_; }

  // Null if the object is of another type.
  template <class T>
  const T *object_if(Name name) const {
    return dynamic_cast<const T *>(find(name).object);
  }

  template <class T>
  const T &object(Name name) const {
    const T *found = object_if<T>(name);
    if (found == nullptr) throw wrong_kind(name);
    return *found;
  }

  // Whether the caller reads this column of the result, from 0. If not, it may be Column::absent.
  bool wants(size_t column) const { return (unused_columns_ >> column & 1) == 0; }

  struct Passed {
    const Argument *argument;
    const Object *object;  // a column comes as a table of one
    std::unique_ptr<Object> owned;

    void replace(std::unique_ptr<Object> other) {
      owned = std::move(other);
      object = owned.get();
    }
  };

  // The rest is for the code that prepares a call. Operators ask by name.
  std::vector<Passed> passed;

  // Copies the columns from the buffer to the device. Until then they have no object.
  void send_columns();
  const Argument &argument(Name name) const { return *find(name).argument; }
  const char *buffer() const { return buffer_; }

 private:
  static Error wrong_kind(Name name);
  const Passed &find(Name name) const;
  const Passed &find(Name name, ArgumentKind kind) const;
  int position_of_choice(Name name, const char *choices) const;

  const char *buffer_;
  ColumnType key_type_;
  uint32_t unused_columns_;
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

// Warns if the two inputs with these argument names have no key in common, unless one is empty. The
// result is then all zeros or empty, which usually means that an input holds the wrong ids, such as
// `idx` in place of keys. Waits for the device.
void warn_if_disjoint(const Arguments &arguments, const char *first, const char *second);

}  // namespace gpugraph
