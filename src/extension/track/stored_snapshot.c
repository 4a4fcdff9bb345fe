/* Making and comparing snapshots. See stored_snapshot.h. */
#include "postgres.h"

#include "access/xact.h"
#include "track/stored_snapshot.h"

#define HORIZON_COUNT_BITS 18 /* for the transactions in progress */

static int
compare_ids(const void *a, const void *b)
{
	return (*(const uint64 *) a > *(const uint64 *) b) -
		   (*(const uint64 *) a < *(const uint64 *) b);
}

StoredSnapshot *
store_snapshot(Snapshot snapshot)
{
	/* A standby lists subtransactions too. They do no harm, as no entry has such an id. */
	const TransactionId *running = snapshot->takenDuringRecovery ? snapshot->subxip : snapshot->xip;
	uint32 count = snapshot->takenDuringRecovery ? snapshot->subxcnt : snapshot->xcnt;
	StoredSnapshot *stored =
		palloc(offsetof(StoredSnapshot, unseen) + (count + 1) * sizeof(uint64));
	uint64 next = U64FromFullTransactionId(ReadNextFullTransactionId());
	uint64 own = U64FromFullTransactionId(GetTopFullTransactionIdIfAny());

	Assert(snapshot->snapshot_type == SNAPSHOT_MVCC);
	stored->end = next - (uint32) (next - snapshot->xmax);
	for (uint32 i = 0; i < count; i++)
		stored->unseen[i] = next - (uint32) (next - running[i]);
	stored->count = count;
	if (own != 0 && own < stored->end)
		stored->unseen[stored->count++] = own;
	qsort(stored->unseen, stored->count, sizeof(uint64), compare_ids);
	return stored;
}

size_t
stored_snapshot_bytes(const StoredSnapshot *stored)
{
	return offsetof(StoredSnapshot, unseen) + stored->count * sizeof(uint64);
}

StoredSnapshot *
copy_stored_snapshot(const StoredSnapshot *stored, MemoryContext memory)
{
	return memcpy(MemoryContextAlloc(memory, stored_snapshot_bytes(stored)), stored,
				  stored_snapshot_bytes(stored));
}

bool
snapshots_equal(const StoredSnapshot *a, const StoredSnapshot *b)
{
	return a->count == b->count && memcmp(a, b, stored_snapshot_bytes(a)) == 0;
}

bool
snapshot_sees(const StoredSnapshot *stored, uint64 transaction)
{
	return transaction < stored->end && bsearch(&transaction, stored->unseen, stored->count,
												sizeof(uint64), compare_ids) == NULL;
}

bool
snapshot_includes(const StoredSnapshot *later, const StoredSnapshot *earlier)
{
	for (uint64 i = 0; i < later->count; i++)
		if (snapshot_sees(earlier, later->unseen[i]))
			return false;
	return later->end >= earlier->end;
}

/* The first transaction that is in progress for `a` but that `b` sees, or else the end of `a`. */
static uint64
first_seen_by_other(const StoredSnapshot *a, const StoredSnapshot *b)
{
	for (uint64 i = 0; i < a->count; i++)
		if (snapshot_sees(b, a->unseen[i]))
			return a->unseen[i];
	return a->end;
}

uint64
first_difference(const StoredSnapshot *a, const StoredSnapshot *b)
{
	uint64 of_a = first_seen_by_other(a, b), of_b = first_seen_by_other(b, a);

	return Min(of_a, of_b);
}

/* While the end stays the same, transactions can only leave the list. */
uint64
snapshot_horizon(const StoredSnapshot *stored)
{
	return ((stored->end + 1) << HORIZON_COUNT_BITS) - 1 - stored->count;
}
