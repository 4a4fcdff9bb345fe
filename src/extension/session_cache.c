/* Counting the uses of a session's cached entries, and freeing them. See session_cache.h. */
#include "postgres.h"

#include "session_cache.h"
#include "utils/memutils.h"

static void
end_use(void *entry)
{
	((CacheEntry *) entry)->users--;
}

void
cache_use(dlist_head *cache, CacheEntry *entry)
{
	MemoryContextCallback *callback = palloc(sizeof(MemoryContextCallback));

	*callback = (MemoryContextCallback){.func = end_use, .arg = entry};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, callback);
	entry->users++;
	dlist_move_head(cache, &entry->link);
}

void
cache_add(dlist_head *cache, CacheEntry *entry, MemoryContext memory)
{
	*entry = (CacheEntry){.memory = memory};
	MemoryContextSetParent(memory, CacheMemoryContext);
	dlist_push_head(cache, &entry->link);
	cache_use(cache, entry);
}

void
cache_trim(dlist_head *cache, int capacity)
{
	dlist_mutable_iter each;
	int count = 0;

	dlist_foreach_modify (each, cache)
	{
		CacheEntry *entry = dlist_container(CacheEntry, link, each.cur);

		if ((entry->is_outdated || ++count > capacity) && entry->users == 0)
		{
			dlist_delete(&entry->link);
			MemoryContextDelete(entry->memory);
		}
	}
}
