/* Which columns of a relation a view needs, from the view's stored query alone. */
#ifndef GPUGRAPH_VIEW_COLUMNS_H
#define GPUGRAPH_VIEW_COLUMNS_H

#include "nodes/parsenodes.h"

/*
 * The numbers of the relation's columns that decide which rows the query has, or that go into the
 * outputs of these numbers. The query is used up. No relation is opened or locked.
 */
extern Bitmapset *columns_behind_outputs(Query *query, const Bitmapset *outputs, Oid relid);

#endif
