// The C entry points: each turns exceptions into a Failure.
#include "api.h"

#include "conditions/kept_inputs.h"
#include "dispatch/deferring.h"
#include "keys/input.h"
#include "small/call.h"
#include "tables/upload.h"

using namespace gpugraph;

namespace {

template <class Work>
bool catching(Failure *failure, Work work) noexcept {
  try {
    work();
    return true;
  } catch (const Error &error) {
    *failure = error.failure;
  } catch (const std::bad_alloc &) {
    *failure = Error(sqlstate::out_of_memory, "the engine is out of host memory").failure;
  } catch (const std::exception &error) {
    *failure = Error(sqlstate::internal, "the engine failed: %s", error.what()).failure;
  }
  return false;
}

// Waits even after an error: queued kernels may still read inputs that are about to be unpinned.
template <class Work>
Outcome run_request(int64_t input_bytes, Failure *failure, Work work) noexcept {
  session().begin_request(input_bytes);
  Outcome outcome = OUTCOME_FAILED;
  catching(failure, [&] {
    try {
      work();
      outcome = OUTCOME_DONE;
    } catch (const Retry &) {
      outcome = OUTCOME_RETRY;
    }
  });
  if (outcome != OUTCOME_DONE && !catching(failure, backend::synchronize)) outcome = OUTCOME_FAILED;
  release_kept();
  return outcome;
}

template <class T, class Any>
T &checked_cast(Any *object) {
  T *cast = dynamic_cast<T *>(object);
  if (cast == nullptr) throw Error(sqlstate::invalid_argument, "the handle is of another kind");
  return *cast;
}

}  // namespace

bool device_open(int ordinal, int threads, const DeviceHost *server, DeviceInfo *info,
                 Failure *failure) {
  host = server;
  return catching(failure, [&] { *info = backend::open(ordinal, threads); });
}

bool device_is_lost(void) { return backend::is_lost(); }
void device_inject_fault(void) { backend::inject_fault(); }
void device_set_small_budget(int64_t bytes) { set_small_budget(bytes); }
void device_trim(void) { backend::trim(); }

bool device_attach(void *client, Failure *failure) {
  session().client = client;
  return catching(failure, backend::attach);
}

void device_detach(void) {
  Failure ignored;
  catching(&ignored, backend::detach);
}

bool device_pin(void *buffer, size_t bytes, Failure *failure) {
  return catching(failure, [&] { backend::pin(buffer, bytes); });
}

void device_unpin(void *buffer) { backend::unpin(buffer); }

bool device_upload_open(const ColumnInfo *columns, size_t count, int64_t reserved_rows,
                        DeviceObject **upload, Failure *failure) {
  return catching(failure, [&] { *upload = new Upload(columns, count, reserved_rows); });
}

Outcome device_upload_append(DeviceObject *upload, const ColumnInfo *columns, size_t count,
                             int64_t rows, const char *buffer, const Placement *placements,
                             Failure *failure) {
  return run_request(upload->bytes(), failure, [&] {
    checked_cast<Upload>(upload).append(columns, count, rows, buffer, placements);
  });
}

Outcome device_call(const Operation *operation, const Argument *arguments,
                    DeviceObject *const *objects, char *buffer, DeviceObject **result,
                    Failure *warning, Failure *failure) {
  return run_request(0, failure, [&] {
    Arguments named(*operation, arguments, objects, buffer);
    apply_conditions(named);
    Result made = try_small_call(*operation, named, buffer);
    if (made == nullptr) {
      made = run_or_defer(*operation, std::move(named));
      backend::synchronize();
    }
    *warning = session().warning;
    *result = made.release();
  });
}

DeviceObject *device_object_overdue(const DeviceObject *object) {
  const auto *pending = dynamic_cast<const PendingInput *>(object);
  DeviceObject *overdue = nullptr;
  Failure ignored;
  if (pending != nullptr) catching(&ignored, [&] { overdue = pending->overdue().release(); });
  return overdue;
}

Outcome device_merge_pending(DeviceObject *overdue, Failure *failure) {
  return run_request(overdue->bytes(), failure, [&] {
    backend::lower_priority();
    checked_cast<PendingInput>(overdue).merge_for_all();
  });
}

size_t device_describe(const DeviceObject *object, ColumnInfo *columns) {
  const auto *table = dynamic_cast<const Table *>(object);
  size_t count = table == nullptr ? 0 : table->columns.size();
  for (size_t i = 0; i < count; i++) columns[i] = table->columns[i].info;
  return count;
}

Outcome device_fetch(const DeviceObject *table, int64_t first, int64_t *rows, char *buffer,
                     const Placement *placements, Failure *failure) {
  return run_request(table->bytes(), failure, [&] {
    *rows = checked_cast<const Table>(table).copy_chunk(first, *rows, buffer, placements);
  });
}

int64_t device_object_bytes(const DeviceObject *object) { return object->bytes(); }

int64_t device_object_nodes(const DeviceObject *object) {
  if (const auto *pending = dynamic_cast<const PendingInput *>(object)) return pending->nodes();
  const auto *input = dynamic_cast<const Input *>(object);
  return input != nullptr ? input->nodes.keys.size() : 0;
}

bool device_object_has_pending_changes(const DeviceObject *object) {
  const auto *pending = dynamic_cast<const PendingInput *>(object);
  return pending != nullptr && pending->has_changes();
}

bool device_object_shed(DeviceObject *object) { return object->shed(); }
bool device_shed_filtered(void) { return KeptInputs::shed_any(); }
void device_object_free(DeviceObject *object) { delete object; }
