/* Finding copies by their labels, and choosing which stay. See copies.h. */
#include "copies.h"

#include <stdlib.h>
#include <string.h>

#include "objects.h"

/* Objects are found by walking their list, so many tiny variants must not make it long. */
#define MAX_RESIDENT_COPIES 4096
#define REMEMBERED_VARIANTS 4096

/* Variants that were published but not kept. A new one overwrites the oldest. */
static struct
{
	uint64_t variant;
	uint64_t transaction;
} sightings[REMEMBERED_VARIANTS];
static size_t sighting_count;

static int64_t builds, hits, evictions;

static void
end_residency(Object *object)
{
	object->info.resident = false;
	object_free_if_unused(object);
}

/* The resident copy that a new copy with this label would replace. */
static Object *
resident_rival(const Label *label)
{
	Object *object;

	TAILQ_FOREACH (object, &objects, link)
	{
		const Label *other = &object->info.label;

		if (object->info.resident && other->relation == label->relation &&
			other->database == label->database && other->variant == label->variant &&
			strcmp(other->kind, label->kind) == 0)
			break;
	}
	return object;
}

uint64_t
copies_find(Client *client, const Label *label, Copy *found)
{
	Object *best = NULL;
	Object *object;

	pthread_mutex_lock(&objects_lock);
	TAILQ_FOREACH (object, &objects, link)
	{
		if (object->snapshot == NULL || memcmp(object->info.label.fingerprint, label->fingerprint,
											   sizeof label->fingerprint) != 0)
			continue;
		if (object->info.label.version == label->version || object->info.resident)
			best = object;
		if (object->info.label.version == label->version)
		{
			object->info.hits++;
			hits++;
			break;
		}
	}

	uint64_t handle = best != NULL && object_pin(client, best) ? best->handle : 0;

	if (handle != 0)
	{
		*found = (Copy){.info = best->info, .stored_snapshot_bytes = best->stored_snapshot_bytes};
		found->info.bytes = device_object_bytes(best->content);
		memcpy(found->snapshot, best->snapshot, best->stored_snapshot_bytes);
	}
	pthread_mutex_unlock(&objects_lock);
	return handle;
}

void
copies_begin_read(const Label *label)
{
	pthread_mutex_lock(&objects_lock);
	Object *rival = resident_rival(label);

	builds++;
	if (rival != NULL && rival->info.label.horizon <= label->horizon)
		end_residency(rival);
	pthread_mutex_unlock(&objects_lock);
}

/* A view that uses now() has another variant in each transaction, and none is worth keeping. */
static bool
was_seen_before(const Copy *copy)
{
	for (size_t i = 0; i < REMEMBERED_VARIANTS; i++)
		if (sightings[i].variant == copy->info.label.variant)
			return sightings[i].transaction != copy->transaction;

	size_t next = sighting_count++ % REMEMBERED_VARIANTS;

	sightings[next].variant = copy->info.label.variant;
	sightings[next].transaction = copy->transaction;
	return false;
}

static void
limit_resident_copies(void)
{
	Object *oldest = NULL;
	Object *object;
	int count = 0;

	TAILQ_FOREACH (object, &objects, link)
		if (object->info.resident)
		{
			oldest = object;
			count++;
		}
	if (count > MAX_RESIDENT_COPIES)
		end_residency(oldest);
}

/*
 * Returns whether the object is now resident. It may be so already, under an older version: a write
 * that changed none of its rows only gives it a new label. A copy that others can find keeps its
 * label unless it is to be the resident one.
 */
static bool
label_object(Object *object, const Copy *copy, void *stored)
{
	Object *rival = resident_rival(&copy->info.label);
	bool stays = copy->residency != RESIDENT_NEVER &&
				 (rival != NULL ? rival->info.label.horizon <= copy->info.label.horizon
								: copy->residency == RESIDENT_IF_NEWEST || was_seen_before(copy));

	if (!stays && object->snapshot != NULL)
	{
		free(stored);
		return false;
	}
	if (stays && rival != NULL && rival != object)
		end_residency(rival);
	free(object->snapshot);
	object->snapshot = stored;
	object->stored_snapshot_bytes = copy->stored_snapshot_bytes;
	object->info = copy->info;
	object->info.resident = stays;
	object->info.nodes = device_object_nodes(object->content);
	if (stays && rival == NULL)
		limit_resident_copies();
	return stays;
}

bool
copies_publish(uint64_t handle, const Copy *copy)
{
	void *stored = malloc(copy->stored_snapshot_bytes + 1);
	bool is_resident = false;

	if (stored == NULL)
		return false;
	memcpy(stored, copy->snapshot, copy->stored_snapshot_bytes);
	pthread_mutex_lock(&objects_lock);
	Object *object = object_with_handle(handle);

	if (object != NULL && !object->is_upload && object->pins > 0)
		is_resident = label_object(object, copy, stored);
	else
		free(stored);
	pthread_mutex_unlock(&objects_lock);
	return is_resident;
}

int64_t
copies_evict_relation(uint32_t database, uint32_t relation)
{
	int64_t count = 0;

	pthread_mutex_lock(&objects_lock);
	for (Object *object = TAILQ_FIRST(&objects), *next; object; object = next)
	{
		next = TAILQ_NEXT(object, link);
		if (object->snapshot == NULL || object->info.label.database != database ||
			object->info.label.relation != relation)
			continue;
		count += object->info.resident;
		/* Clients may still have the copy pinned, but nobody may find it again. */
		free(object->snapshot);
		object->snapshot = NULL;
		object->holds = 0;
		end_residency(object);
	}
	pthread_mutex_unlock(&objects_lock);
	return count;
}

/* Copies that are only held go first. A resident copy first loses only its derived forms. */
bool
copies_evict_one(void)
{
	Object *victim = NULL;
	Object *object;

	pthread_mutex_lock(&objects_lock);
	TAILQ_FOREACH_REVERSE (object, &objects, Objects, link)
		if (object->pins == 0 &&
			(victim == NULL || (victim->info.resident && !object->info.resident)))
			victim = object;

	bool found = victim != NULL;

	if (found && !(victim->info.resident && device_object_shed(victim->content)))
	{
		evictions += victim->info.resident;
		victim->holds = 0;
		end_residency(victim);
	}
	pthread_mutex_unlock(&objects_lock);
	return found;
}

size_t
copies_list(CopyInfo *copies, size_t capacity)
{
	size_t count = 0;
	Object *object;

	pthread_mutex_lock(&objects_lock);
	TAILQ_FOREACH (object, &objects, link)
	{
		bool being_read = object->is_upload && object->info.label.relation != 0;

		if (count < capacity && (object->info.resident || being_read))
		{
			copies[count] = object->info;
			copies[count++].bytes = device_object_bytes(object->content);
		}
	}
	pthread_mutex_unlock(&objects_lock);
	return count;
}

void
copies_counters(EngineStatus *status)
{
	pthread_mutex_lock(&objects_lock);
	status->builds = builds;
	status->hits = hits;
	status->evictions = evictions;
	pthread_mutex_unlock(&objects_lock);
}
