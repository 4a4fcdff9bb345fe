/* Finding, pinning and freeing objects. See objects.h. */
#include "objects.h"

#include <stdlib.h>
#include <sys/time.h>

struct Objects objects = TAILQ_HEAD_INITIALIZER(objects);
pthread_mutex_t objects_lock = PTHREAD_MUTEX_INITIALIZER;

int64_t
unix_microseconds(void)
{
	struct timeval now;

	gettimeofday(&now, NULL);
	return (int64_t) now.tv_sec * 1000000 + now.tv_usec;
}

Object *
object_with_handle(uint64_t handle)
{
	Object *object;

	TAILQ_FOREACH (object, &objects, link)
		if (object->handle == handle)
			break;
	return object;
}

/* Under the lock, so that whoever finds nothing to evict also finds the memory free. */
void
object_free_if_unused(Object *object)
{
	if (object->pins > 0 || object->holds > 0 || object->info.resident)
		return;
	TAILQ_REMOVE(&objects, object, link);
	device_object_free(object->content);
	free(object->snapshot);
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
	TAILQ_REMOVE(&objects, object, link);
	TAILQ_INSERT_HEAD(&objects, object, link);
	return true;
}
