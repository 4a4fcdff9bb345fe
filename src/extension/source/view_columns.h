/* Which columns of a relation a view needs, from the view's stored query alone. */
#ifndef GPUGRAPH_VIEW_COLUMNS_H
#define GPUGRAPH_VIEW_COLUMNS_H

#include "nodes/parsenodes.h"

/*
 * The numbers of the relation's columns that decide which rows the query has, or that go into the
 * outputs of these numbers. No relation is opened or locked. The query is taken not to group its
 * rows or to remove equal ones, since writes are not merged through a query that does.
 */
extern Bitmapset *columns_behind_outputs(Query *query, const Bitmapset *outputs, Oid relid);

/* Puts NULL in the place of each output of a subquery that nothing uses. */
extern void erase_unused_outputs(Query *query);

#endif
