/*
 * The rows that a source with joins or subqueries loses and gains when its tables change.
 *
 * The places where the query names a changed table go from old to new one at a time, and the terms
 * of each step (terms.h) add up to the whole change. So there are a few queries for each such
 * place, however many tables changed together. PostgreSQL plans and runs those queries.
 */
#ifndef GPUGRAPH_DIFFERENCE_H
#define GPUGRAPH_DIFFERENCE_H

#include "columns/bag.h"
#include "joins/shape.h"

typedef struct Difference
{
	const Source *source; /* has a JoinShape without an obstacle */
	ParamListInfo values;
	List *changes;				 /* as for versions_begin */
	const PackedColumn *outputs; /* how to pack the source's rows */
	int64 rows_allowed;			 /* how many more the queries may return */
	Bag *rows;					 /* receives them */
} Difference;

/*
 * The active snapshot must see the tables just as the changes leave them. Returns why the source
 * should be read instead, or NULL.
 */
extern const char *compute_difference(Difference *difference);

#endif
