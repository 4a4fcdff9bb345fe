/*
 * The engine's objects, under one lock. Only cache.c and copies.c look inside. There may be very
 * many small copies, so a call finds its objects through hash tables and never walks a list of them
 * all.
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
	TAILQ_ENTRY(Object) by_use;
	LIST_ENTRY(Object) by_handle;
	LIST_ENTRY(Object) by_variant;		  /* only while it has a snapshot */
	LIST_ENTRY(Object) by_narrow_variant; /* likewise, and only if it is wide */
	TAILQ_ENTRY(Object) by_age;			  /* only while it is resident */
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
LIST_HEAD(Bucket, Object);

#define BUCKET_COUNT (1 << 16)

/* Each object is in one of these two, by `by_use`, with the most recently used first. */
extern struct Objects resident_objects, other_objects;
extern pthread_mutex_t objects_lock;

/* The next six functions are called with the lock held. */
void object_enter(Object *object);
Object *object_with_handle(uint64_t handle);
void object_set_resident(Object *object, bool is_resident);
/* From then on the object is not found as a copy. */
void object_drop_label(Object *object);
/* Also marks the object as just used. False for NULL, or if the host is out of memory. */
bool object_pin(Client *client, Object *object);
void object_free_if_unused(Object *object);

int64_t unix_microseconds(void);

#endif
