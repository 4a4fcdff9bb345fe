/* Handles, the pins and holds on them, and the order in which uploads may take memory. */
#include "cache.h"

#include <stdlib.h>
#include <sys/random.h>

#include "objects.h"

/*
 * An upload that gets no rows for this long loses its turn: its backend may be waiting for a lock
 * that the backend of a younger upload holds.
 */
#define STALLED_MICROSECONDS 3000000
/* A build's peak, as a multiple of its upload. */
#define BUILD_FACTOR 3

static int64_t large_uploads;

/* Called with the lock held. */
static uint64_t
add(Client *client, Object fields)
{
	Object *object = malloc(sizeof *object);

	if (object == NULL || getrandom(&fields.handle, sizeof fields.handle, 0) < 0)
	{
		device_object_free(fields.content);
		free(object);
		return 0;
	}
	*object = fields;
	object->handle |= 1;
	object_enter(object);
	if (object_pin(client, object))
		return object->handle;
	object_free_if_unused(object);
	return 0;
}

uint64_t
cache_add(Client *client, DeviceObject *content)
{
	pthread_mutex_lock(&objects_lock);
	uint64_t handle = add(client, (Object){.content = content});

	pthread_mutex_unlock(&objects_lock);
	return handle;
}

uint64_t
cache_add_upload(Client *client, DeviceObject *upload, const Label *label, int64_t expected_rows,
				 int64_t known_bytes)
{
	Object fields = {.content = upload,
					 .is_upload = true,
					 .info = {.label = *label,
							  .expected_rows = expected_rows,
							  .unix_microseconds = unix_microseconds()},
					 .expected_bytes = known_bytes};

	pthread_mutex_lock(&objects_lock);
	uint64_t handle = add(client, fields);

	pthread_mutex_unlock(&objects_lock);
	return handle;
}

/* Under the lock. See cache_upload_blocked_until. */
static int64_t
blocked_until(const Object *upload, int64_t limit, bool memory_is_short)
{
	int64_t now = now_microseconds();
	int64_t until = now + STALLED_MICROSECONDS;
	int64_t ahead = 0;
	Object *other;

	TAILQ_FOREACH (other, &other_objects, by_use)
	{
		int64_t stalls_at = other->grown_at + STALLED_MICROSECONDS;

		/* The backend's other upload may be waiting for this one, as under a view over a call. */
		if (other != upload && other->is_upload &&
			other->info.label.client == upload->info.label.client)
			return 0;
		if (other->seniority == 0 || other->seniority >= upload->seniority)
			continue;
		/* A second pin is a request that is appending to it or building from it. */
		if (stalls_at > now || other->pins > 1 || memory_is_short)
			ahead += other->expected_bytes;
		if (stalls_at > now && stalls_at < until)
			until = stalls_at;
	}
	return ahead > 0 && BUILD_FACTOR * (ahead + upload->expected_bytes) > limit ? until : 0;
}

int64_t
cache_upload_blocked_until(uint64_t handle, int64_t bytes, int64_t limit, bool memory_is_short)
{
	pthread_mutex_lock(&objects_lock);
	Object *upload = object_with_handle(handle);

	if (upload->expected_bytes < upload->received_bytes + bytes)
		upload->expected_bytes = upload->received_bytes + bytes;
	if (upload->seniority == 0 && BUILD_FACTOR * upload->expected_bytes >= limit / 16)
		upload->seniority = ++large_uploads;

	int64_t until = blocked_until(upload, limit, memory_is_short);

	pthread_mutex_unlock(&objects_lock);
	return until;
}

DeviceObject *
cache_pin(Client *client, uint64_t handle)
{
	pthread_mutex_lock(&objects_lock);
	Object *object = object_with_handle(handle);
	bool pinned = object_pin(client, object);

	pthread_mutex_unlock(&objects_lock);
	return pinned ? object->content : NULL;
}

DeviceObject *
cache_pin_upload(Client *client, uint64_t handle, int32_t backend)
{
	pthread_mutex_lock(&objects_lock);
	Object *object = object_with_handle(handle);
	bool pinned = object && object->is_upload && object->info.label.client == backend &&
				  object_pin(client, object);

	pthread_mutex_unlock(&objects_lock);
	return pinned ? object->content : NULL;
}

void
cache_unpin(Client *client, uint64_t handle)
{
	pthread_mutex_lock(&objects_lock);
	for (size_t i = client->pin_count; i-- > 0;)
	{
		Object *object = client->pins[i];

		if (object->handle != handle)
			continue;
		object->pins--;
		object_free_if_unused(object);
		client->pins[i] = client->pins[--client->pin_count];
		break;
	}
	pthread_mutex_unlock(&objects_lock);
}

void
cache_hold(Client *client, uint64_t handle)
{
	uint64_t *holds = reallocarray(client->holds, client->hold_count + 1, sizeof handle);

	if (holds == NULL)
		return;
	client->holds = holds;
	pthread_mutex_lock(&objects_lock);
	Object *object = object_with_handle(handle);

	if (object != NULL)
	{
		object->holds++;
		holds[client->hold_count++] = handle;
	}
	pthread_mutex_unlock(&objects_lock);
}

void
cache_unhold(Client *client, uint64_t handle)
{
	size_t i = 0;

	while (i < client->hold_count && client->holds[i] != handle)
		i++;
	if (i == client->hold_count)
		return;
	client->holds[i] = client->holds[--client->hold_count];
	pthread_mutex_lock(&objects_lock);
	Object *object = object_with_handle(handle);

	if (object != NULL)
	{
		object->holds--;
		object_free_if_unused(object);
	}
	pthread_mutex_unlock(&objects_lock);
}

void
cache_unpin_all(Client *client)
{
	while (client->hold_count > 0)
		cache_unhold(client, client->holds[0]);
	free(client->holds);
	while (client->pin_count > 0)
		cache_unpin(client, client->pins[client->pin_count - 1]->handle);
	free(client->pins);
}

int64_t
cache_count_rows(uint64_t handle, int64_t rows, int64_t bytes)
{
	pthread_mutex_lock(&objects_lock);
	Object *object = object_with_handle(handle);
	int64_t total = object->info.rows += rows;

	object->received_bytes += bytes;
	object->grown_at = now_microseconds();
	pthread_mutex_unlock(&objects_lock);
	return total;
}
