// Preparing a small call's job, and making a result of the rows that it wrote. See call.h.
#include "small/call.h"

#include <map>

#include "conditions/attribute_index.h"
#include "dispatch/versions.h"
#include "forms/matrix.h"
#include "small/pushdown.h"

namespace gpugraph {
namespace {

// About 12,000 nodes reached. A job that gives up has cost a GPU some 100 microseconds at most.
constexpr int32_t usual_bytes = 160 << 10;
constexpr int32_t bytes_per_step = 2;
// With pending changes the general operator needs a merge first, so trying for longer pays.
constexpr int32_t patience_with_changes = 8;
constexpr size_t most_argument_bytes = 32 << 10;

std::atomic<int32_t> budget_bytes{usual_bytes};

std::map<std::string, SmallOperator, std::less<>> &small_operators() {
  static std::map<std::string, SmallOperator, std::less<>> registered;
  return registered;
}

// Where the last of the call's arguments ends in the buffer.
size_t argument_bytes(const Arguments &arguments) {
  size_t end = 0;
  for (const Arguments::Passed &each : arguments.passed) {
    const Argument &sent = *each.argument;
    // An array that the buffer had no room for comes as an upload.
    if (dynamic_cast<const Table *>(each.object) != nullptr) return SIZE_MAX;
    if (sent.kind == ARGUMENT_COPY)
      end = greater<size_t>(end, sent.placement.words + 8 * sent.column.rows);
    if (sent.kind != ARGUMENT_COLUMN) continue;
    const ColumnInfo &info = sent.column;
    end = greater<size_t>(end, sent.placement.values + info.rows * column_row_bytes(&info));
    end = greater<size_t>(end, sent.placement.words + 8 * info.words);
    if (info.storage == STORAGE_NULLABLE)
      end = greater<size_t>(end, sent.placement.nulls + info.rows);
  }
  return end;
}

// A result whose rows are in the buffer already.
struct WrittenTable : Table {
  explicit WrittenTable(const std::vector<ColumnInfo> &infos)
      : Table(std::vector<Column>(infos.size())) {
    for (size_t i = 0; i < infos.size(); i++) columns[i].info = infos[i];
  }

