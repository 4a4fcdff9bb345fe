/* Sessions decide together, by notes under the shared query's fingerprint. See whole_read.h. */
#include "postgres.h"

#include "common/hashfn.h"
#include "input/notes.h"
#include "input/whole_read.h"
#include "source/clock.h"
#include "source/hashed_lists.h"
#include "utils/timestamp.h"

/* In the planner's units, where reading 50,000 narrow rows costs about 1,000. */
#define COST_TOO_SMALL_TO_AVOID 1000
#define MUCH_CHEAPER 10

/* A join may have far more rows for all values together than for each value in turn. */
#define MOST_ROWS_PER_TABLE_ROW 100

/* In seconds. */
#define PAUSE_AFTER_CANCEL 600

#define HAS_FAILED "the rows of all values could not be read or held"

typedef enum Note
{
	NOTE_CALLS,			/* that have read alone since the last whole read */
	NOTE_FAILED_UNTIL,	/* 0, or after a failure the time before which no call tries again */
	NOTE_STARTED_UNTIL, /* a whole read is under way, or was canceled, as by statement_timeout */
} Note;

/* A copy that takes no merges serves only until the next write, so calls count for each version. */
static uint64
key_of(const Acquisition *whole, Note note)
{
	bool is_by_version = note == NOTE_CALLS && whole->freshness.merge_obstacle != NULL;

	return hash_bytes_extended(whole->label.fingerprint, sizeof whole->label.fingerprint,
							   note + (is_by_version ? whole->label.version : 0));
}

static bool
time_is_before(const Acquisition *whole, Note note)
{
	return unix_seconds(GetCurrentTimestamp()) < read_note(whole->lease, key_of(whole, note));
}

static bool
has_failed_lately(const Acquisition *whole)
{
	return !whole->input->only_if_resident && time_is_before(whole, NOTE_FAILED_UNTIL);
}

/*
 * The planner's largest estimate for a scan of one table, or of one table's partitions. The rows
 * that a set-returning function adds count with their table, since they grow only as it does.
 */
static double
largest_scan(const Plan *plan)
{
	if (plan == NULL)
		return 0;
	if (IsA(plan, SubqueryScan))
		return largest_scan(((const SubqueryScan *) plan)->subplan);
	if (IsA(plan, ProjectSet))
		return largest_scan(plan->lefttree) * plan->plan_rows / Max(plan->lefttree->plan_rows, 1);
	if (plan->lefttree == NULL)
		return plan->plan_rows;

	double left = largest_scan(plan->lefttree), right = largest_scan(plan->righttree);

	return Max(left, right);
}

/* Plans as read_source would, with today's statistics. Returns NULL if that fails. */
static const Plan *
plan_of(const Source *source, ParamListInfo values)
{
	Query *query = (Query *) hash_lists((Node *) source->query, values);
	const PlannedStmt *plan = try_plan_for_reading(query, source->sql, values);

	return plan != NULL ? plan->planTree : NULL;
}

/*
 * One copy that takes merges serves every later call, so the second call builds it. Any other copy
 * may serve few, so it is built only once reading alone has cost as much as building it will.
 */
static double
calls_before_whole_read(const Acquisition *whole, double cost_ratio)
{
	return whole->freshness.merge_obstacle == NULL && whole->source->values == NULL ? 1
																					: cost_ratio;
}

const char *
why_not_to_read_whole(const Acquisition *whole)
{
	if (whole->input->only_if_resident)
		return NULL;
	if (has_failed_lately(whole))
		return HAS_FAILED;
	if (values_follow_clock(whole->source))
		return "another use of the current time needs a copy for each transaction";

	const Plan *all = plan_of(whole->source, whole->freshness.values);

	if (all == NULL || all->total_cost < COST_TOO_SMALL_TO_AVOID)
		return NULL;

	const Plan *own = plan_of(whole->alone->source, whole->alone->freshness.values);
	double cost_ratio = own != NULL ? all->total_cost / Max(own->total_cost, 1) : 1;

	if (cost_ratio < MUCH_CHEAPER)
		return NULL;
	if (all->plan_rows > MOST_ROWS_PER_TABLE_ROW * largest_scan(all))
		return "its join would have too many rows for all values together";
	if (time_is_before(whole, NOTE_STARTED_UNTIL))
		return "another call is reading the rows of all values, or was canceled while it did";

	int64 calls = read_note(whole->lease, key_of(whole, NOTE_CALLS));

	if ((double) calls >= calls_before_whole_read(whole, cost_ratio))
		return NULL;
	write_note(whole->lease, key_of(whole, NOTE_CALLS), calls + 1);
	return "reading only these rows costs much less, until calls recur";
}

/* One failure may have a passing cause, such as another program's use of the GPU's memory. */
static int64
end_of_pause(const Acquisition *whole, TimestampTz start, TimestampTz end)
{
	bool is_first_failure = read_note(whole->lease, key_of(whole, NOTE_FAILED_UNTIL)) == 0;

	return unix_seconds(end) + (is_first_failure ? 0 : pause_after_failure(start, end));
}

uint64
try_to_read_whole(const Acquisition *whole)
{
	TimestampTz start = GetCurrentTimestamp();

	/* The call may have waited for another whose read failed. */
	if (has_failed_lately(whole))
	{
		whole->input->obstacle = HAS_FAILED;
		return 0;
	}
	write_note(whole->lease, key_of(whole, NOTE_STARTED_UNTIL),
			   unix_seconds(start) + PAUSE_AFTER_CANCEL);

	uint64 handle = try_to_read_and_build(whole);
	TimestampTz end = GetCurrentTimestamp();

	write_note(whole->lease, key_of(whole, NOTE_FAILED_UNTIL),
			   handle != 0 ? 0 : end_of_pause(whole, start, end));
	write_note(whole->lease, key_of(whole, NOTE_STARTED_UNTIL), 0);
	write_note(whole->lease, key_of(whole, NOTE_CALLS), 0);
	if (handle == 0)
		whole->input->obstacle = HAS_FAILED;
	return handle;
}

bool
whole_read_has_failed(const Input *input)
{
	return input->why_alone != NULL && strcmp(input->why_alone, HAS_FAILED) == 0;
}
