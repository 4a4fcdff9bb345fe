// The steps around an operator. Before it, filters become inputs, and uuid and text keys become
// codes. After it, the columns and rows that nobody reads are dropped, and codes become keys again.
#include "dispatch/call.h"

#include <algorithm>

#include "dispatch/filters.h"
#include "keys/key_codes.h"

namespace gpugraph {
namespace {

// Each once, in the order of the arguments.
std::vector<const Input *> inputs_of(const Arguments &arguments) {
  std::vector<const Input *> inputs;
  for (const Arguments::Passed &each : arguments.passed) {
    const auto *input = dynamic_cast<const Input *>(each.object);
    if (input != nullptr && std::find(inputs.begin(), inputs.end(), input) == inputs.end())
      inputs.push_back(input);
  }
  return inputs;
}

// An edge from a bigint to a uuid or text has integers that only the operation marks as keys.
bool has_keys(const Operation &operation, const Arguments::Passed &table, const Column &column,
              size_t i) {
  const bool is_rows = strcmp(table.argument->name, "rows") == 0;
  // After the first two columns of a label's rows, text is a property.
  if (is_rows && i >= 2) return false;
  return type_has_words(column.info.type) || (is_rows && (operation.key_columns >> i & 1) != 0);
}

// The keys of every table, in the order of the arguments.
std::vector<NullableWords> lists_of(const Operation &operation, const Arguments &arguments) {
  std::vector<NullableWords> lists;
  for (const Arguments::Passed &each : arguments.passed) {
    const auto *table = dynamic_cast<const Table *>(each.object);
    for (size_t i = 0; table != nullptr && i < table->columns.size(); i++)
      if (has_keys(operation, each, (*table)[i], i))
        lists.push_back({words_of((*table)[i]), (*table)[i].nulls});
  }
  return lists;
}

// Replaces each argument that has keys by one that has their codes.
KeyCodes encode_arguments(const Operation &operation, Arguments &arguments,
                          const std::vector<const Input *> &inputs) {
  const Encoding encoding = encode(inputs, lists_of(operation, arguments));
  auto next = encoding.lists.begin();
  for (Arguments::Passed &each : arguments.passed) {
    const auto *table = dynamic_cast<const Table *>(each.object);
    for (size_t i = 1; i < inputs.size(); i++) {
      if (each.object != inputs[i]) continue;
      std::unique_ptr<Input> recoded = inputs[i]->clone();
      recoded->nodes = encoding.inputs[i - 1];
      each.replace(std::move(recoded));
    }
    if (table == nullptr) continue;
    std::vector<Column> columns = table->columns;
    for (size_t i = 0; i < columns.size(); i++)
      if (has_keys(operation, each, columns[i], i))
        columns[i] = Nullable<Key>{*next++, columns[i].nulls};
    each.replace(table_of(columns));
  }
  return encoding.codes;
}

Result run_operator(const Operation &operation, const Arguments &arguments) {
  Result result = find_operator(operation.name)(arguments);
  if (auto *table = dynamic_cast<Table *>(result.get())) {
    for (size_t i = 0; i < table->columns.size(); i++)
      if (!arguments.wants(i)) table->columns[i] = Column::absent(table->columns[i].rows());
    apply_pushdown(arguments, *table);
  }
  return result;
}

}  // namespace

Result run_call(const Operation &operation, Arguments arguments) {
  arguments.send_columns();
  const std::list<FilteredInput> filtered = replace_filters(operation.name, arguments);
  const ColumnType key_type = arguments.key_type();
  if (!type_has_words(key_type)) return run_operator(operation, arguments);

  const std::vector<const Input *> inputs = inputs_of(arguments);
  const Input *first = inputs.empty() ? nullptr : inputs[0];
  const KeyCodes codes = encode_arguments(operation, arguments, inputs);
  const CodesInMessages in_messages(codes, key_type);
  Result result = run_operator(operation, arguments);

  if (auto *table = dynamic_cast<Table *>(result.get()))
    return std::make_unique<DecodedTable>(std::move(*table), codes, key_type,
                                          operation.key_columns);
  if (auto *made = dynamic_cast<Input *>(result.get())) {
    // A merge that neither adds nor drops a key returns the very same array.
    if (first != nullptr && made->nodes.keys.data() == first->nodes.keys.data()) {
      made->dictionary = first->dictionary;
    } else {
      take_dictionary(*made, codes);
    }
    INVARIANT(made->dictionary.size() == made->nodes.size());
  }
  return result;
}

}  // namespace gpugraph
