/*
 * A shared copy holds committed rows only. A transaction's own writes are merged on top of it, into
 * a copy whose version includes their secret token, so that no other transaction can find it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog.h"
#include "input/held.h"
#include "input/merge.h"
#include "input/shared.h"
#include "input/whole_read.h"
#include "miscadmin.h"
#include "source/clock.h"
#include "storage/lock.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

/* Keeps these locks apart from the advisory locks of SQL, which use 1 and 2. */
#define BUILD_LOCK_CLASS 0x6767

static void
let_go(PinnedCopy *copy)
{
	if (copy->pin != NULL)
		pin_release(copy->pin);
	copy->pin = NULL;
}

PinnedCopy
take_found_copy(Lease *lease, uint64 handle)
{
	if (handle == 0)
		return (PinnedCopy){0};

	const Copy *found = (const Copy *) lease_buffer(lease);

	return (PinnedCopy){
		pin_handle(lease, handle, CurrentMemoryContext), found->info,
		copy_stored_snapshot((const StoredSnapshot *) found->snapshot, CurrentMemoryContext)};
}

/* The copy of that version if there is one, or else one to merge into. */
static PinnedCopy
find_copy(const Acquisition *acquisition, uint64 version)
{
	Request request = {.kind = REQUEST_FIND, .label = acquisition->label};
	Reply reply;

	request.label.version = version;
	lease_exchange(acquisition->lease, &request, &reply);

	PinnedCopy copy = take_found_copy(acquisition->lease, reply.handle);

	if (copy.info.has_pending_changes && acquisition->input->merges_at_once)
	{
		acquisition->input->why_not_merged = "the writes since the last copy could not be merged";
		let_go(&copy);
	}
	return copy;
}

static bool
has_version(const PinnedCopy *copy, uint64 version)
{
	return copy->pin != NULL && copy->info.label.version == version;
}

static PinnedCopy
find_exactly(const Acquisition *acquisition, uint64 version)
{
	PinnedCopy copy = find_copy(acquisition, version);

	if (!has_version(&copy, version))
		let_go(&copy);
	return copy;
}

/* Gives the copy that version, and returns whether it is now the resident one. */
static bool
publish(const Acquisition *acquisition, PinnedCopy *copy, uint64 version, Residency residency)
{
	Copy *published = (Copy *) lease_buffer(acquisition->lease);
	size_t bytes = stored_snapshot_bytes(copy->snapshot);
	Reply reply;

	copy->info.label.version = version;
	copy->info.label.horizon = acquisition->label.horizon;
	if (bytes > BUFFER_BYTES - sizeof(Copy))
		return false;
	*published =
		(Copy){.info = copy->info,
			   .transaction = (uint64) GetCurrentTransactionStartTimestamp() << 22 ^ MyProcPid,
			   .residency = (uint16) residency,
			   .spares_wide = acquisition->input->cannot_widen,
			   .stored_snapshot_bytes = (uint32) bytes};
	memcpy(published->snapshot, copy->snapshot, bytes);
	lease_exchange(acquisition->lease,
				   &(Request){.kind = REQUEST_PUBLISH, .handle = pinned_handle(copy->pin)}, &reply);
	return reply.rows != 0;
}

/* Those who miss together wait on a heavyweight lock, which the deadlock detector can see. */
static LOCKTAG
lock_tag(const Acquisition *acquisition, uint64 version)
{
	uint64 hash;
	LOCKTAG tag;

	memcpy(&hash, acquisition->label.fingerprint, sizeof hash);
	hash += version + lease_device_of(acquisition->lease);
	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, (uint32) (hash >> 32), (uint32) hash, BUILD_LOCK_CLASS);
	return tag;
}

/* Returns no copy if there is none, or if the commits cannot be merged into it. */
static PinnedCopy
catch_up(const Acquisition *acquisition, PinnedCopy copy, uint64 *refused)
{
	uint64 version = acquisition->label.version;

	if (copy.pin == NULL || has_version(&copy, version))
		return copy;
	if (pinned_handle(copy.pin) != *refused)
	{
		const char *refusal = merge_commits(acquisition, &copy);

		if (refusal == NULL)
		{
			publish(acquisition, &copy, version, RESIDENT_IF_NEWEST);
			return copy;
		}
		acquisition->input->why_not_merged = refusal;
		*refused = pinned_handle(copy.pin);
	}
	let_go(&copy);
	return copy;
}

/* Lets calls that need no times find a wide copy. */
static void
note_narrow_label(const Acquisition *acquisition, CopyInfo *info)
{
	const Acquisition *narrow = acquisition_of_width(acquisition, false);
	/* A view that the call has read since its assessment may have changed a setting. */
	const Acquisition *again = acquisition_of_width(acquisition, true);

	info->narrow_variant = info->label.variant;
	if (narrow == NULL || again == NULL ||
		memcmp(again->label.fingerprint, info->label.fingerprint, sizeof info->label.fingerprint) !=
			0)
		return;
	memcpy(info->narrow_fingerprint, narrow->label.fingerprint, sizeof info->narrow_fingerprint);
	info->narrow_variant = narrow->label.variant;
}

/* Returns 0, and sets the obstacle, if the call must read for itself. */
static uint64
read_committed_rows(const Acquisition *acquisition)
{
	Input *input = acquisition->input;

	if (acquisition->alone != NULL)
		return try_to_read_whole(acquisition);
	if (acquisition->freshness.own.token == 0 || input->only_if_resident)
		return read_and_build(acquisition);

	/* An error may concern a row that this transaction has deleted or corrected. */
	uint64 handle = try_to_read_and_build(acquisition);

	if (handle == 0 && input->obstacle == NULL)
		input->obstacle =
			"its rows from before this transaction's writes could not be read or held";
	return handle;
}

