// What the server can hold by handle: a table of columns, or an input that an operator built.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "api.h"

// Immutable once an operator has returned it, apart from the forms derived from it.
struct DeviceObject {
  mutable std::atomic<int64_t> bytes{0};

  virtual ~DeviceObject() = default;

  // The form of this name, built by the first request that asks, and kept with the object.
  // Under nvcc, `build` must call a named function to launch kernels.
  template <class Form, class Build>
  const Form &derived(const std::string &name, Build build) const {
    return *static_cast<const Form *>(
        find_or_build(name, [&] { return std::make_shared<Form>(build()); }));
  }

 private:
  struct Derived {
    bool building = false;
    std::shared_ptr<void> form;
  };

  const void *find_or_build(const std::string &name,
                            const std::function<std::shared_ptr<void>()> &build) const;

  mutable std::mutex mutex_;
  mutable std::map<std::string, Derived> derived_;
};

namespace gpugraph {

using Object = DeviceObject;

}  // namespace gpugraph
