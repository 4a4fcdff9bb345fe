// The table of operators, and finding and checking a call's arguments by name.
#include "dispatch/operator.h"

#include <algorithm>
#include <map>
#include <sstream>

#include "keys/input.h"

namespace gpugraph {
namespace {

std::map<std::string, Operator> &operators() {
  static std::map<std::string, Operator> registered;
  return registered;
}

// Inputs that belong together nearly always share a key in a sample of this size, which spares
// looking up the rest.
constexpr int64_t sample_size = 256;

bool finds_any(const KeyMap &map, const Array<Key> &keys, int64_t stride) {
  auto is_found = [=] DEVICE(int64_t i) { return map.find(keys[i * stride]) != no_node; };
  return find_first(divide_up(keys.size(), stride), is_found) >= 0;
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

Arguments::Arguments(const Operation &operation, const Argument *arguments,
                     const Object *const *objects, const char *buffer)
    : passed(operation.argument_count),
      buffer_(buffer),
      key_type_(static_cast<ColumnType>(operation.key_type)),
      unused_columns_(operation.unused_columns) {
  for (size_t i = 0; i < passed.size(); i++) {
    passed[i].argument = &arguments[i];
    passed[i].object = objects[i];
  }
}

void Arguments::send_columns() {
  for (Passed &each : passed) {
    const Argument &sent = *each.argument;
    if (sent.kind == ARGUMENT_COLUMN && strcmp(sent.name, "condition") != 0)
      each.replace(table_of({column_from_buffer(sent.column, buffer_, sent.placement)}));
  }
}

Error Arguments::wrong_kind(Name name) {
  return {sqlstate::internal, "argument \"%s\" is missing or of the wrong kind", name.text};
}

size_t Arguments::count(const char *name) const {
  return std::count_if(passed.begin(), passed.end(),
                       [&](const Passed &each) { return strcmp(each.argument->name, name) == 0; });
}

const Arguments::Passed &Arguments::find(Name name) const {
  size_t seen = 0;
  for (const Passed &each : passed)
    if (strcmp(each.argument->name, name.text) == 0 && seen++ == name.item) return each;
  throw wrong_kind(name);
}

const Arguments::Passed &Arguments::find(Name name, ArgumentKind kind) const {
  const Passed &found = find(name);
  if (found.argument->kind != kind) throw wrong_kind(name);
  return found;
}

std::vector<int64_t> Arguments::condition() const {
  const Argument &argument = *find("condition").argument;
  if (argument.kind != ARGUMENT_COLUMN) return list("condition").values.read_all();
  if (argument.column.type != TYPE_INT64 || argument.column.shape.ndims != 0 ||
      argument.column.rows == 0)
    throw wrong_kind("condition");
  std::vector<int64_t> words(argument.column.rows);
  memcpy(words.data(), buffer_ + argument.placement.values, words.size() * sizeof(int64_t));
  return words;
}

uint64_t Arguments::seed() const {
  return is_null("random_seed") ? random_seed() : static_cast<uint64_t>(integer("random_seed"));
}

int Arguments::position_of_choice(Name name, const char *choices) const {
  const char *chosen = find(name, ARGUMENT_CHOICE).argument->choice;
  std::istringstream names(choices);
  std::string each;
  for (int position = 0; std::getline(names >> std::ws, each, ','); position++)
    if (each == chosen) return position;
  throw Error(sqlstate::invalid_argument, "argument \"%s\" must be one of %s, not \"%s\"",
              name.text, choices, chosen);
}

void warn_if_disjoint(const Arguments &arguments, const char *first, const char *second) {
  const KeyMap &a = arguments.object<Input>(first).nodes,
               &b = arguments.object<Input>(second).nodes;
  const KeyMap &few = a.size() < b.size() ? a : b, &many = a.size() < b.size() ? b : a;
  if (few.size() == 0 || finds_any(many, few.keys, divide_up(few.size(), sample_size)) ||
      finds_any(many, few.keys, 1))
    return;
  session().warning =
      Error("01000", "arguments \"%s\" and \"%s\" have no key in common", first, second)
          .with_hint("Check that both relations hold the same kind of id.")
          .failure;
}

}  // namespace gpugraph
