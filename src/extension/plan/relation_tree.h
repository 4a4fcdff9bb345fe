/* Locking a relation and all that a query on it would read, without ever waiting. */
#ifndef GPUGRAPH_RELATION_TREE_H
#define GPUGRAPH_RELATION_TREE_H

#include "nodes/pg_list.h"

/*
 * Opens the relation, its partitions or children, their indexes, and those that a view or policy
 * names. Returns each as a Relation; or NIL, with no lock taken, if one is gone or someone else has
 * locked it.
 */
extern List *try_open_tree(Oid relid);

/* The locks last until the end of the transaction. */
extern void close_tree(List *relations);

#endif
