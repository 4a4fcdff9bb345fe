/* Finding, pinning and freeing objects. See objects.h. */
#include "objects.h"

#include <stdlib.h>
#include <sys/time.h>

struct Objects resident_objects = TAILQ_HEAD_INITIALIZER(resident_objects);
struct Objects other_objects = TAILQ_HEAD_INITIALIZER(other_objects);
pthread_mutex_t objects_lock = PTHREAD_MUTEX_INITIALIZER;

int64_t
unix_microseconds(void)
{
	struct timeval now;

	gettimeofday(&now, NULL);
	return (int64_t) now.tv_sec * 1000000 + now.tv_usec;
}

/* A handle is random, but for its lowest bit. */
static struct Bucket *
bucket_of(uint64_t handle)
{
	static struct Bucket buckets[BUCKET_COUNT];

	return &buckets[(handle >> 1) % BUCKET_COUNT];
}

static struct Objects *
list_of(const Object *object)
{
	return object->info.resident ? &resident_objects : &other_objects;
}

void
object_enter(Object *object)
{
	TAILQ_INSERT_HEAD(list_of(object), object, by_use);
	LIST_INSERT_HEAD(bucket_of(object->handle), object, by_handle);
}

Object *
object_with_handle(uint64_t handle)
{
	Object *object;

	LIST_FOREACH (object, bucket_of(handle), by_handle)
		if (object->handle == handle)
			break;
	return object;
}

void
object_set_resident(Object *object, bool is_resident)
{
	TAILQ_REMOVE(list_of(object), object, by_use);
	object->info.resident = is_resident;
	TAILQ_INSERT_HEAD(list_of(object), object, by_use);
}

void
object_drop_label(Object *object)
{
	if (object->snapshot == NULL)
		return;
	LIST_REMOVE(object, by_variant);
	if (object->info.label.is_wide)
		LIST_REMOVE(object, by_narrow_variant);
	free(object->snapshot);
	object->snapshot = NULL;
}

/* Under the lock, so that whoever finds nothing to evict also finds the memory free. */
void
object_free_if_unused(Object *object)
{
	if (object->pins > 0 || object->holds > 0 || object->info.resident)
		return;
	TAILQ_REMOVE(&other_objects, object, by_use);
	LIST_REMOVE(object, by_handle);
	object_drop_label(object);
	device_object_free(object->content);
	free(object);
}

bool
object_pin(Client *client, Object *object)
{
	if (object == NULL)
		return false;
	if (client->pin_count == client->pin_capacity)
	{
		size_t capacity = 2 * client->pin_capacity + 16;
		Object **pins = reallocarray(client->pins, capacity, sizeof(Object *));

		if (pins == NULL)
			return false;
		client->pins = pins;
		client->pin_capacity = capacity;
	}
	client->pins[client->pin_count++] = object;
	object->pins++;
	TAILQ_REMOVE(list_of(object), object, by_use);
	TAILQ_INSERT_HEAD(list_of(object), object, by_use);
	return true;
}
