/* A snapshot, reduced to which transactions' writes it shows, in a form that can be stored. */
#ifndef GPUGRAPH_STORED_SNAPSHOT_H
#define GPUGRAPH_STORED_SNAPSHOT_H

#include "utils/snapshot.h"

/* All ids are of top-level transactions, with their epoch. */
typedef struct StoredSnapshot
{
	uint64 end;	  /* it sees none from here on */
	uint64 count; /* nor these, which ascend */
	uint64 unseen[FLEXIBLE_ARRAY_MEMBER];
} StoredSnapshot;

/* The current transaction counts as unseen, so the snapshot means the same to everyone. */
extern StoredSnapshot *store_snapshot(Snapshot snapshot);

extern size_t stored_snapshot_bytes(const StoredSnapshot *stored);
extern StoredSnapshot *copy_stored_snapshot(const StoredSnapshot *stored, MemoryContext memory);
extern bool snapshots_equal(const StoredSnapshot *a, const StoredSnapshot *b);

/* Whether the transaction had ended. If it was rolled back, it left nothing to see. */
extern bool snapshot_sees(const StoredSnapshot *stored, uint64 transaction);

/* Whether `later` sees every transaction that `earlier` does. */
extern bool snapshot_includes(const StoredSnapshot *later, const StoredSnapshot *earlier);

/* Returns a transaction id, below which the two snapshots agree on every transaction. */
extern uint64 first_difference(const StoredSnapshot *a, const StoredSnapshot *b);

/* A number that orders snapshots: a later snapshot has a higher horizon. */
extern uint64 snapshot_horizon(const StoredSnapshot *stored);

#endif
