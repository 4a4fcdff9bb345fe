/*
 * The rows that this transaction has written to tracked tables. The triggers add to the buffer
 * (write_buffer.c), the transaction's own calls read it (own_writes.c), and the commit moves it
 * into the log (commit.c). No other file looks inside. row_log.h describes the rows' format.
 */
#ifndef GPUGRAPH_WRITE_BUFFER_H
#define GPUGRAPH_WRITE_BUFFER_H

#include "columns/packing.h"
#include "storage/itemptr.h"
#include "track/row_log.h"
#include "utils/hsearch.h"

/* The sum of the tokens of a table's first runs, as far as they are from before a command. */
typedef struct PartialSum
{
	int runs;
	CommandId command;
	uint64 token;
} PartialSum;

typedef struct TableWrites
{
	Oid relid;
	Oid schema;					 /* the extension's, by whatever name */
	SubTransactionId written_in; /* the first to write; 0 if the table needs no entry in the log */

	bool has_rows;
	RowLoss loss; /* why it has none */
	int column_count;
	PackedColumn *columns;
	Bitmapset *properties; /* the numbers of those columns whose long values are left out */
	StringInfoData rows;
	int header_bytes;
	int64 row_count;
	int64 added; /* with the updates that changed no logged column, and so left no rows */
	int64 removed;

	List *runs;
	/* A call may have seen the runs that are below both of these, so they must not change. */
	uint64 runs_seen;
	CommandId commands_seen;
	PartialSum last_sum;
} TableWrites;

/* Rows that follow each other in one table's buffer, from one command and one subtransaction. */
typedef struct Run
{
	TableWrites *table;
	CommandId command;
	SubTransactionId subtransaction;
	uint64 number; /* among the runs of all tables */
	uint64 token;
	/* Of this run and the table's earlier ones. A nested command can write before its caller. */
	uint64 token_so_far;
	CommandId highest_command_so_far;
	int start;
	int end;
	int64 row_count;
	ItemPointerData last_address;
	int last_sign; /* 0 before the first row */
	int64 added;
	int64 removed;
} Run;

/* All of it is in TopTransactionContext. */
typedef struct WriteBuffer
{
	HTAB *tables;
	TableWrites *last_table;
	List *runs;
	uint64 runs_begun;
	uint64 rollbacks; /* of runs that a call may have seen */
	int64 bytes;
	bool is_logged;
} WriteBuffer;

extern WriteBuffer write_buffer;

/* NULL if this transaction has not written the table. */
extern TableWrites *writes_to(Oid relid);

/*
 * This transaction has just stored the tuple (ROW_ADDED), or deleted or updated it (ROW_REMOVED).
 */
extern void buffer_row(Oid schema, Oid relid, ItemPointer tuple, int sign, bool is_new_statement);

static inline bool
may_have_been_seen(const Run *run)
{
	return run->number < run->table->runs_seen && run->command < run->table->commands_seen;
}

#endif
