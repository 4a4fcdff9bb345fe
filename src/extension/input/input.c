/*
 * Locking a call's relations, choosing one snapshot for them, and getting an object for each.
 *
 * What cannot be shared is read for this statement alone. The statement remembers it, for as long
 * as its circumstances hold.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog.h"
#include "columns/edge_features.h"
#include "compat.h"
#include "input/filtered.h"
#include "input/guarding.h"
#include "input/held.h"
#include "input/input.h"
#include "input/shared.h"
#include "input/statement.h"
#include "lib/ilist.h"
#include "miscadmin.h"
#include "source/source_cache.h"
#include "storage/lock.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#define ROWS_WORTH_TRACKING 100000
#define READS_BEFORE_NOTICE 3

/* An object that a running statement has read for itself. */
typedef struct Remembered
{
	dlist_node link;
	MemoryContextCallback callback;
	MemoryContext memory; /* a child of the statement's; deleting it ends the entry and its pin */
	Pin *pin;
	const char *obstacle;

	/* what it was read for */
	MemoryContext statement; /* NULL once it is retired */
	CommandId command;
	Oid relid;
	Oid role;
	Device device;
	InputKind kind;
	const char *sql;
	Circumstances *circumstances;
} Remembered;

struct Acquiring
{
	const FmgrInfo *caller;
	Snapshot snapshot;		 /* registered, unless there are no acquisitions */
	bool has_newer_snapshot; /* than the statement's */
	int count;
	Acquisition acquisitions[]; /* of the inputs that the statement has not read already */
};

static dlist_head remembered = DLIST_STATIC_INIT(remembered);

static Remembered *
find_remembered(const Acquisition *acquisition, const FmgrInfo *caller)
{
	const Input *input = acquisition->input;
	dlist_iter each;

	dlist_foreach (each, &remembered)
	{
		Remembered *entry = dlist_container(Remembered, link, each.cur);

		if (entry->statement != NULL && entry->relid == input->relid &&
			entry->role == GetUserId() && entry->kind == input->projection.kind &&
			entry->device == lease_device_of(acquisition->lease) &&
			entry->command == GetActiveSnapshot()->curcid &&
			strcmp(entry->sql, input->projection.sql) == 0 &&
			entry->statement == statement_memory(caller, entry->circumstances == NULL))
			return entry;
	}
	return NULL;
}

/*
 * Frees the object when the current call ends, so that a statement which goes through many tenants
 * does not keep the rows of each. An earlier input of this call may still be using the object.
 */
static void
retire(Remembered *entry)
{
	entry->statement = NULL;
	MemoryContextSetParent(entry->memory, CurrentMemoryContext);
}

/* Gives the input the object that its statement has read, if that still has the right rows. */
static bool
recall(const Acquisition *acquisition, const FmgrInfo *caller)
{
	Input *input = acquisition->input;
	Remembered *entry = input->only_if_resident ? NULL : find_remembered(acquisition, caller);

	if (entry == NULL)
		return false;
	if (!circumstances_hold(entry->circumstances))
	{
		retire(entry);
		return false;
	}
	input->handle = pinned_handle(entry->pin);
	if (input->handle == 0)
		return false;
	input->origin = FROM_STATEMENT;
	input->obstacle = entry->obstacle;
	input->circumstances = entry->circumstances;
	return true;
}

static void
forget(void *entry)
{
	dlist_delete(&((Remembered *) entry)->link);
}

static void
note_input_circumstances(const Acquisition *acquisition)
{
	acquisition->input->circumstances =
		note_circumstances(acquisition->source, acquisition->freshness.values);
}

/* Pins the input's handle until the statement ends. Outside any statement, until the call ends. */
static void
pin_and_remember(const Acquisition *acquisition, const FmgrInfo *caller)
{
	const Input *input = acquisition->input;
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "gpugraph read", ALLOCSET_SMALL_SIZES);
	Pin *pin = pin_handle(acquisition->lease, input->handle, memory);

	/* Noted after the read, since a view's own functions may have written or changed a setting. */
	note_input_circumstances(acquisition);

	MemoryContext statement = statement_memory(caller, input->circumstances == NULL);

	if (statement == NULL)
		return;

	Remembered *entry = MemoryContextAlloc(memory, sizeof(Remembered));

	*entry = (Remembered){.callback = {.func = forget, .arg = entry},
						  .memory = memory,
						  .pin = pin,
						  .obstacle = MemoryContextStrdup(memory, input->obstacle),
						  .statement = statement,
						  .command = GetActiveSnapshot()->curcid,
						  .relid = input->relid,
						  .role = GetUserId(),
						  .device = lease_device_of(acquisition->lease),
						  .kind = input->projection.kind,
						  .sql = MemoryContextStrdup(memory, input->projection.sql),
						  .circumstances = copy_circumstances(input->circumstances, memory)};
	dlist_push_head(&remembered, &entry->link);
	MemoryContextRegisterResetCallback(memory, &entry->callback);
	MemoryContextSetParent(memory, statement);
}

