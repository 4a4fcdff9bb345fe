/*
 * Sessions decide together which reads are worth trying, by numbers that they keep in the engine.
 * A note that is lost, or that two sessions write at once, costs only time.
 */
#ifndef GPUGRAPH_INPUT_NOTES_H
#define GPUGRAPH_INPUT_NOTES_H

#include "client/channel.h"
#include "datatype/timestamp.h"

/* 0 if there is none. */
extern int64 read_note(Lease *lease, uint64 key);
extern void write_note(Lease *lease, uint64 key, int64 value);

/* A note travels as a count of rows, and the engine refuses one as large as a TimestampTz. */
extern int64 unix_seconds(TimestampTz time);

/* In seconds. With such pauses, at most a hundredth of the time goes into failing again. */
extern int64 pause_after_failure(TimestampTz start, TimestampTz end);

#endif
