/*
 * Whether writes can be merged through a source that does more than scan its tables, and which
 * tables and columns such a source uses.
 *
 * Inner, left and right joins, subqueries and UNION ALL can be merged, in any combination. Grouping
 * cannot, not even of a table that nobody writes: a sum's last digit, and the choice between 1.0
 * and 1.00, depend on the plan, so a row could not be computed again in order to remove it.
 */
#ifndef GPUGRAPH_SHAPE_H
#define GPUGRAPH_SHAPE_H

#include "columns/packing.h"
#include "source/source.h"

/* A relation that the query names once or more. It may have partitions or children. */
typedef struct JoinedTable
{
	Oid relid;
	bool has_children;
	int column_count;
	PackedColumn *columns; /* those that the query uses, in the relation's order */
	List *scans;		   /* a TableScan for each of its leaves, whose outputs are those columns */
} JoinedTable;

typedef struct JoinShape
{
	const char *obstacle; /* why writes cannot be merged, or NULL */

	/* Without an obstacle: */
	Query *query;	  /* has the source's rows, but neither WITH nor any output that is not used */
	List *tables;	  /* of JoinedTable */
	List *kept_plans; /* kept here by compute_difference */
} JoinShape;

/* The source's stability must have no obstacle. The shape is kept with the source. */
extern const JoinShape *join_shape_of(Source *source);

/* The range table entries of tables, in a query, an expression or an entry, and at any depth. */
extern List *table_entries_in(Node *tree);

static inline bool
entry_names_table(const RangeTblEntry *entry, const JoinedTable *table)
{
	return entry->relid == table->relid && entry->inh == table->has_children;
}

#endif
