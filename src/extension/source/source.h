/*
 * A SELECT from one relation, rewritten and planned as the caller. Privileges, row security, views
 * and partitions are thereby PostgreSQL's own.
 */
#ifndef GPUGRAPH_SOURCE_H
#define GPUGRAPH_SOURCE_H

#include "nodes/params.h"
#include "nodes/parsenodes.h"
#include "nodes/plannodes.h"
#include "source/split.h"
#include "source/stability.h"

/* A source never changes once it is made, except for its last two fields. */
typedef struct Source
{
	MemoryContext memory; /* holds the source and all that it points to */
	char *sql;
	Query *original; /* rewritten, so views and policies are expanded */
	Stability stability;

	/*
	 * `query` is `original` with its outer values as parameters, and `values` computes them. If the
	 * stability has an obstacle, `query` is `original` itself and `values` is NULL.
	 */
	Query *query;
	Query *values;
	PlannedStmt *values_plan; /* like `plan`, it is never run */
	bool has_inlined;		  /* SQL functions were inlined into `query` */

	/*
	 * A plan of `query` that holds for any outer values, and scans every table whole. The plan only
	 * shows what is read, and is never run.
	 */
	PlannedStmt *plan;
	List *scans; /* of TableScan; NIL unless the plan only scans, filters and appends */
	/* The OIDs, ascending, of the relations that hold the source's rows. */
	List *leaves;

	/*
	 * A source with outer values has a split. If the device can test any of its conditions, it also
	 * has a source for the shared query. That one has attributes, and lives in the same memory.
	 */
	Split *split;
	struct Source *shared;
	bool has_attributes;

	struct Assessment *assessment; /* kept here by assess_source */
	struct JoinShape *join_shape;  /* kept here by join_shape_of */
} Source;

/*
 * SQL has no cast that only relabels. So an output of one of the first two names, an enum or a
 * string, is given the type oid or bytea. An output of the third name is replaced by its image.
 */
#define OUTPUT_AS_OID "gpugraph as oid"
#define OUTPUT_AS_BYTEA "gpugraph as bytea"
#define OUTPUT_AS_IMAGE "gpugraph as image"

/* `sql` is a query of this relation, which must be locked. Locks the relations beneath it. */
extern Source *make_source(Oid relid, const char *sql);

/*
 * Whether inlining the source's functions now gives the same query. It may not: inlining depends on
 * search_path, and folds constants with any function that is marked IMMUTABLE.
 */
extern bool source_inlines_as_before(const Source *source);

/* Planning checks no privileges, and neither page reads nor hits run a plan. */
extern void check_source_privileges(const Source *source);

/* Plans with the current statistics, and with indexes allowed. The planner modifies `query`. */
extern PlannedStmt *plan_for_reading(Query *query, const char *sql, ParamListInfo values,
									 bool may_be_parallel);

/*
 * The same without workers, but returns NULL on an error. The planner takes outer values for
 * constants, so it may compute an expression of them that plain SQL would not reach for any row.
 */
extern PlannedStmt *try_plan_for_reading(Query *query, const char *sql, ParamListInfo values);

/* The OIDs, ascending, of the relations in the plan that hold rows. */
extern List *leaves_of(const PlannedStmt *plan);

/* The name of a foreign or custom scan in the plan, or NULL. */
extern const char *outside_scan_in(const PlannedStmt *plan);

#endif
