/* A relation on its way into the engine, and the step that every way may end in: reading it. */
#ifndef GPUGRAPH_ACQUISITION_H
#define GPUGRAPH_ACQUISITION_H

#include "columns/columns.h"
#include "input/circumstances.h"
#include "track/freshness.h"

typedef enum InputOrigin
{
	FROM_STATEMENT,
	FROM_COPY,
	FROM_PAGES,
	FROM_PLAN
} InputOrigin;

/*
 * A second query with the projection's columns, for when the projection's own raises an error. It
 * computes its expressions for fewer rows. Few calls need it, so it is written on demand.
 */
typedef struct GuardedQuery
{
	char *(*write)(const void *argument); /* NULL if there is no such query */
	const void *argument;
} GuardedQuery;

typedef struct Input
{
	Wanted wanted;
	Oid relid;
	bool only_if_resident; /* do not read what could not stay */
	bool merges_at_once;   /* leave no changes pending, and take no copy that has any */

	bool was_locked;	   /* before this call */
	bool cannot_widen;	   /* see acquisition_of_width */
	Projection projection; /* see input_projection */
	GuardedQuery guarded;

	/* See name_copies. The condition is empty unless the label is a shared query's. */
	const Label *sought;
	StringInfoData condition;

	uint64 handle; /* pinned for as long as the current memory context, at least */
	int64 bytes;
	Circumstances *circumstances; /* in which the handle has the right rows */

	/* for EXPLAIN */
	InputOrigin origin;
	int workers;
	const char *obstacle;		/* why it cannot stay resident, or NULL */
	const char *why_not_merged; /* why it was read although there may have been a copy, or NULL */
	List *conjuncts;			/* of Conjunct: its conditions on outer values */
	const char *why_alone;		/* why the device tested none of them after all, or NULL */
	bool is_withheld;			/* all but the conjuncts may tell of rows that are hidden */
	bool has_own_writes;
	bool was_merged;
	int64 rows;
	int64 merged_rows;
	double read_milliseconds;
	double build_milliseconds;
	double merge_milliseconds;
} Input;

/* A copy that this call has pinned. */
typedef struct PinnedCopy
{
	Pin *pin; /* NULL if there is none */
	CopyInfo info;
	StoredSnapshot *snapshot;
} PinnedCopy;

typedef struct Acquisition
{
	Input *input;
	Lease *lease;
	Source *source;
	Label label;
	Freshness freshness;
	PinnedCopy offered; /* what the engine had instead, when a call by this label missed */

	/* A source with a shared query has a second acquisition for it. Each points to the other. */
	struct Acquisition *whole;
	struct Acquisition *alone;
} Acquisition;

/* The acquisition whose label the input's copy has. */
static inline const Acquisition *
labelled(const Acquisition *acquisition)
{
	return acquisition->whole != NULL ? acquisition->whole : acquisition;
}

/* Sets the source, as the caller would read the input's projection. */
extern void find_source(Acquisition *acquisition);

/*
 * Sets the label and the freshness, under the active snapshot. If the source has a shared query
 * without an obstacle, this sets `whole` instead: that query reads all the source's tables, so the
 * source itself need be assessed, by assess_alone, only if the shared copy fails to serve.
 */
extern void assess_acquisition(Acquisition *acquisition);
extern void assess_alone(Acquisition *acquisition);

/*
 * The same graph in the same state, with or without its times, for a copy that serves both kinds of
 * call. Returns NULL unless the same writes apply to both. Asking for the times raises any error
 * that a call which needs them would get.
 */
extern Acquisition *acquisition_of_width(const Acquisition *acquisition, bool is_wide);

/* Calls the engine's build or merge for this kind of input. `verb` is one of those two words. */
extern void call_input_operator(const Acquisition *acquisition, const char *verb,
								const Argument *arguments, int count, Reply *reply);

/*
 * Reads under the active snapshot, and builds. Returns the new object's handle, for the caller to
 * pin at once. Sets the input's obstacle if the rows may not be what the label says. Sets it too,
 * and returns 0, if the query cannot be planned with its outer values.
 */
extern uint64 read_and_build(const Acquisition *acquisition);

/* The same for rows that the caller does not see. It drops any error, and then returns 0. */
extern uint64 try_to_read_and_build(const Acquisition *acquisition);

#endif
