// Adding writes to a version, merging it, and moving it to its base's successor. See versions.h.
#include "dispatch/versions.h"

#include "dispatch/call.h"

namespace gpugraph {

struct Base {
  struct Successor {
    std::shared_ptr<Base> base;
    Journal merged_rows;
  };

  explicit Base(std::shared_ptr<Input> input) : input(std::move(input)) {}

  std::shared_ptr<const Successor> successor() {
    std::lock_guard<std::mutex> guard(mutex_);
    return successor_;
  }
  // Returns the old one, to be freed outside the lock.
  std::shared_ptr<const Successor> set_successor(std::shared_ptr<const Successor> successor) {
    std::lock_guard<std::mutex> guard(mutex_);
    return std::exchange(successor_, std::move(successor));
  }

  std::shared_ptr<Base> exchange_predecessor(const std::shared_ptr<Base> &predecessor) {
    std::lock_guard<std::mutex> guard(mutex_);
    return std::exchange(predecessor_, predecessor).lock();
  }

  const std::shared_ptr<Input> input;
  // The pending rows below which no background merge starts. It is INT64_MAX once one has started,
  // and is lowered again if that fails.
  std::atomic<int64_t> rows_before_merge{0};

 private:
  std::mutex mutex_;
  std::shared_ptr<const Successor> successor_;
  std::weak_ptr<Base> predecessor_;
};

namespace {

thread_local std::vector<SharedVersion> in_use;
thread_local std::vector<std::shared_ptr<const Object>> kept_objects;

std::shared_ptr<Version> version_of(std::shared_ptr<Base> base, std::optional<Changes> changes = {},
                                    MergeCall merge = {}) {
  auto version = std::make_shared<Version>();
  version->base = std::move(base);
  version->changes = std::move(changes);
  version->merge = std::move(merge);
  return version;
}

Argument named(const char *name, ArgumentKind kind, int64_t integer = 0) {
  Argument argument{};
  snprintf(argument.name, sizeof argument.name, "%s", name);
  argument.kind = kind;
  argument.value.integer = integer;
  return argument;
}

std::shared_ptr<Input> apply_changes(const Version &version) {
  const Changes::Rows rows = version.changes->rows_to_merge();
  if (rows.table[0].rows() == 0) return version.base->input;

  std::vector<Argument> arguments{named("base", ARGUMENT_OBJECT), named("rows", ARGUMENT_OBJECT),
                                  named("removed", ARGUMENT_INTEGER, rows.removed)};
  arguments.insert(arguments.end(), version.merge.options.begin(), version.merge.options.end());
  std::vector<const Object *> objects{&version.input(), &rows.table};
  objects.resize(arguments.size());
  Operation operation = version.merge.operation;
  operation.argument_count = static_cast<uint32_t>(arguments.size());
  return std::static_pointer_cast<Input>(std::shared_ptr<Object>(
      run_call(operation, Arguments(operation, arguments.data(), objects.data(), nullptr))));
}

}  // namespace

const Input &Version::input() const { return *base->input; }

const Object *keep_for_request(std::shared_ptr<const Object> object) {
  return kept_objects.emplace_back(std::move(object)).get();
}

void release_versions() {
  backend::synchronize();
  in_use.clear();
}

void release_kept() noexcept {
  kept_objects.clear();
  in_use.clear();
}

std::unique_ptr<PendingInput> PendingInput::after(const Object &before, const Journal &rows,
                                                  const MergeCall &merge) {
  SharedVersion old;
  if (const auto *pending = dynamic_cast<const PendingInput *>(&before)) {
    if (!pending->condition_) old = pending->moved_on();
  } else if (const auto *input = dynamic_cast<const Input *>(&before)) {
    old = version_of(std::make_shared<Base>(input->clone()));
  }
  if (old == nullptr) return nullptr;

  const Changes none(rows.shape);
  std::optional<Changes> changes = (old->changes ? *old->changes : none).with(old->input(), rows);
  if (!changes) return nullptr;
  auto made = std::make_unique<PendingInput>();
  made->slot_->version = version_of(old->base, std::move(changes), merge);
  return made;
}

SharedVersion PendingInput::stored() const {
  std::lock_guard<std::mutex> guard(slot_->mutex);
  return slot_->version;
}

// Only a version with changes moves. One that has been merged would get changes again by moving,
// and the general operators that use it would have to merge those.
SharedVersion PendingInput::moved_on() const {
  SharedVersion version = in_use.emplace_back(stored());
  const auto successor = version->changes ? version->base->successor() : nullptr;
  if (successor == nullptr) return version;

  const Journal rest = version->changes->journal().less(successor->merged_rows);
  std::optional<Changes> changes;
  if (rest.rows > 0) {
    in_use.push_back(version_of(successor->base));
    changes = Changes(rest.shape).with(*successor->base->input, rest);
    if (!changes) return version;
  }
  SharedVersion moved = version_of(successor->base, std::move(changes), version->merge);
  std::lock_guard<std::mutex> guard(slot_->mutex);
  if (slot_->version == version) slot_->version = moved;
  return in_use.emplace_back(slot_->version);
}

const Version &PendingInput::current() const { return *moved_on(); }

SharedVersion PendingInput::merge(const SharedVersion &version) const {
  if (!version->changes) return version;
  SharedVersion result = version->merged.get<SharedVersion>(0, [&]() -> SharedVersion {
    return version_of(std::make_shared<Base>(apply_changes(*version)));
  });
  std::lock_guard<std::mutex> guard(slot_->mutex);
  if (slot_->version->changes) slot_->version = result;
  return result;
}

// Moving and merging both wait for the device. So the request lets go of each base as soon as it
// has the next one, and never needs room for three.
const Input &PendingInput::merged() const {
  const size_t in_use_before = in_use.size();
  const SharedVersion version = moved_on();
  in_use.resize(in_use_before);
  in_use.push_back(version);
  const SharedVersion result = merge(version);
  in_use.back() = result;
  return result->input();
}

std::unique_ptr<PendingInput> PendingInput::overdue() const {
  const SharedVersion version = stored();
  if (!version->changes || !version->changes->have_grown()) return nullptr;
  int64_t due = version->base->rows_before_merge;
  if (version->changes->journal().rows < due ||
      !version->base->rows_before_merge.compare_exchange_strong(due, INT64_MAX))
    return nullptr;
  auto made = std::make_unique<PendingInput>(*this);
  made->overdue_ = version;
  return made;
}

void PendingInput::merge_for_all() const {
  const std::shared_ptr<Base> &base = overdue_->base;
  const Journal &rows = overdue_->changes->journal();
  std::shared_ptr<Base> successor;
  try {
    successor = merge(overdue_)->base;
  } catch (...) {
    base->rows_before_merge = 2 * rows.rows;
    throw;
  }
  successor->exchange_predecessor(base);
  base->set_successor(std::make_shared<Base::Successor>(Base::Successor{successor, rows}));
  // Without this, a cursor on one old version would keep the whole chain of later bases alive.
  if (const std::shared_ptr<Base> older = base->exchange_predecessor(nullptr))
    older->set_successor(nullptr);
}

std::unique_ptr<PendingInput> PendingInput::where(Program program) const {
  auto filtered = std::make_unique<PendingInput>(*this);
  filtered->condition_ = std::move(program);
  return filtered;
}

int64_t PendingInput::nodes() const {
  const SharedVersion version = stored();
  return version->input().nodes.size() + (version->changes ? version->changes->added_nodes() : 0);
}

int64_t PendingInput::bytes() const {
  if (condition_) return 0;
  const SharedVersion version = stored();
  return version->input().bytes() + (version->changes ? version->changes->bytes() : 0);
}

// No request is using this object, but requests may be using others that share its base.
bool PendingInput::shed() {
  std::lock_guard<std::mutex> guard(slot_->mutex);
  const SharedVersion &version = slot_->version;
  if (version->base->set_successor(nullptr) != nullptr) return true;
  return slot_.use_count() == 1 && version.use_count() == 1 && version->base.use_count() == 1 &&
         version->base->input.use_count() == 1 && version->base->input->shed();
}

}  // namespace gpugraph
