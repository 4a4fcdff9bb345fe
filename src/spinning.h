/*
 * Waiting for the other side of a connection, or for the GPU, without going to sleep.
 *
 * Most answers come sooner than a sleeping process could be woken, so a waiter first looks again
 * and again, and yields its core in between. But on a busy machine a yield may cost a whole time
 * slice, while a sleeper that is woken runs at once. So a waiter that has lost its core in that way
 * goes straight to sleep for a while.
 */
#ifndef GPUGRAPH_SPINNING_H
#define GPUGRAPH_SPINNING_H

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* At most a hundredth of the time goes into slow yields. */
#define PAUSE_PER_SLOW_YIELD 100
#define LONGEST_PAUSE_MICROSECONDS 1000000

typedef struct Spinner
{
	int64_t until;
	int64_t paused_until;
} Spinner;

static inline int64_t
now_microseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t) now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Starts a wait, which may spin for this long. Returns whether it is to spin at all. */
static inline bool
spin_begin(Spinner *spinner, int64_t microseconds)
{
	int64_t now = now_microseconds();

	spinner->until = now < spinner->paused_until ? now : now + microseconds;
	return spinner->until > now;
}

/* A yield that takes longer has waited for others, and sleeping on a socket would have been better.
 */
#define SLOW_YIELD_MICROSECONDS 150

/* Yields the core, and returns true. Or returns false, if it is time to wait in another way. */
static inline bool
spin_once(Spinner *spinner, int64_t slow_microseconds)
{
	int64_t before = now_microseconds();

	if (before >= spinner->until)
		return false;
	sched_yield();

	int64_t took = now_microseconds() - before;
	int64_t pause = took * PAUSE_PER_SLOW_YIELD;

	if (took > slow_microseconds)
		spinner->paused_until =
			before + (pause < LONGEST_PAUSE_MICROSECONDS ? pause : LONGEST_PAUSE_MICROSECONDS);
	return true;
}

#endif
