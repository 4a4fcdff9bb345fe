/*
 * The session's sources, most recently used first. A source is outdated when a catalog that it was
 * made from changes, and is freed once no call is using it.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "partitioning/partdesc.h"
#include "session_cache.h"
#include "source/running.h"
#include "source/source_cache.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/syscache.h"

/* A batch over many node and edge types uses all of their relations in each call. */
#define CACHED_SOURCES 128

/* An entry lives in its source's memory. */
typedef struct Entry
{
	CacheEntry cached;
	Source *source;
	List *relids; /* all that its plans depend on */

	/* what it was made for */
	Oid relid;
	Oid role;
	bool row_security;
	char *sql;
	char *time_zone;
} Entry;

static dlist_head entries = DLIST_STATIC_INIT(entries);
/* Counts every invalidation, so that one during planning is not missed. */
static uint64 invalidations;

static void
forget_relation(Datum argument, Oid relid)
{
	dlist_iter each;

	invalidations++;
	dlist_foreach (each, &entries)
	{
		Entry *entry = dlist_container(Entry, cached.link, each.cur);

		entry->cached.is_outdated |= !OidIsValid(relid) || list_member_oid(entry->relids, relid);
	}
}

static void
forget_all(Datum argument, int catalog, uint32 hash)
{
	forget_relation(argument, InvalidOid);
}

/* Roles, schemas and databases decide schema privileges, and who is exempt from row security. */
static void
watch_catalogs(void)
{
	static const int catalogs[] = {PROCOID, OPEROID,		NAMESPACEOID,
								   AUTHOID, AUTHMEMROLEMEM, DATABASEOID};
	static bool watching;

	if (watching)
		return;
	watching = true;
	CacheRegisterRelcacheCallback(forget_relation, 0);
	for (int i = 0; i < lengthof(catalogs); i++)
		CacheRegisterSyscacheCallback(catalogs[i], forget_all, 0);
}

static Entry *
find_entry(Oid relid, const char *sql)
{
	dlist_iter each;

	dlist_foreach (each, &entries)
	{
		Entry *entry = dlist_container(Entry, cached.link, each.cur);

		if (entry->relid == relid && !entry->cached.is_outdated && entry->role == GetUserId() &&
			entry->row_security == row_security && strcmp(entry->sql, sql) == 0 &&
			(!entry->source->stability.uses_time_zone ||
			 strcmp(entry->time_zone, time_zone_settings()) == 0))
			return entry;
	}
	return NULL;
}

/* Takes the locks that planning would have taken. */
static bool
is_current_once_locked(Entry *entry)
{
	ListCell *cell;

	foreach (cell, entry->relids)
		LockRelationOid(lfirst_oid(cell), AccessShareLock);
	/* A table can gain a child while it is locked. */
	AcceptInvalidationMessages();
	if (!entry->cached.is_outdated && !source_inlines_as_before(entry->source))
		entry->cached.is_outdated = true;
	return !entry->cached.is_outdated;
}

static List *
plans_of(const Source *source)
{
	List *plans = list_make1(source->plan);

	if (source->values != NULL)
		plans = lappend(plans, source->values_plan);
	return source->shared != NULL ? lappend(plans, source->shared->plan) : plans;
}

static List *
relations_of(const Source *source)
{
	List *relids = NIL;
	ListCell *cell;

	foreach (cell, plans_of(source))
		relids = list_concat(relids, lfirst_node(PlannedStmt, cell)->relationOids);
	return relids;
}

/*
 * While a partition is being detached, whether a plan has it depends on the snapshot. Parallel mode
 * allows no subtransaction, so a source that is made in it lacks its shared query.
 */
static bool
is_reusable(const Source *source)
{
	bool is_reusable =
		source->stability.obstacle == NULL && (source->values == NULL || !IsInParallelMode());
	List *relations = NIL;
	ListCell *cell;

	foreach (cell, plans_of(source))
	{
		const PlannedStmt *plan = lfirst(cell);

		is_reusable &= !plan->transientPlan;
		relations = list_concat(relations, plan->rtable);
	}
	foreach (cell, relations)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind != RTE_RELATION || entry->relkind != RELKIND_PARTITIONED_TABLE)
			continue;

		Relation table = table_open(entry->relid, NoLock);

		is_reusable &= !RelationGetPartitionDesc(table, false)->detached_exist;
		table_close(table, NoLock);
	}
	return is_reusable;
}

static void
remember(Oid relid, const char *sql, Source *source)
{
	MemoryContext caller = MemoryContextSwitchTo(source->memory);
	Entry *entry = palloc(sizeof(Entry));

	*entry = (Entry){.source = source,
					 .relids = relations_of(source),
					 .relid = relid,
					 .role = GetUserId(),
					 .row_security = row_security,
					 .sql = pstrdup(sql),
					 .time_zone = time_zone_settings()};
	MemoryContextSwitchTo(caller);
	cache_add(&entries, &entry->cached, source->memory);
}

Source *
source_for(Oid relid, const char *sql)
{
	Entry *entry = find_entry(relid, sql);

	if (entry != NULL)
	{
		cache_use(&entries, &entry->cached);
		if (is_current_once_locked(entry))
		{
			/* A change to a function's privileges would have outdated it. */
			check_relations_of(entry->source->plan, sql);
			return entry->source;
		}
	}
	watch_catalogs();
	cache_trim(&entries, CACHED_SOURCES);

	uint64 before = invalidations;
	Source *source = make_source(relid, sql);

	check_source_privileges(source);
	if (is_reusable(source) && invalidations == before)
		remember(relid, sql, source);
	return source;
}

bool
source_is_outdated(const Source *source)
{
	dlist_iter each;

	AcceptInvalidationMessages();
	dlist_foreach (each, &entries)
	{
		const Entry *entry = dlist_container(Entry, cached.link, each.cur);

		if (entry->source == source || entry->source->shared == source)
			return entry->cached.is_outdated;
	}
	return false;
}
