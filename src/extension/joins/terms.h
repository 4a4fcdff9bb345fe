/*
 * How a query's rows change when the table at one place in the query changes, as a sum of queries.
 *
 * Inner joins, filters and UNION ALL treat each of that table's rows by itself. So if only those
 * lie above the table, there are two terms: the query over the added rows counts as gained, and the
 * query over the removed rows as lost.
 *
 * The optional side of an outer join and a subquery in an expression do not: one row there may
 * change nothing, or take away another table's row. Call either the inner query. Its own terms hold
 * every row that it gains or loses, so an outer row can be affected only if it matches a row of one
 * of them. The terms are then the query for just such outer rows with the new table, less the same
 * with the old table. An outer row that was not affected after all appears in both, and cancels.
 */
#ifndef GPUGRAPH_TERMS_H
#define GPUGRAPH_TERMS_H

#include "nodes/parsenodes.h"

/* Which of a table's rows a range table entry stands for. */
typedef enum TableVersion
{
	NEW_TABLE, /* as the snapshot sees it */
	OLD_TABLE,
	ADDED_ROWS,
	REMOVED_ROWS,
	ADDED_AND_REMOVED_ROWS,
	CHANGING_TABLE /* the place that terms_of is asked about; no term has it */
} TableVersion;

/* The version is kept in a field that a table's entry does not use, so that copies have it too. */
static inline TableVersion
version_of(const RangeTblEntry *entry)
{
	return (TableVersion) entry->ctelevelsup;
}

static inline void
set_version(RangeTblEntry *entry, TableVersion version)
{
	entry->ctelevelsup = version;
}

typedef struct Term
{
	Query *query;
	int sign; /* 1 if its rows are gained, and -1 if they are lost */
} Term;

/*
 * The query is a JoinShape's, in which exactly one entry is CHANGING_TABLE. Each level of inner
 * queries around that entry doubles the terms, so this returns NIL if there are too many levels.
 */
extern List *terms_of(const Query *query);

#endif
