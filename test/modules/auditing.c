/*
 * A stand-in for an auditing extension such as pgaudit. It notes each statement as its executor
 * starts, and expects the check of privileges to come during that start. It reports each table
 * that is checked as a NOTICE.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/lsyscache.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

#if PG_VERSION_NUM >= 160000
#define CHECK_PARAMETERS List *range_table, List *permissions, bool raises
#define CHECK_ARGUMENTS range_table, permissions, raises
#else
#define CHECK_PARAMETERS List *range_table, bool raises
#define CHECK_ARGUMENTS range_table, raises
#endif

static ExecutorStart_hook_type previous_start;
static ExecutorCheckPerms_hook_type previous_check;
/* The statement whose executor is starting, and whose privileges have yet to be checked. */
static const QueryDesc *starting;

static void
start_executor(QueryDesc *query, int flags)
{
	starting = query;
	PG_TRY();
	{
		(previous_start != NULL ? previous_start : standard_ExecutorStart)(query, flags);
	}
	PG_FINALLY();
	{
		starting = NULL;
	}
	PG_END_TRY();
}

static bool
check_privileges(CHECK_PARAMETERS)
{
	ListCell *cell;

	if (starting == NULL)
		elog(ERROR, "privileges were checked outside the start of a statement");
	foreach (cell, range_table)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_RELATION)
			ereport(NOTICE,
					errmsg("audit: %s in %s", get_rel_name(entry->relid), starting->sourceText));
	}
	starting = NULL;
	return previous_check == NULL || previous_check(CHECK_ARGUMENTS);
}

void
_PG_init(void)
{
	previous_start = ExecutorStart_hook;
	ExecutorStart_hook = start_executor;
	previous_check = ExecutorCheckPerms_hook;
	ExecutorCheckPerms_hook = check_privileges;
}
