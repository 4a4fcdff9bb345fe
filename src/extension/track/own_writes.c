/*
 * Reading the write buffer for the transaction's own calls. A transaction may alternate writes and
 * calls for a long time, so a call visits only the latest runs of its own tables.
 */
#include "postgres.h"

#include "track/own_writes.h"
#include "track/write_buffer.h"
#include "track/write_counts.h"
#include "utils/rel.h"

/* A row is stored before its trigger fires, and COPY stores many. The counts differ in between. */
const char *
why_own_rows_are_lacking(Relation table)
{
	static const TableWrites none = {0};
	const TableWrites *writes = writes_to(RelationGetRelid(table));
	WriteCounts counts;

	if (writes == NULL)
		writes = &none;
	if (writes->written_in != InvalidSubTransactionId && !writes->has_rows)
		return describe_row_loss(writes->loss);
	if (!count_own_writes(table, &counts))
		return describe_row_loss(ROWS_NOT_COUNTED);
	return counts.added == writes->added && counts.removed == writes->removed
			   ? NULL
			   : describe_row_loss(ROWS_MISSED);
}

/*
 * Walks back until all earlier runs are of earlier commands. Under a cursor's snapshot that could
 * be far, so the walk also ends where the last one for the same command began.
 */
static uint64
token_before(TableWrites *table, CommandId command)
{
	PartialSum known = table->last_sum.command == command ? table->last_sum : (PartialSum){0};
	uint64 token = 0;

	for (int i = list_length(table->runs); i-- > known.runs;)
	{
		const Run *run = list_nth(table->runs, i);

		if (run->highest_command_so_far < command)
		{
			known.token = run->token_so_far;
			break;
		}
		token += run->command < command ? run->token : 0;
	}
	table->last_sum = (PartialSum){list_length(table->runs), command, known.token + token};
	return table->last_sum.token;
}

OwnWrites
own_writes_before(CommandId command, List *tables)
{
	OwnWrites seen = {
		.command = command, .runs = write_buffer.runs_begun, .rollbacks = write_buffer.rollbacks};
	ListCell *cell;

	foreach (cell, tables)
	{
		TableWrites *table = writes_to(lfirst_oid(cell));

		if (table == NULL)
			continue;
		seen.token += token_before(table, command);
		table->runs_seen = seen.runs;
		table->commands_seen = Max(table->commands_seen, command);
	}
	return seen;
}

bool
own_writes_still_hold(const OwnWrites *writes)
{
	return writes->rollbacks == write_buffer.rollbacks;
}

static bool
was_seen(const Run *run, const OwnWrites *writes)
{
	return run->number < writes->runs && run->command < writes->command;
}

static bool
saw_all_so_far(const Run *run, const OwnWrites *writes)
{
	return run->number < writes->runs && run->highest_command_so_far < writes->command;
}

static List *
add_rows_between(List *found, const TableWrites *table, const OwnWrites *from, const OwnWrites *to)
{
	for (int i = list_length(table->runs); i-- > 0;)
	{
		const Run *run = list_nth(table->runs, i);

		if (saw_all_so_far(run, from) && saw_all_so_far(run, to))
			break;
		if (was_seen(run, from) == was_seen(run, to))
			continue;
		if (!table->has_rows)
			elog(ERROR, "the written rows of table %u were dropped during the call", table->relid);

		const char *data = table->rows.data;
		OwnRows *rows = palloc(sizeof(OwnRows));

		*rows = (OwnRows){table->relid,
						  was_seen(run, from),
						  {data, data + table->header_bytes},
						  {data + run->start, data + run->end}};
		found = lappend(found, rows);
	}
	return found;
}

List *
own_rows_between(const OwnWrites *from, const OwnWrites *to, List *tables)
{
	List *found = NIL;
	ListCell *cell;

	foreach (cell, tables)
		if (writes_to(lfirst_oid(cell)) != NULL)
			found = add_rows_between(found, writes_to(lfirst_oid(cell)), from, to);
	return found;
}
