/*
 * The one header between the engine's server (C) and its operators (C++).
 *
 * No exception crosses it. A function that fails has filled in the Failure. Each waits for the
 * device before it returns, so its objects may then be used from any thread.
 */
#ifndef GPUGRAPH_API_H
#define GPUGRAPH_API_H

#include "operation.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct DeviceObject DeviceObject;

typedef enum Outcome {
  OUTCOME_DONE,
  OUTCOME_FAILED,
  /* Memory was short. The request has changed nothing, and is to run again when its turn comes. */
  OUTCOME_RETRY
} Outcome;

/* What the server provides. `client` is the pointer that the thread gave to device_attach. */
typedef struct DeviceHost {
  /* Counts bytes toward the limit; `need` is all that the request holds with them. */
  Outcome (*reserve)(void *client, int64_t bytes, int64_t need, Failure *failure);
  void (*release)(int64_t bytes);
  /* Frees some of what idle copies hold. False if there is none. */
  bool (*evict_one)(void);
  /* Whether the client has hung up. Any thread may ask, and often. */
  bool (*abandoned)(void *client);
  /* Brackets a wait for another request, so that the other does not wait for this one. */
  void (*set_waiting)(void *client, bool waiting);
} DeviceHost;

typedef struct DeviceInfo {
  char name[96];
  int64_t default_memory_limit;
} DeviceInfo;

/* `threads` is the most that the CPU engine may use, or 0. */
bool device_open(int ordinal, int threads, const DeviceHost *host, DeviceInfo *info,
                 Failure *failure);
/* True after an error that only a new process can recover from. */
bool device_is_lost(void);
/* Causes such an error, for tests. */
void device_inject_fault(void);
/* Gives the small executor this many bytes, or its usual budget if negative. For tests. */
void device_set_small_budget(int64_t bytes);
/* Returns freed memory to the system. */
void device_trim(void);

/* A thread attaches before any call below. */
bool device_attach(void *client, Failure *failure);
void device_detach(void);

/* Readies a buffer for fast copies. */
bool device_pin(void *buffer, size_t bytes, Failure *failure);
void device_unpin(void *buffer);

bool device_upload_open(const ColumnInfo *columns, size_t count, int64_t reserved_rows,
                        DeviceObject **upload, Failure *failure);
Outcome device_upload_append(DeviceObject *upload, const ColumnInfo *columns, size_t count,
                             int64_t rows, const char *buffer, const Placement *placements,
                             Failure *failure);

/*
 * `objects[i]` is the object of an ARGUMENT_OBJECT or an ARGUMENT_COPY. A small call puts its rows
 * in the buffer at once, where fetching them would.
 */
Outcome device_call(const Operation *operation, const Argument *arguments,
                    DeviceObject *const *objects, char *buffer, DeviceObject **result,
                    Failure *warning, Failure *failure);

/*
 * If an input's pending changes have grown, and no merge of them has been asked for: an object for
 * device_merge_pending, which the caller then frees. Otherwise NULL.
 */
DeviceObject *device_object_overdue(const DeviceObject *object);
Outcome device_merge_pending(DeviceObject *overdue, Failure *failure);

/* Returns the number of columns: 0 for an object that is not a table. */
size_t device_describe(const DeviceObject *object, ColumnInfo *columns);
/* Copies at most `*rows` rows from `first` on, and lowers that if fewer fit. */
Outcome device_fetch(const DeviceObject *table, int64_t first, int64_t *rows, char *buffer,
                     const Placement *placements, Failure *failure);

int64_t device_object_bytes(const DeviceObject *object);
/* The distinct keys of a built input, and 0 for any other object. */
int64_t device_object_nodes(const DeviceObject *object);
bool device_object_has_pending_changes(const DeviceObject *object);
/* Frees the forms derived from an object that nobody is using. False if there are none. */
bool device_object_shed(DeviceObject *object);
/*
 * Frees some of the idle inputs that were derived from shared copies, even from copies that are in
 * use. False if there are none. Any thread may call it.
 */
bool device_shed_filtered(void);
void device_object_free(DeviceObject *object);

#ifdef __cplusplus
}
#endif

#endif
