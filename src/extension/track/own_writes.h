/* This transaction's writes to tracked tables, as its own calls see them before the commit. */
#ifndef GPUGRAPH_OWN_WRITES_H
#define GPUGRAPH_OWN_WRITES_H

#include "columns/packing.h"
#include "nodes/pg_list.h"
#include "utils/relcache.h"

/* Which of the write buffer's runs a snapshot saw at some moment. */
typedef struct OwnWrites
{
	uint64 token;	   /* for the tables asked about, as part of a version; 0 if it saw none */
	CommandId command; /* it saw the runs of earlier commands */
	uint64 runs;	   /* among the first this many */
	uint64 rollbacks;  /* one more rollback may remove runs that it saw */
} OwnWrites;

/* Some rows of one table, which the later state has and the earlier one lacks, or the reverse. */
typedef struct OwnRows
{
	Oid relid;
	bool is_undone;
	Unread columns;
	Unread rows;
} OwnRows;

/* Why the buffer lacks some row that this transaction has written to the table, or NULL. */
extern const char *why_own_rows_are_lacking(Relation table);

extern OwnWrites own_writes_before(CommandId command, List *tables);
extern bool own_writes_still_hold(const OwnWrites *writes);

/* A list of OwnRows, valid until the next write. `from` may be all zeros, for no writes. */
extern List *own_rows_between(const OwnWrites *from, const OwnWrites *to, List *tables);

#endif
