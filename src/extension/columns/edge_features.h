/* The columns that a mini-batch names as its edges' features, read as one array. */
#ifndef GPUGRAPH_EDGE_FEATURES_H
#define GPUGRAPH_EDGE_FEATURES_H

#include "nodes/pg_list.h"
#include "utils/relcache.h"

typedef struct EdgeFeature
{
	const char *column;
	int length; /* of an array, so that a NULL can stand for that many elements; 0 for a number */
} EdgeFeature;

/* real[], or float8[] if a column is an array that any other input would read as that. */
extern Oid edge_features_type(Relation relation, List *features);

/* An item of a select list that gives that type. It is never NULL, although its elements may be. */
extern char *edge_features_item(Relation relation, List *features);

extern int64 edge_features_width(List *features);

/*
 * PostgreSQL's error for a cast that overflows names no column. Until the caller pops this context,
 * such an error names the features that may be too large. The relation must be locked.
 */
extern void push_edge_features_context(ErrorContextCallback *context, Oid relid, List *features);

#endif
