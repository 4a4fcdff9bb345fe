#include "operators/operator.h"

namespace gpugraph {
namespace {

std::map<std::string, Operator> &operators() {
  static std::map<std::string, Operator> registered;
  return registered;
}

}  // namespace

bool register_operator(const char *name, Operator function) {
  return operators().emplace(name, function).second;
}

Operator find_operator(const char *name) {
  auto found = operators().find(name);
  if (found == operators().end())
    throw Error(sqlstate::internal, "the engine has no operator \"%s\"", name);
  return found->second;
}

Arguments::Arguments(const Argument *arguments, Object *const *objects, size_t count,
                     const char *buffer)
    : arguments_(arguments), objects_(objects), columns_(count) {
  for (size_t i = 0; i < count; i++)
    if (arguments[i].kind == ARGUMENT_COLUMN)
      columns_[i] = column_from_buffer(arguments[i].column, buffer, arguments[i].placement);
}

Error Arguments::wrong_kind(size_t i) {
  return {sqlstate::internal, "argument %zu is missing or of the wrong kind", i};
}

const Argument &Arguments::at(size_t i, ArgumentKind kind) const {
  if (i >= columns_.size() || arguments_[i].kind != kind) throw wrong_kind(i);
  return arguments_[i];
}

bool Arguments::is_null(size_t i) const {
  return i >= columns_.size() || arguments_[i].kind == ARGUMENT_NULL;
}

int64_t Arguments::integer(size_t i) const { return at(i, ARGUMENT_INTEGER).value.integer; }
double Arguments::number(size_t i) const { return at(i, ARGUMENT_NUMBER).value.number; }
std::string Arguments::text(size_t i) const { return at(i, ARGUMENT_TEXT).text; }

// An array too large for the buffer comes as an upload of one column.
const Column &Arguments::column(size_t i) const {
  if (!is_null(i) && arguments_[i].kind == ARGUMENT_COLUMN) return columns_[i];
  return object<Table>(i)[0];
}

}  // namespace gpugraph
