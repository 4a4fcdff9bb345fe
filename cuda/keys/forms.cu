// Building each form once, however many requests ask for it together.
#include "keys/forms.h"

#include <chrono>

#include "runtime/backend.h"
#include "runtime/session.h"

namespace gpugraph {
namespace {

// The end of a build wakes those who wait for it. This only bounds how late they see a cancel.
constexpr auto cancel_check_interval = std::chrono::milliseconds(50);

}  // namespace

Forms::Kept Forms::kept(Name name) {
  std::lock_guard<std::mutex> guard(mutex_);
  auto found = forms_.find(name);
  return found == forms_.end() ? Kept{} : found->second;
}

const void *Forms::find_or_build(Name name, const std::function<std::shared_ptr<void>()> &build,
                                 Count idle_merges) {
  Session &own = session();
  std::unique_lock<std::mutex> lock(mutex_);
  for (auto found = forms_.find(name); found != forms_.end(); found = forms_.find(name)) {
    if (found->second.form) {
      *found->second.idle_merges = 0;
      return found->second.form.get();
    }
    // The builder may be short of memory, and must not wait for this request to free some.
    host->set_waiting(own.client, true);
    build_ended_.wait_for(lock, cancel_check_interval);
    host->set_waiting(own.client, false);
    check_cancelled();
  }
  forms_[name] = {nullptr, idle_merges ? idle_merges : std::make_shared<std::atomic<int>>(0)};
  lock.unlock();

  int64_t held_before = own.held_bytes;
  std::shared_ptr<void> form;
  try {
    form = build();
    backend::synchronize();  // other streams are about to read it
  } catch (...) {
    lock.lock();
    forms_.erase(name);
    build_ended_.notify_all();
    throw;
  }
  // From here on its memory belongs to the input, and no longer to this request.
  int64_t form_bytes = own.held_bytes - held_before;
  own.held_bytes -= form_bytes;
  own.input_bytes += form_bytes;
  bytes_ += form_bytes;

  lock.lock();
  forms_[name].form = form;
  build_ended_.notify_all();
  return form.get();
}

bool Forms::clear() {
  std::lock_guard<std::mutex> guard(mutex_);
  forms_.clear();
  return bytes_.exchange(0) > 0;
}

}  // namespace gpugraph
