/* See notes.h. */
#include "postgres.h"

#include "input/notes.h"
#include "utils/timestamp.h"

#define LEAST_PAUSE 60
#define PAUSE_PER_TIME_SPENT 100

static int64
exchange_note(Lease *lease, RequestKind kind, uint64 key, int64 value)
{
	Reply reply;

	lease_exchange(lease, &(Request){.kind = kind, .handle = key, .rows = value}, &reply);
	return reply.rows;
}

int64
read_note(Lease *lease, uint64 key)
{
	return exchange_note(lease, REQUEST_READ_NOTE, key, 0);
}

void
write_note(Lease *lease, uint64 key, int64 value)
{
	exchange_note(lease, REQUEST_WRITE_NOTE, key, value);
}

int64
unix_seconds(TimestampTz time)
{
	return timestamptz_to_time_t(time);
}

int64
pause_after_failure(TimestampTz start, TimestampTz end)
{
	return Max(LEAST_PAUSE, PAUSE_PER_TIME_SPENT * (end - start) / USECS_PER_SEC);
}
