#include "structures/object.h"

#include <chrono>
#include <thread>

#include "runtime/backend.h"
#include "runtime/session.h"

using namespace gpugraph;

const void *DeviceObject::find_or_build(const std::string &name,
                                        const std::function<std::shared_ptr<void>()> &build) const {
  std::unique_lock<std::mutex> lock(mutex_);
  Derived &entry = derived_[name];
  Session &own = session();

  if (entry.building) {
    lock.unlock();
    host->set_waiting(own.client, true);
    for (bool building = true; building && !own.abandoned();) {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
      std::lock_guard<std::mutex> guard(mutex_);
      building = entry.building;
    }
    host->set_waiting(own.client, false);
    check_cancelled();
    return find_or_build(name, build);
  }
  if (entry.form) return entry.form.get();

  entry.building = true;
  lock.unlock();
  int64_t held_before = own.held_bytes;
  std::shared_ptr<void> form;
  try {
    form = build();
    backend::synchronize();  // other streams are about to read it
  } catch (...) {
    lock.lock();
    entry.building = false;
    throw;
  }
  int64_t form_bytes = own.held_bytes - held_before;
  own.held_bytes -= form_bytes;
  own.input_bytes += form_bytes;
  bytes += form_bytes;

  lock.lock();
  entry = {false, form};
  return form.get();
}
