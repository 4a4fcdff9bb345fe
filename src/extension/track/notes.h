/*
 * What this transaction has written to tracked tables. The triggers add to it, it goes into the
 * logs at commit, and until then the transaction's own calls read it from here.
 *
 * A table's rows, here and in the row log, are a count and that many PackedColumn, and then for
 * each row a byte, 1 if it was added and -1 if it was removed, and its packed values.
 */
#ifndef GPUGRAPH_NOTES_H
#define GPUGRAPH_NOTES_H

#include "columns/packing.h"
#include "nodes/pg_list.h"
#include "utils/relcache.h"

#define ROW_ADDED 1
#define ROW_REMOVED (-1)

/* Which of the notes a snapshot saw at some moment. */
typedef struct OwnWrites
{
	uint64 token;	   /* for the tables asked about, as part of a version; 0 if it saw none */
	CommandId command; /* those of earlier commands */
	uint64 runs;	   /* among the first this many */
	uint64 rollbacks;  /* it is void after another */
} OwnWrites;

/* Some rows of one table, which the later state has and the earlier one lacks, or the reverse. */
typedef struct NotedRows
{
	Oid relid;
	bool is_undone;
	Unread columns;
	Unread rows;
} NotedRows;

/* Whether the notes hold every row that this transaction has stored in the table or deleted. */
extern bool notes_are_complete(Relation table);

/* For these tables, which ascend. */
extern OwnWrites own_writes_before(CommandId command, List *tables);
extern bool own_writes_still_hold(const OwnWrites *writes);
/* A list of NotedRows, valid until the next write. `from` may be all zeros, for none. */
extern List *notes_between(const OwnWrites *from, const OwnWrites *to, List *tables);

#endif