/* Under the snapshot as it was before this transaction's first command, which hides its writes. */
static PinnedCopy
read_copy(const Acquisition *acquisition)
{
	Input *input = acquisition->input;
	bool is_guess = acquisition->freshness.values != NULL && !input->only_if_resident;

	PushCopiedSnapshot(GetActiveSnapshot());
	if (acquisition->freshness.own.token != 0)
		GetActiveSnapshot()->curcid = FirstCommandId;

	uint64 handle = read_committed_rows(acquisition);

	PopActiveSnapshot();
	if (handle == 0)
		return (PinnedCopy){0};

	PinnedCopy copy = {.pin = pin_handle(acquisition->lease, handle, CurrentMemoryContext),
					   .snapshot = acquisition->freshness.snapshot};

	copy.info =
		(CopyInfo){.label = acquisition->label,
				   .rows = input->rows,
				   .bytes = input->bytes,
				   .unix_microseconds = GetCurrentTimestamp() - time_t_to_timestamptz(0),
				   .build_milliseconds = input->read_milliseconds + input->build_milliseconds};
	copy.info.label.definition = view_definitions_hash(input->relid);
	if (input->obstacle == NULL && acquisition->label.is_wide)
		note_narrow_label(acquisition, &copy.info);
	if (input->obstacle != NULL)
		let_go(&copy);
	else if (!publish(acquisition, &copy, acquisition->label.version,
					  is_guess ? RESIDENT_IF_SEEN_BEFORE : RESIDENT_IF_NEWEST))
		input->obstacle =
			is_guess
				? "no other transaction has used these settings yet, or a newer copy is resident"
				: "a newer copy is resident";
	return copy;
}

/*
 * Callers in one state share a merge. Those who wait for it do so together, and then look for its
 * result side by side, since under steady writes most calls wait. They merge in turn only if it
 * failed.
 */
static PinnedCopy
share_merge(const Acquisition *acquisition, PinnedCopy copy, uint64 *refused)
{
	uint64 version = acquisition->label.version;
	LOCKTAG tag = lock_tag(acquisition, ~version);

	if (LockAcquire(&tag, ExclusiveLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
	{
		let_go(&copy);
		LockAcquire(&tag, ShareLock, false, false);
		LockRelease(&tag, ShareLock, false);
		copy = find_exactly(acquisition, version);
		if (copy.pin != NULL)
			return copy;
		LockAcquire(&tag, ExclusiveLock, false, false);
		copy = find_copy(acquisition, version);
	}
	copy = catch_up(acquisition, copy, refused);
	LockRelease(&tag, ExclusiveLock, false);
	return copy;
}

/* Callers in any state share a read, if they can merge into its result afterwards. */
static PinnedCopy
committed_copy(const Acquisition *acquisition)
{
	uint64 version = acquisition->label.version;
	bool can_merge = acquisition->freshness.merge_obstacle == NULL;
	PinnedCopy copy =
		acquisition->offered.pin != NULL ? acquisition->offered : find_copy(acquisition, version);
	uint64 refused = 0;

	if (has_version(&copy, version))
		return copy;
	if (!can_merge)
		acquisition->input->why_not_merged = acquisition->freshness.merge_obstacle;
	if (copy.pin != NULL && can_merge)
	{
		copy = share_merge(acquisition, copy, &refused);
		if (copy.pin != NULL)
			return copy;
	}
	let_go(&copy);
	if (acquisition->alone != NULL &&
		(acquisition->input->obstacle = why_not_to_read_whole(acquisition)) != NULL)
		return copy;

	LOCKTAG tag = lock_tag(acquisition, can_merge ? 0 : version);

	LockAcquire(&tag, ExclusiveLock, false, false);
	copy = catch_up(acquisition, find_copy(acquisition, version), &refused);
	if (copy.pin == NULL)
		copy = read_copy(acquisition);
	LockRelease(&tag, ExclusiveLock, false);
	return copy;
}

static PinnedCopy
copy_with_own_writes(const Acquisition *acquisition)
{
	uint64 version = acquisition->label.version + acquisition->freshness.own.token;
	PinnedCopy copy = find_exactly(acquisition, version);
	const OwnWrites *last = last_own_writes(&acquisition->label);
	OwnWrites merged = {0};

	if (copy.pin != NULL)
		return copy;
	if (last != NULL)
		copy = find_exactly(acquisition, acquisition->label.version + last->token);
	if (last != NULL && copy.pin != NULL)
		merged = *last;
	else
		copy = committed_copy(acquisition);
	if (copy.pin == NULL)
		return copy;

	const char *refusal = merge_own_writes(acquisition, &copy, &merged);

	if (refusal == NULL)
		publish(acquisition, &copy, version, RESIDENT_NEVER);
	else
	{
		acquisition->input->obstacle =
			psprintf("it was changed by this transaction, and %s", refusal);
		let_go(&copy);
	}
	return copy;
}

bool
obtain_shared_copy(const Acquisition *acquisition)
{
	Input *input = acquisition->input;
	bool has_own_writes = acquisition->freshness.own.token != 0 && !input->only_if_resident;

	input->origin = FROM_COPY;
	if (input->only_if_resident && values_follow_clock(acquisition->source))
	{
		input->obstacle =
			"its rows depend on the current time, so no later transaction could use the copy";
		return false;
	}

	PinnedCopy copy =
		has_own_writes ? copy_with_own_writes(acquisition) : committed_copy(acquisition);

	if (copy.pin == NULL)
		return false;
	input->handle = pinned_handle(copy.pin);
	input->bytes = copy.info.bytes;
	input->has_own_writes = has_own_writes;
	if (!input->only_if_resident)
		hold_copy(acquisition, input->handle);
	return true;
}