  int64_t copy_chunk(int64_t, int64_t capacity, char *, const Placement *) const override {
    return capacity;
  }
};

}  // namespace

bool register_small_operator(const char *name, SmallOperator function) {
  return small_operators().emplace(name, function).second;
}

void set_small_budget(int64_t bytes) {
  budget_bytes =
      bytes < 0 ? usual_bytes : static_cast<int32_t>(lesser<int64_t>(bytes, usual_bytes));
}

int32_t small_budget() { return budget_bytes; }

Result try_small_call(const Operation &operation, const Arguments &arguments, char *buffer) {
  const auto found = small_operators().find(std::string_view(operation.name));
  if (found == small_operators().end() || budget_bytes == 0 ||
      argument_bytes(arguments) > most_argument_bytes)
    return nullptr;
  check_cancelled();
  SmallCall call(arguments, buffer);
  try {
    return found->second(call);
  } catch (const NotSmall &) {
    return nullptr;
  } catch (const Error &error) {
    // The general operator may do without the form that did not fit.
    if (strcmp(error.failure.sqlstate, sqlstate::out_of_memory) != 0) throw;
    backend::synchronize();
    return nullptr;
  }
}

const Graph &SmallInput::graph() const {
  const auto *found = dynamic_cast<const Graph *>(base);
  if (found == nullptr) throw NotSmall{};
  return *found;
}

Overlay SmallInput::overlay() const {
  return {changes != nullptr ? changes->lists() : OverlayLists{}, BaseKeys(*base)};
}

bool SmallInput::has_ids() const {
  if (graph().ids.size() > 0) return true;
  const RowShape *shape = changes != nullptr ? &changes->journal().shape : nullptr;
  return shape != nullptr && shape->has_column(shape->column_of(Attributes::id));
}

SmallCall::SmallCall(const Arguments &arguments, char *buffer)
    : arguments(arguments), buffer_(buffer), sent_(buffer, buffer + argument_bytes(arguments)) {}

template <class T>
Mailed<T> SmallCall::mail(const T *items, size_t count) {
  const size_t bytes = count * sizeof(T);
  if (bytes > backend::mailbox_bytes - mail_.size()) throw NotSmall{};
  const Mailed<T> mailed{static_cast<int32_t>(mail_.size())};
  const auto *first = reinterpret_cast<const char *>(items);
  mail_.insert(mail_.end(), first, first + bytes);
  mail_.resize((mail_.size() + 7) / 8 * 8);
  return mailed;
}

const uint64_t *SmallCall::post_mail() const {
  std::copy(mail_.begin(), mail_.end(), backend::mailbox());
  return reinterpret_cast<const uint64_t *>(backend::mailbox());
}

SmallList SmallCall::list(Name name) {
  const Argument &sent = arguments.argument(name);
  const ColumnInfo &info = sent.column;
  if (sent.kind != ARGUMENT_COLUMN || info.type != arguments.key_type() || info.shape.ndims != 0 ||
      (info.type != TYPE_INT64 && !type_has_words(info.type)))
    throw NotSmall{};

  SmallList list{
      static_cast<int32_t>(info.rows), static_cast<int32_t>(type_bytes(info.type) / 8), {}, {}, {}};
  const bool is_text = info.type == TYPE_TEXT;
  const char *words = sent_.data() + (is_text ? sent.placement.words : sent.placement.values);
  list.words.offset = mail(words, 8 * (is_text ? info.words : info.rows * list.width)).offset;
  if (is_text) {
    const HostColumn keys(info, sent_.data(), sent.placement);
    std::vector<int32_t> offsets{0};
    for (int64_t i = 0; i < info.rows; i++)
      offsets.push_back(offsets.back() + static_cast<int32_t>(keys.words(i).size() / 8));
    if (offsets.back() != info.words) throw NotSmall{};
    list.offsets = mail(offsets.data(), offsets.size());
  }
  if (info.storage == STORAGE_NULLABLE)
    list.nulls.offset = mail(sent_.data() + sent.placement.nulls, info.rows).offset;
  return list;
}

const SmallInput &SmallCall::input(Name name) {
  input_ = {arguments.object_if<Input>(name), nullptr, arguments.object_if<Filter>(name)};
  if (const auto *pending = arguments.object_if<PendingInput>(name)) {
    const Version &version = pending->current();
    input_ = {&version.input(), version.changes ? &*version.changes : nullptr};
    const auto *copy = dynamic_cast<const SharedCopy *>(input_.base);
    if (pending->condition() && copy == nullptr) throw NotSmall{};
    if (pending->condition()) input_.filter = &own_filter_.emplace(*copy, *pending->condition());
  }
  if (const Filter *filter = input_.filter) {
    const std::shared_ptr<const Input> derived =
        input_.changes == nullptr ? filter->copy.kept->find(filter->program) : nullptr;
    if (derived != nullptr) {
      // An error may end this call while kernels that build a form are still reading the input.
      keep_for_request(derived);
      input_ = {derived.get()};
    } else if (filter->copy.kind == SharedCopy::Kind::graph) {
      input_.base = &filter->copy;
    } else {
      throw NotSmall{};
    }
  } else if (dynamic_cast<const SharedCopy *>(input_.base) != nullptr) {
    throw NotSmall{};
  }
  if (input_.base == nullptr || input_.base->nodes.size() == 0 ||
      type_has_words(arguments.key_type()) != (input_.base->dictionary.size() > 0))
    throw NotSmall{};
  // So that a form which cannot fit beside its input is refused at once.
  session().input_bytes =
      input_.filter != nullptr ? input_.filter->copy.own_bytes() : input_.base->bytes();
  return input_;
}

SmallGraph SmallCall::graph() {
  const AttributeViews of_base = views_of(input_.graph().attributes());
  SmallGraph graph{input_.overlay(),
                   {of_base, input_.changes != nullptr ? input_.changes->attributes() : of_base},
                   {},
                   {}};
  if (input_.filter == nullptr) return graph;

  graph.lone_marks = view_of(input_.filter->copy.lone_marks());
  for (int part = 0; part < (input_.changes != nullptr ? 2 : 1); part++) {
    const CompiledTest test = compile_test(input_.filter->condition, graph.attributes[part]);
    graph.test.steps[part] = mail(test.steps.data(), test.steps.size());
    if (part == 0) graph.test.lists = mail(test.lists.data(), test.lists.size());
    graph.test.first = test.first;
  }
  return graph;
}

EdgeLists SmallCall::lists(Direction direction) const {
  const Graph &graph = input_.graph();
  if (direction == Direction::out)
    return {direction, graph.out.offsets.data(), graph.out.targets.data(), nullptr};
  // A small tenant's own graph costs far less than a form of all the tenants' rows.
  if (input_.filter != nullptr && input_.changes == nullptr &&
      graph.derived_if_built<Adjacency>(direction) == nullptr && names_few_rows(*input_.filter))
    throw NotSmall{};
  if (graph.out.edge_count() > UINT32_MAX) throw NotSmall{};
  const Adjacency &all = adjacency(graph, direction);
  return {direction, all.csr.offsets.data(), all.csr.targets.data(),
          all.edges.empty() ? nullptr : all.edges.data()};
}

ResultPlaces SmallCall::lay_out(std::initializer_list<ColumnPlan> columns) {
  INVARIANT(columns.size() <= most_small_columns);
  for (const ColumnPlan &plan : columns) {
    ColumnInfo info = Column::absent(0).info;
    if (arguments.wants(columns_.size()) && plan.storage != STORAGE_ABSENT) {
      info.type = plan.type;
      info.storage = plan.storage;
      info.constant.number = 1;
    }
    columns_.push_back(info);
  }

  const int64_t capacity =
      lay_out_chunk(columns_.data(), columns_.size(), 0, BUFFER_BYTES, placements_);
  ResultPlaces places{{},
                      arguments.key_type(),
                      static_cast<int32_t>(capacity),
                      static_cast<int32_t>(capacity * WORDS_PER_TEXT_VALUE)};
  char *buffer = backend::address_on_device(buffer_);
  for (size_t i = 0; i < columns_.size(); i++) {
    if (!column_has_values(&columns_[i])) continue;
    const bool is_nullable = columns_[i].storage == STORAGE_NULLABLE;
    places.columns[i] = {
        buffer + placements_[i].values,
        is_nullable ? reinterpret_cast<uint8_t *>(buffer + placements_[i].nulls) : nullptr,
        reinterpret_cast<uint64_t *>(buffer + placements_[i].words)};
  }
  return places;
}

Budget SmallCall::budget() const {
  const int32_t bytes = budget_bytes * (input_.changes != nullptr ? patience_with_changes : 1);
  // So that tests with a few bytes run out of memory, and not always of steps first.
  return {bytes, bytes / bytes_per_step + 16 * Team::least_steps};
}

Result SmallCall::finish(int32_t rows) {
  if (rows < 0) {
    std::copy(sent_.begin(), sent_.end(), buffer_);
    return nullptr;
  }
  for (ColumnInfo &info : columns_) info.rows = rows;
  apply_pushdown_in_buffer(arguments, sent_.data(), columns_, placements_, buffer_);
  return std::make_unique<WrittenTable>(columns_);
}

}  // namespace gpugraph
