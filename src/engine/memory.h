/* The memory limit: who may allocate, who waits, and who is refused. */
#ifndef GPUGRAPH_MEMORY_H
#define GPUGRAPH_MEMORY_H

#include "client.h"

void memory_set_limit(int64_t bytes);
int64_t memory_limit(void);
int64_t memory_used(void);

/* For tests: refuses the allocation that many from now. */
void memory_inject_failure(int64_t countdown);

void memory_add_client(Client *client);
void memory_remove_client(Client *client);

void memory_begin_request(Client *client);
void memory_end_request(Client *client);

/* After a failure: if only its turn was missing, waits for that, and says to try again. */
bool memory_await_retry(Client *client);

/* Whether any request is waiting for memory. */
bool memory_is_contended(void);

/* When the last request ended, or now if one is running. */
int64_t memory_last_activity(void);

/* As DeviceHost describes them. */
bool memory_reserve(void *client, int64_t bytes, int64_t need, Failure *failure);
void memory_release(int64_t bytes);
void memory_set_waiting(void *client, bool waiting);

#endif
