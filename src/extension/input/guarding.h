/*
 * Choosing between the two queries of an input that has a GuardedQuery. The first serves more
 * calls from one copy, so it is tried first, and its errors are dropped.
 */
#ifndef GPUGRAPH_GUARDING_H
#define GPUGRAPH_GUARDING_H

#include "datatype/timestamp.h"
#include "input/acquisition.h"

/* What became of the first query. */
typedef struct Guarding
{
	uint64 note;		/* the key of a note that it has failed */
	int64 failed_until; /* the time before which it is not tried again; 0 if it has not failed */
	bool is_news;		/* this call has met the failure */
} Guarding;

/* As find_source, but it takes the guarded query if the first one cannot even be planned. */
extern void find_source_or_guard(Acquisition *acquisition);

/*
 * Runs `acquire` on the first query, unless that is known to fail. Returns whether it succeeded.
 * If not, the input has the guarded query, and the acquisition needs a source and an assessment.
 */
extern bool try_without_guards(Acquisition *acquisition, Guarding *guarding,
							   void (*acquire)(void *), void *argument);

/*
 * Writes or clears the note that the first query fails. Call it once the guarded query has
 * succeeded, since only that shows that the first query failed for lack of guards.
 */
extern void note_guarded_success(const Acquisition *acquisition, const Guarding *guarding);

#endif
