/*
 * This file reads the private state of PostgreSQL's statistics system, which no function exposes
 * without the rows of rolled-back subtransactions. It relies on these things:
 *
 * - The heap counts each tuple as it stores, updates or deletes it, whatever triggers there are.
 * - Relation.pgstat_info->trans lists those counts, with one level for each open subtransaction
 *   that has written. A rollback removes its level, and a release adds its level to the one above.
 *
 * If PostgreSQL counted otherwise, the counts would differ from the write buffer's, and calls would
 * read the table instead of merging.
 */
#include "postgres.h"

#include "pgstat.h"
#include "track/write_counts.h"
#include "utils/rel.h"

bool
count_own_writes(Relation table, WriteCounts *counts)
{
	pgstat_init_relation(table);
	if (!pgstat_should_count_relation(table))
		return false;
	*counts = (WriteCounts){0};
	for (const PgStat_TableXactStatus *level = table->pgstat_info->trans; level != NULL;
		 level = level->upper)
	{
		counts->added += level->tuples_inserted + level->tuples_updated;
		counts->removed += level->tuples_deleted + level->tuples_updated;
	}
	return true;
}
