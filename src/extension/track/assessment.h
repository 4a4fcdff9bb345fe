/*
 * All that a source's rows depend on in the catalogs, as the active snapshot sees them: its query,
 * and each table's storage, columns and tracking triggers.
 */
#ifndef GPUGRAPH_ASSESSMENT_H
#define GPUGRAPH_ASSESSMENT_H

#include "common/sha2.h"
#include "lib/stringinfo.h"
#include "source/source.h"
#include "track/stored_snapshot.h"

typedef enum Duration
{
	PASSING, /* it lies in this transaction or snapshot */
	UNTIL_TRACKED,
	UNTIL_UPDATED,
	LASTING
} Duration;

/* Why rows cannot be shared. */
typedef struct Obstacle
{
	const char *reason; /* NULL if they can */
	Duration duration;
	List *rewritten;	/* OIDs of tables, since the snapshot, which may therefore see no rows */
	bool has_new_table; /* one that was created since the snapshot */
} Obstacle;

typedef struct Assessment
{
	MemoryContext memory;
	Obstacle obstacle;

	/* Without an obstacle: */
	uint8 hash[PG_SHA256_DIGEST_LENGTH];
	uint64 query_hash;
	Oid row_log;	 /* InvalidOid if no table has triggers */
	List *witnesses; /* the catalog rows that it rests on */

	/* freshness.c: the version under the last snapshot that it was asked for */
	StoredSnapshot *snapshot;
	uint64 version;
	bool can_advance; /* a later version may be computed from this one */
	int64 entries;	  /* that a session without this version would have to pass */
} Assessment;

/* Keeps the obstacle that is hardest to remove. */
extern void add_obstacle(Obstacle *obstacle, Duration duration, const char *reason);

/*
 * An assessment without an obstacle is kept with the source, for the snapshots that agree with it.
 */
extern Assessment *assess_source(Source *source, const StoredSnapshot *stored);

extern void compute_fingerprint(const StringInfoData *facts, uint8 *hash);

#endif
