/* Grouping rows by their first columns, for DISTINCT and for aggregates over the matches. */
#ifndef GPUGRAPH_MATCH_GROUPS_H
#define GPUGRAPH_MATCH_GROUPS_H

#include "executor/tuptable.h"
#include "match/pattern.h"

typedef struct Groups Groups;

/*
 * The last columns are the aggregates' arguments, and the rows are grouped by the others. Without
 * any others there is one group, even of no rows. More than work_mem goes to a temporary file.
 */
extern Groups *begin_groups(TupleDesc columns, List *aggregates);

/* Adds a row that stands for this many matches. It may allocate in the current memory context. */
extern void add_to_groups(Groups *groups, TupleTableSlot *row, int64 matches);

/*
 * The next group, with each aggregate in place of its argument, or NULL. No row may be added from
 * the first call on. The values last until the next call.
 */
extern TupleTableSlot *next_group(Groups *groups);
extern void rewind_groups(Groups *groups);
extern void end_groups(Groups *groups);

#endif
