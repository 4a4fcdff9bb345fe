/* Telling the callers of track and prewarm why a relation will not stay resident. */
#ifndef GPUGRAPH_PROSPECTS_H
#define GPUGRAPH_PROSPECTS_H

#include "nodes/pg_list.h"

/* The tables under a relation, parents before their children. Locks them for reading. */
extern List *tables_under(Oid relid);

/* Raises an error while the database has the catalog of an earlier release. */
extern void require_updated_extension(void);

/*
 * Warns of an obstacle that outlasts this transaction: for the caller, or for the roles that a
 * policy on one of these tables applies to.
 */
extern void warn_if_never_resident(Oid relid, List *tables);

#endif
