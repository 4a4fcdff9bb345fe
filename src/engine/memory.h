/* The memory limit: who may allocate, who waits, and who is refused. */
#ifndef GPUGRAPH_MEMORY_H
#define GPUGRAPH_MEMORY_H

#include "api.h"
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

/* After OUTCOME_RETRY: waits until the client is first in the queue. False if it hung up. */
bool memory_await_turn(Client *client);

/*
 * Waits until the upload may take another chunk of this many bytes. Large uploads that would not
 * fit together take turns, because an upload cannot start again as a call can.
 */
void memory_await_room_for_chunk(Client *client, uint64_t upload, int64_t bytes);

/* When the last request ended, or now if one is running. */
int64_t memory_last_activity(void);

/* As DeviceHost describes them. */
Outcome memory_reserve(void *client, int64_t bytes, int64_t need, Failure *failure);
void memory_release(int64_t bytes);
bool memory_evict_one(void);
void memory_set_waiting(void *client, bool waiting);

#endif
