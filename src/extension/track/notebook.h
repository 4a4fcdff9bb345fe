/* The notes as they lie in memory. Only notes.c, noting.c and commit.c look inside. */
#ifndef GPUGRAPH_NOTEBOOK_H
#define GPUGRAPH_NOTEBOOK_H

#include "columns/packing.h"
#include "nodes/pg_list.h"
#include "storage/itemptr.h"
#include "utils/hsearch.h"
#include "utils/relcache.h"

typedef struct TableNotes
{
	Oid relid;
	Oid schema;
	/* For each log, the subtransaction that first made it owe a token, or 0. */
	SubTransactionId owes_row_log;
	SubTransactionId owes_token_log;

	bool has_rows; /* false past the limit, or if they cannot be noted */
	int column_count;
	PackedColumn *columns;
	StringInfoData rows;
	int header_bytes;
	int64 added; /* cancelled ones included */
	int64 removed;
	struct Run *last_run;
} TableNotes;

/* Rows that follow each other in one table's notes, from one command and one subtransaction. */
typedef struct Run
{
	TableNotes *table;
	CommandId command;
	SubTransactionId subtransaction;
	uint64 number;
	uint64 token;
	int start;
	int end;
	int last_row; /* where that starts; -1 if it was cancelled */
	ItemPointerData last_address;
	int last_sign; /* 0 before the first row */
	int64 added;
	int64 removed;
} Run;

/* All of it is in TopTransactionContext. */
typedef struct Notebook
{
	HTAB *tables;
	TableNotes *last_table;
	List *runs;
	uint64 runs_begun;
	uint64 runs_closed; /* a call has seen these, so they must not change */
	uint64 rollbacks;
	int64 bytes;
	bool is_logged;
} Notebook;

extern Notebook notebook;

/* NULL if it has none. */
extern TableNotes *notes_of(Oid relid);

/* By how many PostgreSQL's own counts of the transaction's writes exceed the notes. */
typedef struct Shortfall
{
	int64 added;
	int64 removed;
} Shortfall;

/* False if PostgreSQL is not counting. `table_notes` may be NULL. */
extern bool count_shortfall(Relation table, const TableNotes *table_notes, Shortfall *shortfall);

#endif
