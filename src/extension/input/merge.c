/*
 * Collecting the writes that separate two states of a relation, and having the engine merge them.
 *
 * The row log is only a cache, so what it gives is checked: the copy's version, plus and minus the
 * tokens of those writes, must be the caller's. Any doubt, and any error, means a read instead.
 */
#include "postgres.h"

#include "access/table.h"
#include "attempt.h"
#include "input/merge.h"
#include "track/delta.h"
#include "track/row_log.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

/*
 * One process handles each written row, at many times the cost of a row that workers read from
 * pages. So a merge of commits takes at most ROWS_ALWAYS_MERGED rows plus a share of the copy's
 * rows, and never more than MOST_ROWS_MERGED.
 */
#define ROWS_ALWAYS_MERGED 10000
#define ROWS_READ_PER_ROW_MERGED 4
#define MOST_ROWS_MERGED 1000000
#define MOST_BYTES_MERGED ((int64) 256 << 20)

typedef struct Merge
{
	const Acquisition *acquisition;
	const PinnedCopy *base;
	const OwnWrites *merged; /* NULL when commits are merged */

	const char *refusal;
	int64 removed;
	int64 added;
	Reply reply; /* has no handle if no row changed */
} Merge;

static int64
rows_worth_merging(const Merge *merge)
{
	int64 worthwhile = ROWS_ALWAYS_MERGED + merge->base->info.rows / ROWS_READ_PER_ROW_MERGED;

	return merge->merged != NULL ? MOST_ROWS_MERGED : Min(worthwhile, MOST_ROWS_MERGED);
}

static const char *
add_commits(const Merge *merge, Delta *delta)
{
	const Acquisition *acquisition = merge->acquisition;
	Relation log = table_open(acquisition->freshness.row_log, AccessShareLock);
	List *writes;
	bool fits = row_log_between(log, acquisition->source->leaves, merge->base->snapshot,
								acquisition->freshness.snapshot,
								(LogBudget){rows_worth_merging(merge), MOST_BYTES_MERGED}, &writes);
	uint64 version = merge->base->info.label.version;
	const char *refusal = NULL;
	ListCell *cell;

	table_close(log, AccessShareLock);
	if (!fits)
		return "reading costs less than merging so many writes";
	foreach (cell, writes)
	{
		const LoggedWrite *write = lfirst(cell);

		version += write->is_undone ? -write->token : write->token;
		if (logged_row_loss(write) != NULL)
			return psprintf("a transaction changed \"%s\", and %s", get_rel_name(write->relid),
							logged_row_loss(write));
	}
	if (version != acquisition->label.version)
		return "the log does not have all the writes since the last copy";
	for (int i = 0; refusal == NULL && i < list_length(writes); i++)
	{
		const LoggedWrite *write = list_nth(writes, i);
		Unread rows = {write->rows.data, write->rows.data + write->rows.len};

		refusal = delta_add(delta, write->relid, write->is_undone, &rows, &rows);
	}
	return refusal;
}

static const char *
add_own_writes(const Merge *merge, Delta *delta)
{
	List *own = own_rows_between(merge->merged, &merge->acquisition->freshness.own,
								 merge->acquisition->source->leaves);
	const char *refusal = NULL;

	for (int i = 0; refusal == NULL && i < list_length(own); i++)
	{
		OwnRows *rows = list_nth(own, i);

		refusal = delta_add(delta, rows->relid, rows->is_undone, &rows->columns, &rows->rows);
	}
	return refusal;
}

/* Whether the rows are few enough to come with the call, and to stay pending in the engine. */
static bool
may_stay_pending(const Input *input, const Bag *rows)
{
	int64 count = 0, bytes = 0;

	StaticAssertStmt(MAX_CHANGED_ROWS <= ROWS_WITHIN_A_CHUNK, "pending rows must fit one chunk");
	for (int i = 0; i < rows->count; i++)
	{
		Unread row = bag_row(rows, i);

		count += abs(rows->rows[i].count);
		bytes += abs(rows->rows[i].count) * (row.end - row.next);
	}
	return count <= MAX_CHANGED_ROWS && bytes <= BYTES_WITHIN_A_CHUNK && !input->merges_at_once &&
		   (input->projection.kind == INPUT_GRAPH || input->projection.kind == INPUT_MAP);
}

