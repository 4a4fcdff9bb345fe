// The request that this thread serves: whom its memory is charged to, and whether it is wanted.
#pragma once

#include "api.h"

namespace gpugraph {

struct Session {
  void *client = nullptr;
  uint64_t request = 0;     // unique in the process
  int64_t input_bytes = 0;  // of the objects that the request was given
  int64_t held_bytes = 0;   // allocated by the request, and not yet freed or handed on
  Failure warning{};        // an operator may set it to Error("01000", ...).failure

  void begin_request(int64_t input_bytes);
  bool abandoned() const;
};

Session &session();
extern const DeviceHost *host;

// Throws if the client has hung up. The primitives call it.
void check_cancelled();

// A seed that users cannot predict, and another at each call.
uint64_t random_seed();

}  // namespace gpugraph
