/* Listing and freeing the copies that engines hold. */
#ifndef GPUGRAPH_COPIES_H
#define GPUGRAPH_COPIES_H

#include "client/channel.h"
#include "nodes/pg_list.h"

/*
 * The CopyInfo of this database's copies. Frees the copies of dropped relations and databases
 * instead of listing them.
 */
extern List *list_all_copies(Lease *lease);

/* The CopyInfo of a relation's resident copies that are the same for every caller. */
extern List *list_plain_copies(Lease *lease, Oid relid);

/*
 * Checks a few copies, and frees those whose relation or database was dropped. The next call of
 * this, in any session, checks other copies.
 */
extern void sweep_some_copies(Lease *lease);

/* Whether this role may learn that there is such a copy or read, and how many rows it has. */
extern bool may_see_copy(const CopyInfo *copy);

/* NULL if that engine is not running. */
extern Lease *lease_if_running(Device device);

/* In both engines. Returns how many. */
extern int64 evict_everywhere(Oid relid);

#endif
