/*
 * The session's patterns, most recently used first. Preparing one again is cheap, so any change to
 * the catalogs that could matter outdates them all.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "compat.h"
#include "match/expressions.h"
#include "match/parser.h"
#include "match/planner.h"
#include "match/prepared.h"
#include "match/tokens.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "session_cache.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#define KEPT_PATTERNS 64

/* An entry lives in its own memory. */
typedef struct Entry
{
	CacheEntry cached;
	StringInfoData key;
	Prepared prepared;
} Entry;

static dlist_head entries = DLIST_STATIC_INIT(entries);
/* Counts every invalidation, so that one during the analysis is not missed. */
static uint64 invalidations;

static void
relation_changed(Datum argument, Oid relid)
{
	dlist_iter each;

	invalidations++;
	dlist_foreach (each, &entries)
		dlist_container(CacheEntry, link, each.cur)->is_outdated = true;
}

static void
catalog_changed(Datum argument, int catalog, uint32 hash)
{
	relation_changed(argument, InvalidOid);
}

static void
watch_catalogs(void)
{
	static const int catalogs[] = {PROCOID, OPEROID, TYPEOID,	   ENUMOID,		  CASTSOURCETARGET,
								   COLLOID, AUTHOID, NAMESPACEOID, AUTHMEMROLEMEM};
	static bool is_watching;

	if (is_watching)
		return;
	is_watching = true;
	CacheRegisterRelcacheCallback(relation_changed, 0);
	for (int i = 0; i < lengthof(catalogs); i++)
		CacheRegisterSyscacheCallback(catalogs[i], catalog_changed, 0);
}

static void
append_string(StringInfo key, const char *string)
{
	appendBinaryStringInfo(key, string, (int) strlen(string) + 1);
}

/* All that the meaning of a pattern's text depends on, apart from the catalogs. */
static StringInfoData
key_of(const char *query, const Parameters *parameters)
{
	static const char *const settings[] = {"search_path",
										   "TimeZone",
										   "timezone_abbreviations",
										   "DateStyle",
										   "IntervalStyle",
										   "lc_monetary",
										   "standard_conforming_strings",
										   "transform_null_equals",
										   "array_nulls",
										   "extra_float_digits"};
	Oid role = GetUserId();
	StringInfoData key;

	initStringInfo(&key);
	append_string(&key, query);
	appendBinaryStringInfo(&key, (const char *) &role, sizeof role);
	for (int i = 0; i < lengthof(settings); i++)
		append_string(&key, GetConfigOption(settings[i], false, false));
	for (int i = 0; i < parameters->count; i++)
	{
		appendBinaryStringInfo(&key, (const char *) &parameters->types[i], sizeof(Oid));
		if (parameters->types[i] != UNKNOWNOID)
			continue;
		appendStringInfoChar(&key, (char) parameters->nulls[i]);
		append_string(&key, parameters->nulls[i] ? "" : DatumGetCString(parameters->values[i]));
	}
	return key;
}

static Entry *
find_entry(const StringInfoData *key)
{
	dlist_iter each;

	dlist_foreach (each, &entries)
	{
		Entry *entry = dlist_container(Entry, cached.link, each.cur);

		if (!entry->cached.is_outdated && entry->key.len == key->len &&
			memcmp(entry->key.data, key->data, key->len) == 0)
			return entry;
	}
	return NULL;
}

static bool
is_locked(Oid relid)
{
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, relid);
	return holds_lock(&tag, AccessShareLock);
}

/* The relations that the labels name now, and that are locked already. */
static List *
locked_labels(const Pattern *pattern)
{
	List *locked = NIL;
	ListCell *cell;

	for (int i = 0; i < pattern->element_count; i++)
		foreach (cell, pattern->elements[i].labels)
		{
			Oid relid = RangeVarGetRelid(((ElementLabel *) lfirst(cell))->name, NoLock, true);

			if (OidIsValid(relid) && is_locked(relid))
				locked = lappend_oid(locked, relid);
		}
	return locked;
}

static bool
depends_on_clock(const Pattern *pattern, const Parameters *parameters)
{
	for (int i = 0; i < parameters->count; i++)
		if (parameters->types[i] == UNKNOWNOID && !parameters->nulls[i] &&
			mentions_clock(DatumGetCString(parameters->values[i])))
			return true;
	return pattern->has_clock_literal;
}

/* Until it is complete, the entry's memory belongs to the caller's, which an error frees. */
static Prepared
prepare_anew(const char *query, const Parameters *parameters, const StringInfoData *key)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "gpugraph pattern", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Entry *entry = palloc0(sizeof(Entry));
	ErrorContextCallback context;
	uint64 before = invalidations;

	initStringInfo(&entry->key);
	appendBinaryStringInfo(&entry->key, key->data, key->len);
	push_query_context(&context, query);

	Pattern *pattern = parse_pattern(pstrdup(query));
	List *locked = locked_labels(pattern);

	analyze_pattern(pattern, parameters);
	entry->prepared.plan = plan_match(pattern, true);
	if (!entry->prepared.plan->properties_have_parameters)
		entry->prepared.inputs = plan_inputs(entry->prepared.plan, NULL);
	entry->prepared.newly_locked = list_difference_oid(pattern->relids, locked);
	error_context_stack = context.previous;
	MemoryContextSwitchTo(caller);
	if (!depends_on_clock(pattern, parameters) && invalidations == before)
		cache_add(&entries, &entry->cached, memory);
	return entry->prepared;
}

Prepared
prepare_pattern(const char *query, const Parameters *parameters)
{
	StringInfoData key = key_of(query, parameters);
	Entry *entry = find_entry(&key);
	List *newly_locked = NIL;
	ListCell *cell;

	if (entry != NULL)
	{
		cache_use(&entries, &entry->cached);
		foreach (cell, entry->prepared.plan->pattern->relids)
		{
			if (!is_locked(lfirst_oid(cell)))
				newly_locked = lappend_oid(newly_locked, lfirst_oid(cell));
			LockRelationOid(lfirst_oid(cell), AccessShareLock);
		}
		if (!entry->cached.is_outdated)
			return (Prepared){entry->prepared.plan, entry->prepared.inputs, newly_locked};
	}
	watch_catalogs();
	cache_trim(&entries, KEPT_PATTERNS);

	Prepared prepared = prepare_anew(query, parameters, &key);

	prepared.newly_locked = list_concat(newly_locked, prepared.newly_locked);
	return prepared;
}

const MatchPlan *
plan_of_call(const FuncExpr *call)
{
	List *arguments = call->args;
	const Const *query = linitial(arguments);
	int count = list_length(arguments) - 1;
	Parameters parameters = {count, palloc(count * sizeof(Oid)), palloc(count * sizeof(Datum)),
							 palloc(count * sizeof(bool))};

	if (!IsA(query, Const) || query->constisnull || call->funcvariadic)
		return NULL;
	for (int i = 0; i < count; i++)
	{
		const Const *argument = list_nth(arguments, i + 1);

		parameters.types[i] = exprType((Node *) argument);
		if (parameters.types[i] != UNKNOWNOID)
			continue;
		if (!IsA(argument, Const))
			return NULL;
		parameters.values[i] = argument->constvalue;
		parameters.nulls[i] = argument->constisnull;
	}
	return prepare_pattern(TextDatumGetCString(query->constvalue), &parameters).plan;
}
