/*
 * Choosing among the three ways to read a source. A plan that only scans and filters tables is read
 * from their pages. Any other plan runs into a parallel aggregate, or, where the aggregate cannot
 * be used, sends its rows to this process.
 */
#include "postgres.h"

#include "catalog.h"
#include "catalog/pg_type.h"
#include "compat.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "parser/analyze.h"
#include "read/page_workers.h"
#include "read/read_source.h"
#include "read/upload_aggregate.h"
#include "source/hashed_lists.h"
#include "source/outer_values.h"
#include "source/running.h"
#include "source/source_cache.h"
#include "source/table_scans.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

typedef struct Receiver
{
	DestReceiver methods;
	MemoryContext row_memory;
	RowWriter rows;
} Receiver;

static bool
receive_row(TupleTableSlot *slot, DestReceiver *methods)
{
	Receiver *receiver = (Receiver *) methods;

	slot_getallattrs(slot);

	MemoryContext caller = MemoryContextSwitchTo(receiver->row_memory);

	rows_write(&receiver->rows, slot->tts_values, slot->tts_isnull);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(receiver->row_memory);
	return true;
}

static void
read_into_this_process(PlannedStmt *plan, const char *sql, ParamListInfo values, Lease *lease,
					   const RowFormat *format)
{
	Receiver receiver = {.methods = *None_Receiver,
						 .row_memory = AllocSetContextCreate(CurrentMemoryContext, "gpugraph row",
															 ALLOCSET_DEFAULT_SIZES)};

	receiver.methods.receiveSlot = receive_row;
	rows_begin(&receiver.rows, lease, format);
	run_plan(plan, sql, values, &receiver.methods);
	rows_finish(&receiver.rows);
}

/* A foreign or custom scan might send the aggregate to another server, which has no such upload. */
static bool
may_use_aggregate(const PlannedStmt *plan)
{
	Oid types[] = {INT8OID, INT8OID, ANYOID};
	Oid aggregate = GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum("upload"),
									PointerGetDatum(buildoidvector(types, lengthof(types))),
									ObjectIdGetDatum(extension_schema()));

	return outside_scan_in(plan) == NULL && check_execute(aggregate, GetUserId()) == ACLCHECK_OK &&
		   check_usage(extension_schema(), GetUserId()) == ACLCHECK_OK;
}

/* Parses the aggregate over a stand-in with the same columns, and puts the query in its place. */
static Query *
aggregate_over(const Query *query, const RowFormat *format)
{
	static const Oid parameter_types[RESERVED_PARAMETERS] = {INT8OID, INT8OID};
	char *arguments = "";
	char *columns = "";

	for (int i = 0; i < format->upload.column_count; i++)
	{
		arguments = psprintf("%s, c%d", arguments, i);
		columns = psprintf("%s%s NULL::%s AS c%d", columns, i > 0 ? "," : "",
						   format_type_be_qualified(format->types[i]), i);
	}

	char *sql =
		psprintf("SELECT gpugraph.upload($1, $2%s) FROM (SELECT%s) rows", arguments, columns);
	Query *aggregate = parse_analyze_fixedparams(linitial(pg_parse_query(sql)), sql,
												 parameter_types, RESERVED_PARAMETERS, NULL);

	linitial_node(RangeTblEntry, aggregate->rtable)->subquery = copyObjectImpl(query);
	return aggregate;
}

/* Returns the plan that it ran. */
static PlannedStmt *
read_by_aggregate(const Query *query, const char *sql, ParamListInfo values,
				  const RowFormat *format)
{
	values = values != NULL ? values : null_outer_values(NULL);

	PlannedStmt *plan = plan_for_reading(aggregate_over(query, format), sql, values, true);

	/* As a parameter, the handle shows in neither the plan nor pg_stat_activity. */
	values->params[0] =
		(ParamExternData){.value = Int64GetDatum(upload_options(format)), .ptype = INT8OID};
	values->params[1] =
		(ParamExternData){.value = UInt64GetDatum(format->upload.handle), .ptype = INT8OID};
	run_plan(plan, sql, values, None_Receiver);
	return plan;
}

/*
 * Partitions come and go under locks that a reader does not conflict with. Outer values may prune
 * some too, so a missing partition counts only if the source has been outdated.
 */
static bool
has_other_leaves(List *read, const Source *source)
{
	int found = 0;
	ListCell *cell;

	/* Both lists ascend. */
	foreach (cell, source->leaves)
		found += found < list_length(read) && list_nth_oid(read, found) == lfirst_oid(cell);
	return found < list_length(read) ||
		   (found < list_length(source->leaves) && source_is_outdated(source));
}

/* The estimate for a whole table is good enough to reserve memory by. With conditions it is not. */
static bool
has_conditions(List *scans)
{
	ListCell *cell;

	foreach (cell, scans)
		if (((TableScan *) lfirst(cell))->conditions != NIL)
			return true;
	return false;
}

ReadReport
read_source(const Source *source, ParamListInfo values, Lease *lease, RowFormat format,
			const Label *label)
{
	Query *written = values != NULL || source->values == NULL ? source->query : source->original;
	const Query *query = (Query *) hash_lists((Node *) written, values);
	PlannedStmt *plan = values != NULL
							? try_plan_for_reading(copyObjectImpl(query), source->sql, values)
							: plan_for_reading(copyObjectImpl(query), source->sql, NULL, false);

	if (plan == NULL)
		return (ReadReport){0};

	List *scans = table_scans_of(plan);
	int64 expected = (int64) Min(plan->planTree->plan_rows, 1e11);
	ReadReport report = {.from_pages = scans != NIL};

	report.upload =
		upload_open(&format.upload, lease, label, expected,
					scans != NIL && !has_conditions(scans) ? expected + expected / 32 : 0);
	if (scans != NIL)
	{
		run_plan(plan, source->sql, values, NULL);
		report.workers = read_with_page_workers(scans, values, lease, &format);
	}
	else if (may_use_aggregate(plan))
		plan = read_by_aggregate(query, source->sql, values, &format);
	else
		read_into_this_process(plan, source->sql, values, lease, &format);
	report.rows = upload_row_count(&format.upload, lease);
	report.has_other_leaves = has_other_leaves(leaves_of(plan), source);
	return report;
}
