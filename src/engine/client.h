/* One connection to the engine, as the server's parts know it. */
#ifndef GPUGRAPH_CLIENT_H
#define GPUGRAPH_CLIENT_H

#include <stdatomic.h>
#include <sys/queue.h>

#include "protocol.h"
#include "spinning.h"

#define NEVER INT64_MAX /* as a time */

typedef struct Client
{
	int socket;
	int alarm; /* an eventfd, on which it is woken */
	char *buffer;
	Spinner spinner;
	bool takes_only_free_memory; /* it neither evicts nor waits */
	atomic_bool gone;
	_Atomic int64_t next_check;

	/* cache.c: the objects that it has pinned, once for each pin */
	struct Object **pins;
	size_t pin_capacity;
	atomic_size_t pin_count;
	uint64_t *holds; /* by handle, since these objects may be evicted */
	size_t hold_count;

	/* memory.c, under its lock */
	LIST_ENTRY(Client) link;
	TAILQ_ENTRY(Client) queue_link;
	bool running; /* the client has a request in progress */
	bool waiting; /* for another client, which therefore must not wait for it */
	bool listens; /* it is to be woken when memory may have become free */
	bool is_queued;
	int64_t failed_at_departures; /* `departures` when it last failed as the queue's first */
	int64_t active_at;
} Client;

/* Whether the client has hung up. Cheap enough for inner loops, from any thread. */
bool client_abandoned(void *client);

/* Sleeps until the client is woken or hangs up, or until that time. No wake-up is lost. */
void client_sleep(Client *client, int64_t until);
void client_wake(const Client *client);

/* Fills in the failure and returns false. */
bool fail(Failure *failure, const char *sqlstate, const char *hint, const char *format, ...)
	__attribute__((format(printf, 4, 5)));

#endif
