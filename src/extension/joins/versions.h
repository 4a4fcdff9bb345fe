/*
 * Giving a query the versions of a table that no snapshot shows.
 *
 * The added and the removed rows are tuplestores. The old table is the new one without the added
 * rows, followed by the removed rows, so that it can use the table's indexes. The entry's policies
 * apply to every version.
 */
#ifndef GPUGRAPH_VERSIONS_H
#define GPUGRAPH_VERSIONS_H

#include "columns/bag.h"
#include "joins/shape.h"
#include "tcop/dest.h"

typedef struct Versions Versions;

/*
 * `changes` has a Bag for each of the shape's tables, in which equal rows have cancelled. They lead
 * to the state that the active snapshot sees. `values` are the outer values, or NULL.
 */
extern Versions *versions_begin(const JoinShape *shape, List *changes, ParamListInfo values);

/*
 * Integers that say which tables changed, and about how many rows each gained and lost. A plan that
 * was made without outer values serves any changes with an equal summary.
 */
extern List *summary_of_changes(const Versions *versions);

extern bool table_has_changed(const Versions *versions, const RangeTblEntry *entry);

/*
 * Replaces each entry that stands for another version than NEW_TABLE. Returns false if a version of
 * added rows alone, or of removed rows alone, is empty: a term that has such a version has no rows.
 */
extern bool substitute_versions(Versions *versions, Query *query);

/* Plans such a query, and modifies it. */
extern PlannedStmt *plan_over_versions(Query *query, const char *sql, ParamListInfo values);
extern void run_over_versions(const Versions *versions, PlannedStmt *plan, const char *sql,
							  DestReceiver *receiver);

extern void versions_end(Versions *versions);

#endif