static void
send_rows(Merge *merge, const Bag *rows)
{
	Lease *lease = merge->acquisition->lease;
	const Input *input = merge->acquisition->input;
	RowFormat format = input->projection.format;
	bool is_in_call = may_stay_pending(input, rows);
	RowWriter writer;

	if (!is_in_call)
		upload_open(&format.upload, lease, NULL, rows->count, rows->count);
	rows_begin(&writer, lease, &format);
	merge->removed = write_bag(rows, ROW_REMOVED, &writer);
	merge->added = write_bag(rows, ROW_ADDED, &writer);

	Argument arguments[2 + MAX_COLUMNS] = {
		{.name = "base",
		 .kind = ARGUMENT_OBJECT,
		 .value.integer = (int64) pinned_handle(merge->base->pin)},
		{.name = "removed", .kind = ARGUMENT_INTEGER, .value.integer = merge->removed},
		{.name = "rows", .kind = ARGUMENT_OBJECT, .value.integer = (int64) format.upload.handle}};

	if (is_in_call)
		writer_as_arguments(&writer.writer, "changed", &arguments[2]);
	else
		rows_finish(&writer);
	if (merge->removed + merge->added > 0)
		call_input_operator(merge->acquisition, "merge", arguments,
							2 + (is_in_call ? format.upload.column_count : 1), &merge->reply);
}

/* A call that needs no times merges into a wide copy as a call that needs them would. */
static bool
widen(Merge *merge)
{
	Input *input = merge->acquisition->input;
	const Label *label = &merge->base->info.label;

	input->cannot_widen = true;

	const Acquisition *wide = acquisition_of_width(merge->acquisition, true);

	if (wide == NULL || wide->freshness.merge_obstacle != NULL ||
		memcmp(wide->label.fingerprint, label->fingerprint, sizeof label->fingerprint) != 0)
		return false;
	input->cannot_widen = false;
	merge->acquisition = wide;
	return true;
}

static void
run_merge(void *argument)
{
	Merge *merge = argument;

	if (merge->base->info.label.is_wide && !merge->acquisition->label.is_wide && !widen(merge))
	{
		merge->refusal = "the writes since the last copy could not be merged";
		return;
	}

	const Acquisition *acquisition = merge->acquisition;
	Delta *delta = delta_begin(acquisition->source, rows_worth_merging(merge));

	merge->refusal =
		merge->merged != NULL ? add_own_writes(merge, delta) : add_commits(merge, delta);
	if (merge->refusal != NULL)
		return;

	Bag *rows = bag_create();

	/* A join reads the tables, which must not show this transaction's writes to a shared copy. */
	PushCopiedSnapshot(GetActiveSnapshot());
	if (merge->merged == NULL && acquisition->freshness.own.token != 0)
		GetActiveSnapshot()->curcid = FirstCommandId;
	merge->refusal = delta_finish(delta, acquisition->freshness.values,
								  &acquisition->input->projection.format, rows);
	PopActiveSnapshot();
	if (merge->refusal == NULL && !bag_is_empty(rows))
		send_rows(merge, rows);
}

static void
take_result(const Merge *merge, PinnedCopy *copy, double milliseconds)
{
	Input *input = merge->acquisition->input;

	if (merge->reply.handle != 0)
	{
		pin_release(copy->pin);
		copy->pin =
			pin_handle(merge->acquisition->lease, merge->reply.handle, CurrentMemoryContext);
		copy->info.bytes = merge->reply.bytes;
	}
	copy->snapshot = merge->acquisition->freshness.snapshot;
	copy->info.rows += merge->added - merge->removed;
	copy->info.merges++;
	copy->info.merged_rows += merge->added + merge->removed;
	copy->info.merge_milliseconds += milliseconds;
	input->was_merged = true;
	input->merged_rows += merge->added + merge->removed;
	input->merge_milliseconds += milliseconds;
}

static const char *
try_merge(const Acquisition *acquisition, PinnedCopy *copy, const OwnWrites *merged)
{
	if (acquisition->freshness.merge_obstacle != NULL)
		return acquisition->freshness.merge_obstacle;

	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "gpugraph merge", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Merge merge = {.acquisition = acquisition, .base = copy, .merged = merged};
	TimestampTz start = GetCurrentTimestamp();

	/*
	 * An error may concern a row that the caller must not see, so it is dropped. If it does not,
	 * the read that follows raises it again.
	 */
	if (!attempt(run_merge, &merge))
	{
		lease_settle(acquisition->lease);
		merge.refusal = "the writes since the last copy could not be merged";
	}
	MemoryContextSwitchTo(caller);
	merge.acquisition = acquisition;

	const char *refusal = merge.refusal != NULL ? pstrdup(merge.refusal) : NULL;

	if (refusal == NULL)
		take_result(&merge, copy, (double) (GetCurrentTimestamp() - start) / 1000);
	MemoryContextDelete(memory);
	return refusal;
}

const char *
merge_commits(const Acquisition *acquisition, PinnedCopy *copy)
{
	return try_merge(acquisition, copy, NULL);
}

const char *
merge_own_writes(const Acquisition *acquisition, PinnedCopy *copy, const OwnWrites *merged)
{
	return try_merge(acquisition, copy, merged);
}
