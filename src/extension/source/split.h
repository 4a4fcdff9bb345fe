/*
 * Splitting a query with outer values into a shared query and a condition, so that one copy of the
 * shared query's rows serves every value. For example
 *
 *     SELECT src, dst FROM t WHERE valid AND tenant = $3 AND amount * 2 > $4
 *
 * becomes SELECT src, dst, tenant, amount * 2 FROM t WHERE valid, and the condition that the first
 * attribute equals $3 and the second exceeds $4. The query's rows are exactly the shared query's
 * rows that pass the condition, without their attributes.
 */
#ifndef GPUGRAPH_SPLIT_H
#define GPUGRAPH_SPLIT_H

#include "nodes/parsenodes.h"
#include "nodes/plannodes.h"

/* One conjunct that uses an outer value, as EXPLAIN describes it. */
typedef struct Conjunct
{
	char *text;
	const char *obstacle; /* why the device cannot test it, or NULL */
} Conjunct;

typedef struct Split
{
	List *conjuncts;

	/* The rest is set only if the device can test some conjunct. */
	Node *condition; /* for write_condition_program */
	/* A wide attribute takes two of the shared query's outputs, of which the second is unused. */
	Query *query;
	List *attribute_types;
	/* The outer values that `query` still uses: how to compute them, and their former numbers. */
	Query *values;
	List *kept_values;
	List *tables; /* the OIDs of those that `query` names */
} Split;

/* A query that computes an expression of the caller's own says so in a comment at its start. */
#define HAS_CALLERS_EXPRESSION "/* computed */"

/* `query` and `values` come from extract_outer_values. `plan` is a plan of `query`. */
extern Split split_query(const Query *query, const Query *values, const PlannedStmt *plan,
						 const char *sql);

/* A copy in the current memory context, without `query` and `values`. */
extern Split *keep_split(const Split *split);

/* Copies a list of Conjunct. Those that had no obstacle get this one, which may be NULL. */
extern List *copy_conjuncts(const List *conjuncts, const char *obstacle);

/* Whether the role could read every row of these tables by itself. */
extern bool may_read_all_rows(const List *tables, Oid role);

#endif
