/*
 * A SELECT from one relation, rewritten and planned as the caller. Privileges, row security, views
 * and partitions are thereby PostgreSQL's own.
 */
#ifndef GPUGRAPH_SOURCE_H
#define GPUGRAPH_SOURCE_H

#include "nodes/params.h"
#include "nodes/parsenodes.h"
#include "nodes/plannodes.h"
#include "source/stability.h"

/* It does not change once it is made, but for `assessment`. */
typedef struct Source
{
	MemoryContext memory; /* holds all of it */
	char *sql;
	Query *original;
	Stability stability;

	/* Without an obstacle, `query` has its outer values as parameters, and `values` gives them. */
	Query *query;
	Query *values;
	PlannedStmt *values_plan; /* like `plan`, it is never run */
	bool has_inlined;

	/* For any values, with every table scanned whole. It says what is read, and is never run. */
	PlannedStmt *plan;
	List *scans; /* of TableScan; NIL if writes cannot be merged */
	/* The OIDs, ascending, of the relations that hold its rows. */
	List *leaves;

	struct Assessment *assessment; /* freshness.c keeps what it found here */
} Source;

/* `sql` is a query of this one relation, which must be locked. Locks the relations beneath it. */
extern Source *make_source(Oid relid, const char *sql);

/* Inlining depends on search_path, and folds constants with any function marked IMMUTABLE. */
extern bool source_inlines_as_before(const Source *source);

/* Planning checks no privileges, and neither page reads nor hits run a plan. */
extern void check_source_privileges(const Source *source);

/* With today's statistics. The query is used up. */
extern PlannedStmt *plan_for_reading(Query *query, const char *sql, ParamListInfo values,
									 bool may_be_parallel);

extern List *leaves_of(const PlannedStmt *plan);

/* The name of a foreign or custom scan in the plan, or NULL. */
extern const char *outside_scan_in(const PlannedStmt *plan);

#endif
