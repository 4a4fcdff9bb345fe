// Leaving a merge's rows pending, and merging them for a call that needs that. See deferring.h.
#include "dispatch/deferring.h"

#include <algorithm>
#include <set>

#include "conditions/condition.h"
#include "dispatch/call.h"

namespace gpugraph {
namespace {

bool is_named(const Arguments::Passed &each, const char *name) {
  return strcmp(each.argument->name, name) == 0;
}

std::vector<HostColumn> changed_columns(const Arguments &arguments) {
  const int64_t rows = arguments.argument("changed").column.rows;
  std::vector<HostColumn> columns;
  for (const Arguments::Passed &each : arguments.passed) {
    if (!is_named(each, "changed")) continue;
    const Argument &sent = *each.argument;
    columns.emplace_back(sent.kind == ARGUMENT_COLUMN ? sent.column : Column::absent(rows).info,
                         arguments.buffer(), sent.placement);
    if (columns.back().info.rows != rows || columns.size() > MAX_COLUMNS)
      throw Error(sqlstate::internal, "the changed rows are malformed");
  }
  return columns;
}

// Nothing for any other kind of input, and for a graph whose ends differ in type.
std::optional<RowShape> shape_of(const Operation &operation, const Arguments &arguments,
                                 const std::vector<HostColumn> &columns) {
  const std::string_view name = operation.name;
  RowShape shape{arguments.key_type(), name == "merge_map" ? 1 : 2,
                 static_cast<int>(columns.size())};
  shape.is_shared =
      name == "merge_shared" && strcmp(arguments.argument("kind").choice, "graph") == 0;
  if (!shape.is_shared && name != "merge_graph" && name != "merge_map") return std::nullopt;
  const int64_t extras = shape.is_shared ? arguments.integer("attributes") : 0;
  if (extras < 0 || extras > shape.columns - 2 * shape.ends) return std::nullopt;
  shape.extras = static_cast<int>(extras);

  for (int i = 0; i < shape.columns; i++) {
    const ColumnInfo &info = columns[i].info;
    const ColumnType type = i < shape.ends                             ? shape.key_type
                            : i == shape.column_of(Attributes::weight) ? TYPE_FLOAT64
                                                                       : TYPE_INT64;
    if (i >= shape.ends && info.storage == STORAGE_ABSENT) {
      shape.absent_columns |= 1U << i;
    } else if (info.type != type || info.shape.ndims != 0 || !column_has_values(&info)) {
      return std::nullopt;
    }
  }
  return shape;
}

// Skips the rows that a build would skip. Nothing if a row cannot be left pending.
std::optional<Journal> journal_of(const RowShape &shape, const std::vector<HostColumn> &columns,
                                  int64_t removed) {
  Journal journal{shape, {}, {}};
  for (int64_t row = 0; row < columns[0].info.rows; row++) {
    const bool first_is_null = columns[0].is_null(row), second_is_null = columns[1].is_null(row);
    if (shape.ends == 2 ? first_is_null && second_is_null
                        : first_is_null || (second_is_null && shape.has_column(1)))
      continue;
    if (shape.is_shared && (first_is_null || second_is_null)) return std::nullopt;
    journal.add(columns, row, row < removed);
  }
  return journal;
}

Result defer(const Operation &operation, const Arguments &arguments,
             const std::vector<HostColumn> &columns) {
  const int64_t removed = arguments.integer("removed"), rows = columns[0].info.rows;
  if (removed < 0 || removed > rows || rows > MAX_CHANGED_ROWS) return nullptr;
  const std::optional<RowShape> shape = shape_of(operation, arguments, columns);
  const std::optional<Journal> journal =
      shape ? journal_of(*shape, columns, removed) : std::nullopt;
  if (!journal) return nullptr;

  MergeCall merge{operation, {}};
  if (shape->is_shared)
    merge.options = {arguments.argument("kind"), arguments.argument("attributes")};
  return PendingInput::after(arguments.object<Object>("base"), *journal, merge);
}

// Replaces the arguments `changed` by the table `rows`.
void gather_rows(Arguments &arguments, const std::vector<HostColumn> &columns) {
  static const Argument rows{"rows", {}, {}, {}, {}, ARGUMENT_OBJECT};
  std::vector<Column> table;
  for (size_t i = 0; i < columns.size(); i++) {
    const Placement placement = arguments.argument({"changed", i}).placement;
    table.push_back(column_has_values(&columns[i].info)
                        ? column_from_buffer(columns[i].info, arguments.buffer(), placement)
                        : Column::absent(columns[i].info.rows));
  }
  auto &passed = arguments.passed;
  passed.erase(std::remove_if(passed.begin(), passed.end(),
                              [](const auto &each) { return is_named(each, "changed"); }),
               passed.end());
  passed.push_back({&rows, nullptr, nullptr});
  passed.back().replace(table_of(table));
}

void count_input_bytes(const Arguments &arguments) {
  std::set<const Object *> objects;
  session().input_bytes = 0;
  for (const Arguments::Passed &each : arguments.passed)
    if (each.object != nullptr && objects.insert(each.object).second)
      session().input_bytes += each.object->bytes();
}

const Input &merged_or_refused(const PendingInput &pending) {
  try {
    return pending.merged();
  } catch (const Error &error) {
    if (strcmp(error.failure.sqlstate, sqlstate::out_of_memory) != 0) throw;
    throw Error(SQLSTATE_NOT_MERGED, "%s", error.failure.message).with_hint(error.failure.hint);
  }
}

void merge_arguments(Arguments &arguments) {
  auto is_pending = [](const auto &each) {
    return dynamic_cast<const PendingInput *>(each.object);
  };
  // A small call or a deferral that was declined would otherwise keep the old bases alive.
  if (std::any_of(arguments.passed.begin(), arguments.passed.end(), is_pending)) release_versions();
  for (Arguments::Passed &each : arguments.passed) {
    const auto *pending = dynamic_cast<const PendingInput *>(each.object);
    if (pending == nullptr) continue;
    const Input &input = merged_or_refused(*pending);
    if (pending->condition()) {
      each.object = keep_for_request(filter_of(input, *pending->condition()));
    } else {
      each.object = &input;
    }
    count_input_bytes(arguments);
  }
}

}  // namespace

Result filter_of(const Object &copy, Program program) {
  if (const auto *pending = dynamic_cast<const PendingInput *>(&copy))
    return pending->where(std::move(program));
  const auto *shared = dynamic_cast<const SharedCopy *>(&copy);
  if (shared == nullptr) throw Error(sqlstate::internal, "only a shared copy has conditions");
  return std::make_unique<Filter>(*shared, std::move(program));
}

void apply_conditions(Arguments &arguments) {
  for (Arguments::Passed &each : arguments.passed) {
    const Argument &sent = *each.argument;
    if (sent.kind != ARGUMENT_COPY || sent.column.rows == 0) continue;
    Program program(sent.column.rows);
    memcpy(program.data(), arguments.buffer() + sent.placement.words, 8 * program.size());
    each.object = keep_for_request(filter_of(*each.object, std::move(program)));
  }
}

Result run_or_defer(const Operation &operation, Arguments arguments) {
  count_input_bytes(arguments);
  if (arguments.count("changed") > 0) {
    const std::vector<HostColumn> columns = changed_columns(arguments);
    if (Result deferred = defer(operation, arguments, columns)) return deferred;
    gather_rows(arguments, columns);
  }
  if (strcmp(operation.name, "filter") != 0) merge_arguments(arguments);
  return run_call(operation, std::move(arguments));
}

}  // namespace gpugraph
