// What the engine's server can hold by handle: a table of columns, or an input that an operator
// built from one.
#pragma once

#include <atomic>

#include "api.h"

// An object does not change once an operator has returned it, so any threads may read it at once.
struct DeviceObject {
  virtual ~DeviceObject() = default;

  // The device memory that it keeps alive.
  virtual int64_t bytes() const = 0;

  // Frees what can be computed again, and returns whether there was any. No request may be using
  // the object.
  virtual bool shed() { return false; }
};

namespace gpugraph {

using Object = DeviceObject;

}  // namespace gpugraph
