/* Finding copies by their labels, and choosing which stay. See copies.h. */
#include "copies.h"

#include <stdlib.h>
#include <string.h>

#include "cache.h"
#include "objects.h"

#define SIGHTINGS_PER_BUCKET 4

/* A variant that was published but not kept. */
typedef struct Sighting
{
	uint64_t variant;
	uint64_t transaction;
} Sighting;

/* The resident copies again, in an order that their use does not change, for listing them. */
static struct Objects by_age = TAILQ_HEAD_INITIALIZER(by_age);
static Object *next_in_turn;

static int64_t builds, hits, evictions;

static size_t
variant_hash(const Label *label)
{
	uint64_t relation = (uint64_t) label->database << 32 | label->relation;

	return ((label->variant ^ relation) * UINT64_C(0x9e3779b97f4a7c15) >> 32) % BUCKET_COUNT;
}

/* The bucket has all copies of the label's relation and variant, and so of its fingerprint. */
static struct Bucket *
bucket_of(const Label *label)
{
	static struct Bucket buckets[BUCKET_COUNT];

	return &buckets[variant_hash(label)];
}

/* The bucket has every wide copy that serves the label's relation and variant. */
static struct Bucket *
wide_bucket_of(const Label *narrow)
{
	static struct Bucket buckets[BUCKET_COUNT];

	return &buckets[variant_hash(narrow)];
}

/* The label under which calls that need fewer columns find a wide copy. */
static Label
narrow_label(const CopyInfo *wide)
{
	Label label = wide->label;

	label.is_wide = false;
	label.variant = wide->narrow_variant;
	memcpy(label.fingerprint, wide->narrow_fingerprint, sizeof label.fingerprint);
	return label;
}

static bool
is_same_variant(const Label *a, const Label *b)
{
	return a->relation == b->relation && a->database == b->database && a->variant == b->variant;
}

static void
end_residency(Object *object)
{
	if (object->info.resident)
	{
		if (next_in_turn == object)
			next_in_turn = TAILQ_NEXT(object, by_age);
		TAILQ_REMOVE(&by_age, object, by_age);
		object_set_resident(object, false);
	}
	object_free_if_unused(object);
}

/* The resident copy that a new copy with this label would replace. */
static Object *
resident_rival(const Label *label)
{
	Object *object;

	LIST_FOREACH (object, bucket_of(label), by_variant)
		if (object->info.resident && is_same_variant(&object->info.label, label) &&
			object->info.label.is_wide == label->is_wide &&
			strcmp(object->info.label.kind, label->kind) == 0)
			break;
	return object;
}

static bool
is_for(const uint8_t *fingerprint, const Label *label)
{
	return memcmp(fingerprint, label->fingerprint, sizeof label->fingerprint) == 0;
}

static bool
serves_variant(const Object *wide, const Label *narrow)
{
	Label served = narrow_label(&wide->info);

	return wide->info.resident && is_same_variant(&served, narrow);
}

/* The resident copy of the other width that a copy which was just read makes needless. */
static Object *
other_width(const Copy *copy)
{
	const Label *label = &copy->info.label;
	Label narrow = narrow_label(&copy->info);
	Object *object;

	if (label->is_wide)
	{
		object = resident_rival(&narrow);
		return object != NULL && is_for(narrow.fingerprint, &object->info.label) ? object : NULL;
	}
	LIST_FOREACH (object, wide_bucket_of(label), by_narrow_variant)
		if (serves_variant(object, label) && strcmp(object->info.label.kind, label->kind) == 0)
			break;
	return copy->spares_wide ? NULL : object;
}

static bool
has_version(const Object *object, const Label *label)
{
	return object != NULL && object->info.label.version == label->version;
}

/*
 * A narrow copy that is there beside a wide copy was read for a caller who may not merge into the
 * wide copy. So the narrow copy comes first, unless only the wide copy needs no merge.
 */
static Object *
best_copy(const Label *label)
{
	Object *best = NULL;
	Object *object;

	LIST_FOREACH (object, bucket_of(label), by_variant)
		if (is_for(object->info.label.fingerprint, label) && !has_version(best, label) &&
			(has_version(object, label) || object->info.resident))
			best = object;
	if (has_version(best, label))
		return best;
	LIST_FOREACH (object, wide_bucket_of(label), by_narrow_variant)
		if (is_for(object->info.narrow_fingerprint, label) && !has_version(best, label) &&
			(has_version(object, label) || (object->info.resident && best == NULL)))
			best = object;
	return best;
}

uint64_t
copies_find(Client *client, const Label *label, Copy *found)
{
	pthread_mutex_lock(&objects_lock);
	Object *best = best_copy(label);

	if (has_version(best, label))
	{
		best->info.hits++;
		hits++;
	}

	uint64_t handle = best != NULL && object_pin(client, best) ? best->handle : 0;

	if (handle != 0)
	{
		*found = (Copy){.info = best->info, .stored_snapshot_bytes = best->stored_snapshot_bytes};
		found->info.bytes = device_object_bytes(best->content);
		found->info.has_pending_changes = device_object_has_pending_changes(best->content);
		memcpy(found->snapshot, best->snapshot, best->stored_snapshot_bytes);
	}
	pthread_mutex_unlock(&objects_lock);
	return handle;
}

