/* How large a relation is, for the planner. */
#ifndef GPUGRAPH_RELATION_SIZE_H
#define GPUGRAPH_RELATION_SIZE_H

/* Both numbers are at least 1. */
typedef struct RelationSize
{
	double rows;
	double nodes; /* or keys */
} RelationSize;

/*
 * Reads no row, starts no engine and waits for no lock, and tells the current role nothing that
 * EXPLAIN and the view `resident` would not. Any OID will do: what is unknown gets a usual size.
 */
extern RelationSize relation_size(Oid relid);

#endif
