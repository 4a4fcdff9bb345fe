/* Trying a label without its guards, and telling other sessions that it needs them. */
#include "postgres.h"

#include "access/xact.h"
#include "attempt.h"
#include "common/hashfn.h"
#include "input/guarding.h"
#include "input/notes.h"
#include "input/whole_read.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

static void
take_guarded_query(Input *input)
{
	input->projection.sql = input->guarded.write(input->guarded.argument);
	input->guarded = (GuardedQuery){0};
}

static void
run_find_source(void *acquisition)
{
	find_source(acquisition);
}

void
find_source_or_guard(Acquisition *acquisition)
{
	if (acquisition->input->guarded.write != NULL)
	{
		if (attempt(run_find_source, acquisition))
			return;
		take_guarded_query(acquisition->input);
	}
	find_source(acquisition);
}

/*
 * The key of the note that the first query fails. It includes the fingerprint, so that one tenant's
 * failure does not change which copies another tenant makes. Rows that cannot stay resident have a
 * fingerprint of zeros. Tenants then share the note, but make no copies that it could affect.
 */
static uint64
note_of(const Acquisition *acquisition)
{
	const Label *label = &labelled(acquisition)->label;
	const char *sql = acquisition->input->projection.sql;

	return hash_bytes_extended(
		(const uint8 *) sql, (int) strlen(sql),
		hash_bytes_extended(label->fingerprint, sizeof label->fingerprint, MyDatabaseId));
}

bool
try_without_guards(Acquisition *acquisition, Guarding *guarding, void (*acquire)(void *),
				   void *argument)
{
	Input *input = acquisition->input, untried = *input;

	*guarding = (Guarding){note_of(acquisition)};
	guarding->failed_until = read_note(acquisition->lease, guarding->note);
	if (guarding->failed_until == 0 && !IsInParallelMode())
	{
		/* Deleting this memory frees the upload and the pins of a failed try. */
		MemoryContext memory =
			AllocSetContextCreate(CurrentMemoryContext, "gpugraph try", ALLOCSET_DEFAULT_SIZES);
		MemoryContext caller = MemoryContextSwitchTo(memory);
		TimestampTz start = GetCurrentTimestamp();
		bool has_succeeded = attempt(acquire, argument);
		TimestampTz end = GetCurrentTimestamp();

		MemoryContextSwitchTo(caller);
		guarding->failed_until = unix_seconds(end) + pause_after_failure(start, end);

		/*
		 * A view's shared query may have failed on a row outside the caller's part of the view. The
		 * caller's own rows were read instead, but later calls need the guards to share a copy.
		 */
		if (has_succeeded && whole_read_has_failed(input))
			write_note(acquisition->lease, guarding->note, guarding->failed_until);
		if (has_succeeded)
			return true;
		lease_settle(acquisition->lease);
		MemoryContextDelete(memory);
		guarding->is_news = true;
	}
	*input = untried;
	take_guarded_query(input);
	*acquisition = (Acquisition){.input = input, .lease = acquisition->lease};
	return false;
}

/*
 * The row that failed may be gone by now. But while calls find guarded copies, trying the first
 * query again could only slow one down. So the note is cleared only after its pause, and by a call
 * that had to read the guarded query.
 */
void
note_guarded_success(const Acquisition *acquisition, const Guarding *guarding)
{
	if (guarding->is_news)
		write_note(acquisition->lease, guarding->note, guarding->failed_until);
	else if (acquisition->input->origin != FROM_COPY &&
			 unix_seconds(GetCurrentTimestamp()) >= guarding->failed_until)
		write_note(acquisition->lease, guarding->note, 0);
}
