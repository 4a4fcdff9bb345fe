/* The list of held copies, latest first. Each lives in a memory context that ends its hold. */
#include "postgres.h"

#include "access/xact.h"
#include "input/held.h"
#include "lib/ilist.h"
#include "utils/memutils.h"

#define MAX_HELD 256
/* Enough for a few cursors, each with a snapshot of its own. */
#define MAX_HELD_PER_FINGERPRINT 4

typedef struct Held
{
	dlist_node link;
	MemoryContextCallback callback;
	MemoryContext memory;
	Pin *hold;
	Label label;
	OwnWrites own;
} Held;

static dlist_head held = DLIST_STATIC_INIT(held);

static void
unlink_held(void *entry)
{
	dlist_delete(&((Held *) entry)->link);
}

static bool
has_fingerprint(const Held *entry, const Label *label)
{
	return memcmp(entry->label.fingerprint, label->fingerprint, sizeof label->fingerprint) == 0;
}

/*
 * Keeps the list within its bounds. Of the copies with one fingerprint that have own writes, only
 * the latest is worth its memory, since the next is made from it.
 */
static void
drop_surplus(const Held *latest)
{
	dlist_mutable_iter each;
	int count = 0, with_fingerprint = 0;

	dlist_foreach_modify (each, &held)
	{
		Held *entry = dlist_container(Held, link, each.cur);
		bool is_rival = entry != latest && has_fingerprint(entry, &latest->label);

		if (++count > MAX_HELD || (is_rival && (++with_fingerprint >= MAX_HELD_PER_FINGERPRINT ||
												(entry->own.token != 0 && latest->own.token != 0))))
			MemoryContextDelete(entry->memory);
	}
}

static Held *
find_held(uint64 handle)
{
	dlist_iter each;

	dlist_foreach (each, &held)
		if (pinned_handle(dlist_container(Held, link, each.cur)->hold) == handle)
			return dlist_container(Held, link, each.cur);
	return NULL;
}

static void
clear_flag(void *flag)
{
	*(bool *) flag = false;
}

/*
 * Most transactions make one call, and holding its copy would double their messages. Under READ
 * COMMITTED only a statement that calls again needs a hold, and its second call takes one.
 */
static bool
may_use_again(const Acquisition *acquisition)
{
	static bool has_called;
	static MemoryContextCallback at_end = {.func = clear_flag, .arg = &has_called};

	if (has_called)
		return true;
	has_called = true;
	MemoryContextRegisterResetCallback(TopTransactionContext, &at_end);
	return IsolationUsesXactSnapshot() || acquisition->freshness.own.token != 0 ||
		   acquisition->input->origin != FROM_COPY;
}

void
hold_copy(const Acquisition *acquisition, uint64 handle)
{
	if (!may_use_again(acquisition))
		return;

	Held *entry = find_held(handle);

	if (entry != NULL)
	{
		dlist_move_head(&held, &entry->link);
		return;
	}

	MemoryContext memory =
		AllocSetContextCreate(TopTransactionContext, "gpugraph hold", ALLOCSET_SMALL_SIZES);

	entry = MemoryContextAlloc(memory, sizeof(Held));
	*entry = (Held){.callback = {.func = unlink_held, .arg = entry},
					.memory = memory,
					.hold = hold_handle(acquisition->lease, handle, memory),
					.label = acquisition->label,
					.own = acquisition->freshness.own};
	dlist_push_head(&held, &entry->link);
	MemoryContextRegisterResetCallback(memory, &entry->callback);
	drop_surplus(entry);
}

const OwnWrites *
last_own_writes(const Label *label)
{
	dlist_iter each;

	dlist_foreach (each, &held)
	{
		const Held *entry = dlist_container(Held, link, each.cur);

		if (has_fingerprint(entry, label) && entry->label.version == label->version &&
			entry->own.token != 0 && own_writes_still_hold(&entry->own))
			return &entry->own;
	}
	return NULL;
}