/* Raises the notice at most once a session for each relation. */
static void
suggest_tracking(const Input *input)
{
	static List *reads; /* a relation's OID, once for each time, up to the notice */
	int count = 1;
	ListCell *cell;

	foreach (cell, reads)
		count += lfirst_oid(cell) == input->relid;
	if (input->rows < ROWS_WORTH_TRACKING || count > READS_BEFORE_NOTICE)
		return;

	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	reads = lappend_oid(reads, input->relid);
	MemoryContextSwitchTo(caller);
	if (count == READS_BEFORE_NOTICE)
		ereport(
			NOTICE,
			errmsg("relation \"%s\" is read again by each statement", get_rel_name(input->relid)),
			errhint("Its owner can keep it resident with SELECT gpugraph.track(%s).",
					quote_literal_cstr(qualified_name(input->relid))));
}

const Projection *
input_projection(Input *input)
{
	LOCKTAG tag;

	if (input->projection.sql != NULL)
		return &input->projection;
	SET_LOCKTAG_RELATION(tag, MyDatabaseId, input->relid);
	input->was_locked = holds_lock(&tag, AccessShareLock);

	Relation relation = open_readable(input->relid);

	input->projection = project_relation(relation, input->wanted);
	relation_close(relation, NoLock);
	return &input->projection;
}

/*
 * The tables that only outer values read are not among a source's leaves, so its assessment does
 * not cover them. Adds those that were rewritten, and returns whether any is newer than the
 * snapshot.
 */
static bool
check_tables_of_values(const Source *source, List **rewritten)
{
	bool has_new_table = false;
	ListCell *cell;

	foreach (cell, source->values != NULL ? leaves_of(source->values_plan) : NIL)
	{
		Relation table = relation_open(lfirst_oid(cell), NoLock);
		HeapTuple row = class_row_in_snapshot(table);

		has_new_table |= row == NULL;
		if (was_rewritten_since(table, row))
			*rewritten = lappend_oid(*rewritten, lfirst_oid(cell));
		relation_close(table, NoLock);
	}
	return has_new_table;
}

static void
assess_again(const Acquiring *acquiring, Acquisition *acquisition)
{
	assess_acquisition(acquisition);
	if (acquiring->has_newer_snapshot && !acquisition->input->only_if_resident)
		add_obstacle(&acquisition->freshness.obstacle, PASSING,
					 "a table was rewritten while the call waited for it");
}

/*
 * Returns the snapshot to read under, registered. Plain SQL locks its tables before it takes its
 * snapshot; a call can only lock them afterwards. So if it waited behind TRUNCATE, a rewrite or a
 * replacement, its snapshot sees an empty table, and READ COMMITTED entitles it to a new one. The
 * statement's later calls must see the same rows, so it keeps what is read under that for itself.
 *
 * DECLARE and CREATE TABLE AS lock partitions, and the tables of views, after their snapshot too.
 * If the statement itself reads the rewritten table, the call must see what that scan sees.
 */
static Snapshot
assess_all(Acquiring *acquiring)
{
	Acquisition *acquisitions = acquiring->acquisitions;
	int count = acquiring->count;
	List *rewritten = NIL;
	bool is_outdated = false;

	for (Acquisition *each = acquisitions; each < acquisitions + count; each++)
	{
		const Obstacle *obstacle = &each->freshness.obstacle;
		bool has_new_table = check_tables_of_values(each->source, &rewritten);

		assess_acquisition(each);
		rewritten = list_concat(rewritten, obstacle->rewritten);
		has_new_table |= obstacle->has_new_table;
		is_outdated |= rewritten != NIL || (has_new_table && !each->input->was_locked);
	}
	if (!is_outdated || IsolationUsesXactSnapshot() || IsInParallelMode() ||
		statement_reads_any(rewritten))
		return RegisterSnapshot(GetActiveSnapshot());

	CommandId command = GetActiveSnapshot()->curcid;

	PushCopiedSnapshot(GetTransactionSnapshot());
	GetActiveSnapshot()->curcid = command;
	acquiring->has_newer_snapshot = true;
	for (Acquisition *each = acquisitions; each < acquisitions + count; each++)
		assess_again(acquiring, each);

	Snapshot snapshot = RegisterSnapshot(GetActiveSnapshot());

	PopActiveSnapshot();
	return snapshot;
}

