/*
 * What a session keeps for reuse, most recently used first. An entry is freed, with the memory that
 * it lives in, once it is outdated or has fallen off the end, and no call is using it.
 */
#ifndef GPUGRAPH_SESSION_CACHE_H
#define GPUGRAPH_SESSION_CACHE_H

#include "lib/ilist.h"

/* The first member of a cache's own kind of entry. */
typedef struct CacheEntry
{
	dlist_node link;
	MemoryContext memory;
	int users;
	bool is_outdated;
} CacheEntry;

/* Makes `memory`, in which the entry lies, last for the session. The entry is then in use. */
extern void cache_add(dlist_head *cache, CacheEntry *entry, MemoryContext memory);

/* The entry is in use until the current memory context is reset or deleted. */
extern void cache_use(dlist_head *cache, CacheEntry *entry);

/* Frees the unused entries that are outdated, or that are not among the first `capacity` others. */
extern void cache_trim(dlist_head *cache, int capacity);

#endif
