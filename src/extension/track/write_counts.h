/*
 * Checking the write buffer against PostgreSQL's own counts of what this transaction has written.
 */
#ifndef GPUGRAPH_WRITE_COUNTS_H
#define GPUGRAPH_WRITE_COUNTS_H

#include "utils/relcache.h"

/* An update counts as both. */
typedef struct WriteCounts
{
	int64 added;
	int64 removed;
} WriteCounts;

/* Returns false if PostgreSQL is not counting, as with track_counts off. */
extern bool count_own_writes(Relation table, WriteCounts *counts);

#endif