bool
copies_pin_exactly(Client *client, const Label *labels, size_t count, DeviceObject **contents,
				   FoundCopy *found)
{
	Object *copies[MAX_COPY_ARGUMENTS];
	size_t pinned = 0;

	pthread_mutex_lock(&objects_lock);
	for (; pinned < count; pinned++)
	{
		copies[pinned] = best_copy(&labels[pinned]);
		if (!has_version(copies[pinned], &labels[pinned]) || !object_pin(client, copies[pinned]))
			break;
	}
	for (size_t i = 0; i < pinned; i++)
	{
		contents[i] = copies[i]->content;
		found[i] = (FoundCopy){.handle = copies[i]->handle};
		copies[i]->info.hits += pinned == count;
		hits += pinned == count;
	}
	pthread_mutex_unlock(&objects_lock);

	for (size_t i = 0; i < pinned; i++)
		if (pinned == count)
			found[i].bytes = device_object_bytes(contents[i]);
		else
			cache_unpin(client, found[i].handle);
	return pinned == count;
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
	static Sighting sightings[BUCKET_COUNT][SIGHTINGS_PER_BUCKET];
	Sighting *latest = sightings[variant_hash(&copy->info.label)];

	for (size_t i = 0; i < SIGHTINGS_PER_BUCKET; i++)
		if (latest[i].variant == copy->info.label.variant)
			return latest[i].transaction != copy->transaction;
	memmove(latest + 1, latest, (SIGHTINGS_PER_BUCKET - 1) * sizeof(Sighting));
	*latest = (Sighting){copy->info.label.variant, copy->transaction};
	return false;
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
	object_drop_label(object);
	if (stays && !object->info.resident)
	{
		TAILQ_INSERT_TAIL(&by_age, object, by_age);
		object_set_resident(object, true);
	}
	object->snapshot = stored;
	object->stored_snapshot_bytes = copy->stored_snapshot_bytes;
	object->info = copy->info;
	object->info.resident = stays;
	object->info.nodes = device_object_nodes(object->content);
	LIST_INSERT_HEAD(bucket_of(&object->info.label), object, by_variant);

	Label narrow = narrow_label(&object->info);
	Object *needless = stays && copy->info.merges == 0 ? other_width(copy) : NULL;

	if (object->info.label.is_wide)
		LIST_INSERT_HEAD(wide_bucket_of(&narrow), object, by_narrow_variant);
	if (needless != NULL && needless->info.label.horizon <= copy->info.label.horizon)
		end_residency(needless);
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

/* Returns how many of those that it evicts were resident. */
static int64_t
evict_among(struct Objects *list, uint32_t database, uint32_t relation)
{
	int64_t count = 0;

	for (Object *object = TAILQ_FIRST(list), *next; object; object = next)
	{
		next = TAILQ_NEXT(object, by_use);
		if (object->snapshot == NULL || object->info.label.database != database ||
			object->info.label.relation != relation)
			continue;
		count += object->info.resident;
		/* Clients may still have the copy pinned, but nobody may find it again. */
		object_drop_label(object);
		object->holds = 0;
		end_residency(object);
	}
	return count;
}

int64_t
copies_evict_relation(uint32_t database, uint32_t relation)
{
	pthread_mutex_lock(&objects_lock);
	int64_t count = evict_among(&resident_objects, database, relation);

	evict_among(&other_objects, database, relation);
	pthread_mutex_unlock(&objects_lock);
	return count;
}

static Object *
longest_unused(struct Objects *list)
{
	Object *object;

	TAILQ_FOREACH_REVERSE (object, list, Objects, by_use)
		if (object->pins == 0)
			break;
	return object;
}

/*
 * What was filtered from shared copies goes first, and then copies that are only held. A resident
 * copy first loses only its derived forms.
 */
bool
copies_evict_one(void)
{
	if (device_shed_filtered())
		return true;
	pthread_mutex_lock(&objects_lock);
	Object *victim = longest_unused(&other_objects);

	if (victim == NULL)
		victim = longest_unused(&resident_objects);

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

static CopyInfo
describe(const Object *object)
{
	CopyInfo info = object->info;

	info.bytes = device_object_bytes(object->content);
	return info;
}

static size_t
list_all(int64_t skipped, CopyInfo *copies)
{
	size_t count = 0;
	Object *object;

	TAILQ_FOREACH (object, &by_age, by_age)
		if (skipped-- <= 0 && count < COPIES_IN_BUFFER)
			copies[count++] = describe(object);
	TAILQ_FOREACH (object, &other_objects, by_use)
		if (object->is_upload && object->info.label.relation != 0 && skipped-- <= 0 &&
			count < COPIES_IN_BUFFER)
			copies[count++] = describe(object);
	return count;
}

static size_t
list_variant(const Label *label, CopyInfo *copies)
{
	size_t count = 0;
	Object *object;

	LIST_FOREACH (object, bucket_of(label), by_variant)
		if (object->info.resident && is_same_variant(&object->info.label, label) &&
			count < COPIES_IN_BUFFER)
			copies[count++] = describe(object);
	LIST_FOREACH (object, wide_bucket_of(label), by_narrow_variant)
		if (serves_variant(object, label) && !is_same_variant(&object->info.label, label) &&
			count < COPIES_IN_BUFFER)
			copies[count++] = describe(object);
	return count;
}

static size_t
list_in_turn(CopyInfo *copies)
{
	Object *first = next_in_turn != NULL ? next_in_turn : TAILQ_FIRST(&by_age);
	size_t count = 0;

	for (next_in_turn = first; next_in_turn != NULL && count < COPIES_IN_TURN;)
	{
		copies[count++] = next_in_turn->info;
		next_in_turn = TAILQ_NEXT(next_in_turn, by_age);
		if (next_in_turn == NULL)
			next_in_turn = TAILQ_FIRST(&by_age);
		if (next_in_turn == first)
			break;
	}
	return count;
}

size_t
copies_list(const Request *request, CopyInfo *copies)
{
	pthread_mutex_lock(&objects_lock);
	size_t count = request->kind == REQUEST_LIST_IN_TURN ? list_in_turn(copies)
				   : request->label.relation != 0		 ? list_variant(&request->label, copies)
														 : list_all(request->rows, copies);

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