/* Returns whether the object was read for this statement alone, and so has yet to be pinned. */
static bool
acquire(const Acquiring *acquiring, Acquisition *acquisition)
{
	Input *input = acquisition->input;

	/* No lock keeps a role from coming under row security while an earlier input is read. */
	if (acquisition->source == NULL ||
		(acquisition > acquiring->acquisitions && source_is_outdated(acquisition->source)))
	{
		find_source(acquisition);
		assess_again(acquiring, acquisition);
	}
	if (acquisition->whole != NULL && acquisition->freshness.obstacle.reason == NULL)
	{
		/* To prewarm the caller's own rows might raise an error, and so show a failure. */
		if (obtain_filtered_copy(acquisition->whole) ||
			(input->only_if_resident && input->is_withheld))
			return false;
		assess_alone(acquisition);
	}
	input->obstacle = acquisition->freshness.obstacle.reason;
	if (input->why_alone == NULL)
		input->why_alone = input->obstacle;
	if ((input->obstacle == NULL && obtain_shared_copy(acquisition)) || input->only_if_resident)
		return false;

	/* These rows may have the transaction's own, so they replace no copy. */
	acquisition->label.horizon = 0;
	input->handle = read_and_build(acquisition);
	if (input->handle == 0)
	{
		/* Without its outer values, the query runs as it was written. */
		acquisition->freshness.values = NULL;
		input->handle = read_and_build(acquisition);
	}
	return true;
}

Acquiring *
begin_acquiring(List *inputs, Lease *lease, const FmgrInfo *caller)
{
	Acquiring *acquiring = palloc(sizeof(Acquiring) + list_length(inputs) * sizeof(Acquisition));
	ListCell *cell;

	*acquiring = (Acquiring){.caller = caller};
	foreach (cell, inputs)
	{
		Acquisition *next = &acquiring->acquisitions[acquiring->count];

		if (!ActiveSnapshotSet())
			elog(ERROR, "gpugraph cannot read a relation without a snapshot");
		input_projection(lfirst(cell));
		*next = (Acquisition){.input = lfirst(cell), .lease = lease};
		if (recall(next, caller))
			continue;
		find_source_or_guard(next);
		acquiring->count++;
	}

	/* One snapshot for all, chosen once all are locked. */
	if (acquiring->count > 0)
		acquiring->snapshot = assess_all(acquiring);
	return acquiring;
}

bool
name_copies(const Acquiring *acquiring)
{
	if (acquiring->count == 0 || acquiring->count > MAX_COPY_ARGUMENTS)
		return false;
	for (int i = 0; i < acquiring->count; i++)
	{
		const Acquisition *each = &acquiring->acquisitions[i];

		/* A later input may have waited for its lock, and then the source may be out of date. */
		if (each->input->merges_at_once || each->freshness.obstacle.reason != NULL ||
			labelled(each)->freshness.own.token != 0 ||
			(acquiring->count > 1 && source_is_outdated(each->source)) ||
			(each->whole != NULL && !name_condition(each->whole)))
			return false;
		each->input->sought = &labelled(each)->label;
	}
	return true;
}

void
note_hits(const Acquiring *acquiring, const FoundCopy *found)
{
	for (int i = 0; i < acquiring->count; i++)
	{
		const Acquisition *each = &acquiring->acquisitions[i];

		each->input->origin = labelled(each)->input->origin = FROM_COPY;
		each->input->bytes = found[i].bytes;
		hold_copy(labelled(each), found[i].handle);
		note_input_circumstances(each);
	}
	UnregisterSnapshot(acquiring->snapshot);
}

void
note_miss(Acquiring *acquiring, uint64 handle)
{
	Acquisition *only = acquiring->acquisitions;

	(only->whole != NULL ? only->whole : only)->offered = take_found_copy(only->lease, handle);
}

typedef struct Acquired
{
	const Acquiring *acquiring;
	Acquisition *acquisition;
	bool is_private;
} Acquired;

static void
run_acquire(void *argument)
{
	Acquired *acquired = argument;
	const Input *input = acquired->acquisition->input;
	ErrorContextCallback context;

	PushActiveSnapshot(acquired->acquiring->snapshot);
	push_edge_features_context(&context, input->relid, input->wanted.features);
	acquired->is_private = acquire(acquired->acquiring, acquired->acquisition);
	error_context_stack = context.previous;
	PopActiveSnapshot();
}

static void
finish_acquisition(const Acquiring *acquiring, Acquisition *acquisition)
{
	Acquired acquired = {acquiring, acquisition};
	Guarding guarding;

	/* An earlier input of this call may have been the same relation. */
	if (recall(acquisition, acquiring->caller))
		return;
	if (acquisition->input->guarded.write == NULL)
		run_acquire(&acquired);
	else if (!try_without_guards(acquisition, &guarding, run_acquire, &acquired))
	{
		finish_acquisition(acquiring, acquisition);
		note_guarded_success(acquisition, &guarding);
		return;
	}
	if (acquired.is_private)
		pin_and_remember(acquisition, acquiring->caller);
	else
		note_input_circumstances(acquisition);
	if (acquired.is_private && acquisition->freshness.obstacle.duration == UNTIL_TRACKED)
		suggest_tracking(acquisition->input);
}

void
finish_acquiring(Acquiring *acquiring)
{
	for (int i = 0; i < acquiring->count; i++)
		finish_acquisition(acquiring, &acquiring->acquisitions[i]);
	UnregisterSnapshot(acquiring->snapshot);
}
