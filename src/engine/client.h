/* One connection to the engine, as the server's parts know it. */
#ifndef GPUGRAPH_CLIENT_H
#define GPUGRAPH_CLIENT_H

#include <stdatomic.h>
#include <sys/queue.h>

#include "protocol.h"

typedef struct Client
{
	int socket;
	char *buffer;
	atomic_bool gone;
	_Atomic int64_t next_check;

	/* cache.c: the entries that it has pinned, once for each pin */
	struct Entry **pins;
	size_t pin_capacity;
	atomic_size_t pin_count;

	/* memory.c, under its lock */
	LIST_ENTRY(Client) link;
	bool running;
	bool waiting;
	bool must_queue;
	int64_t queue_ticket; /* 0 unless it is queued for the turn */
	int64_t gave_way_in;  /* the round in which it last passed the turn on */
	int64_t active_at;
} Client;

/* Whether it has hung up. Cheap enough for inner loops, from any thread. */
bool client_abandoned(void *client);

int64_t now_microseconds(void);

/* Fills in the failure and returns false. */
bool fail(Failure *failure, const char *sqlstate, const char *hint, const char *format, ...)
	__attribute__((format(printf, 4, 5)));

#endif
