/* Making a new object of a copy and the writes that it lacks. */
#ifndef GPUGRAPH_MERGE_H
#define GPUGRAPH_MERGE_H

#include "input/acquisition.h"

/*
 * Each replaces the copy by one in the caller's state, with its counts but not its label brought up
 * to date. Or it leaves the copy, and returns why the relation must be read instead.
 */

/* The commits between the copy's snapshot and the caller's, in either direction. */
extern const char *merge_commits(const Acquisition *acquisition, PinnedCopy *copy);

/* This transaction's writes, of which the copy has those in `merged`. */
extern const char *merge_own_writes(const Acquisition *acquisition, PinnedCopy *copy,
									const OwnWrites *merged);

#endif
