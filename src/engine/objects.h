/*
 * The one list of the engine's objects, most recently used first, under one lock. Only cache.c and
 * copies.c look inside.
 *
 * An object is freed as soon as it is neither pinned, held nor resident. A pin is a promise. A hold
 * and residency are not: an object without a pin may be evicted.
 */
#ifndef GPUGRAPH_OBJECTS_H
#define GPUGRAPH_OBJECTS_H

#include <pthread.h>

#include "api.h"
#include "client.h"

typedef struct Object
{
	TAILQ_ENTRY(Object) link;
	uint64_t handle;
	DeviceObject *content;
	int64_t pins;
	int64_t holds;
	bool is_upload;
	CopyInfo info;

	/* for a copy */
	void *snapshot; /* NULL for any other object */
	size_t stored_snapshot_bytes;

	/* for an upload */
	int64_t received_bytes;
	int64_t expected_bytes; /* at least received_bytes */
	int64_t grown_at;		/* when it last got rows */
	int64_t seniority; /* from 1, in the order that uploads became large; 0 while it is small */
} Object;

TAILQ_HEAD(Objects, Object);

extern struct Objects objects;
extern pthread_mutex_t objects_lock;

/* The next three functions are called with the lock held. */
Object *object_with_handle(uint64_t handle);
/* Also marks the object as just used. False for NULL, or if the host is out of memory. */
bool object_pin(Client *client, Object *object);
void object_free_if_unused(Object *object);

int64_t unix_microseconds(void);

#endif
