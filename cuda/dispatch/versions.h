// An input whose latest writes are not yet merged. Small calls read it as it is, and any other call
// merges it first, once for all who use it.
//
// Writes make a line of versions that share one base. When their changes have grown, the server has
// one of them merged in the background. The result is the base's successor, and each other version
// moves there when it is next used, with the rows by which it differs.
#pragma once

#include <mutex>

#include "conditions/kept_inputs.h"
#include "dispatch/operator.h"
#include "pending/changes.h"

namespace gpugraph {

// The call of merge_<kind> that would apply some changes, less its base and its rows.
struct MergeCall {
  Operation operation;
  std::vector<Argument> options;
};

struct Base;

// One state of a PendingInput. It never changes.
struct Version {
  std::shared_ptr<Base> base;
  std::optional<Changes> changes;  // none once they are merged
  MergeCall merge;
  mutable Forms merged;  // lets only one request merge, while the others wait

  const Input &input() const;
};

using SharedVersion = std::shared_ptr<const Version>;

// What a request has kept stays alive until it calls release_kept(), once it has waited for the
// device. Only then may another thread free it.
const Object *keep_for_request(std::shared_ptr<const Object> object);
void release_kept() noexcept;
// Waits for the device, and releases the versions alone. For a request that starts another way.
void release_versions();

class PendingInput : public Object {
 public:
  // `before` is an Input or a PendingInput. Null if the rows cannot be left pending.
  static std::unique_ptr<PendingInput> after(const Object &before, const Journal &rows,
                                             const MergeCall &merge);

  // What these two return is kept for the request.
  const Version &current() const;
  const Input &merged() const;

  // As device_object_overdue and device_merge_pending.
  std::unique_ptr<PendingInput> overdue() const;
  void merge_for_all() const;

  // For a shared copy: an object that stands for a Filter of it.
  std::unique_ptr<PendingInput> where(Program program) const;
  const std::optional<Program> &condition() const { return condition_; }

  bool has_changes() const { return stored()->changes.has_value(); }
  int64_t nodes() const;
  int64_t bytes() const override;
  bool shed() override;

 private:
  // All objects for the same rows share one, so that one merge serves them all.
  struct Slot {
    std::mutex mutex;
    SharedVersion version;
  };

  SharedVersion stored() const;
  SharedVersion moved_on() const;
  SharedVersion merge(const SharedVersion &version) const;

  std::shared_ptr<Slot> slot_ = std::make_shared<Slot>();
  std::optional<Program> condition_;
  SharedVersion overdue_;  // in what overdue() returns: the version that had grown
};

}  // namespace gpugraph
