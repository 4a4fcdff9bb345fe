/*
 * A call names a relation, and cannot read a WITH query. So in
 *
 *     WITH roads AS (SELECT * FROM roads WHERE is_open) SELECT * FROM shortest_paths('roads', ...)
 *
 * the call would silently route over closed roads. A WITH query that nothing uses, and that has the
 * name of a call's relation, can only be this mistake, and is an error.
 */
#ifndef GPUGRAPH_WITH_QUERIES_H
#define GPUGRAPH_WITH_QUERIES_H

#include "nodes/pathnodes.h"

/* The names, as String nodes, of the unused WITH queries of a query and of those around it. */
extern List *unused_with_queries(const PlannerInfo *root);

/* Raises 42P09 if the relation has one of these names. */
extern void check_not_with_query(Oid relid, const List *names);

#endif
