/* Rewriting and planning the SELECT that stands for a relation. See source.h. */
#include "postgres.h"

#include "attempt.h"
#include "catalog.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "columns/images.h"
#include "compat.h"
#include "jit/jit.h"
#include "miscadmin.h"
#include "nodes/extensible.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "parser/analyze.h"
#include "source/outer_values.h"
#include "source/running.h"
#include "source/source.h"
#include "source/table_scans.h"
#include "tcop/tcopprot.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

/*
 * Index-only scans are off, because reading a table's pages in parallel is faster than reading a
 * whole index. JIT is off, because compiling costs more than it saves on such simple expressions.
 */
static PlannedStmt *
plan_query(Query *query, const char *sql, ParamListInfo values, int options, bool may_use_indexes)
{
	bool *const settings[] = {&enable_indexonlyscan, &enable_indexscan, &enable_bitmapscan,
							  &enable_seqscan};
	bool before[lengthof(settings)];
	PlannedStmt *volatile plan = NULL;

	for (size_t i = 0; i < lengthof(settings); i++)
		before[i] = *settings[i];
	PG_TRY();
	{
		enable_indexonlyscan = false;
		enable_indexscan &= may_use_indexes;
		enable_bitmapscan &= may_use_indexes;
		enable_seqscan |= !may_use_indexes;
		plan = run_planner(query, sql, options, values);
	}
	PG_FINALLY();
	{
		for (size_t i = 0; i < lengthof(settings); i++)
			*settings[i] = before[i];
	}
	PG_END_TRY();
	plan->jitFlags = PGJIT_NONE;
	return plan;
}

PlannedStmt *
plan_for_reading(Query *query, const char *sql, ParamListInfo values, bool may_be_parallel)
{
	return plan_query(query, sql, values, may_be_parallel ? CURSOR_OPT_PARALLEL_OK : 0, true);
}

typedef struct Planning
{
	Query *query;
	const char *sql;
	ParamListInfo values;
	PlannedStmt *plan;
} Planning;

static void
plan_serially(void *argument)
{
	Planning *planning = argument;

	planning->plan = plan_for_reading(planning->query, planning->sql, planning->values, false);
}

PlannedStmt *
try_plan_for_reading(Query *query, const char *sql, ParamListInfo values)
{
	Planning planning = {query, sql, values};

	return attempt(plan_serially, &planning) ? planning.plan : NULL;
}

List *
leaves_of(const PlannedStmt *plan)
{
	List *leaves = NIL;
	ListCell *cell;

	foreach (cell, plan->rtable)
	{
		RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_RELATION && entry->relkind != RELKIND_VIEW &&
			entry->relkind != RELKIND_PARTITIONED_TABLE)
			leaves = lappend_oid(leaves, entry->relid);
	}
	list_sort(leaves, list_oid_cmp);
	list_deduplicate_oid(leaves);
	return leaves;
}

static const char *outside_scan_under(const Plan *plan);

static const char *
outside_scan_among(List *plans)
{
	const char *name = NULL;

	for (int i = 0; name == NULL && i < list_length(plans); i++)
		name = outside_scan_under(list_nth(plans, i));
	return name;
}

static const char *
outside_scan_under(const Plan *plan)
{
	check_stack_depth();
	if (plan == NULL)
		return NULL;
	if (IsA(plan, ForeignScan))
		return "a foreign scan";
	if (IsA(plan, CustomScan))
		return psprintf("the custom scan \"%s\"", ((const CustomScan *) plan)->methods->CustomName);
	return outside_scan_among(IsA(plan, Append)		   ? ((const Append *) plan)->appendplans
							  : IsA(plan, MergeAppend) ? ((const MergeAppend *) plan)->mergeplans
							  : IsA(plan, SubqueryScan)
								  ? list_make1(((const SubqueryScan *) plan)->subplan)
								  : list_make2(plan->lefttree, plan->righttree));
}

const char *
outside_scan_in(const PlannedStmt *plan)
{
	return outside_scan_among(lcons(plan->planTree, list_copy(plan->subplans)));
}

static void
relabel_outputs(Query *query)
{
	ListCell *cell;

	foreach (cell, query->targetList)
	{
		TargetEntry *output = lfirst(cell);
		bool is_oid = strcmp(output->resname, OUTPUT_AS_OID) == 0;
		Oid type = getBaseType(exprType((Node *) output->expr));

		if (is_oid ? type_is_enum(type)
				   : strcmp(output->resname, OUTPUT_AS_BYTEA) == 0 && type == TEXTOID)
			output->expr = (Expr *) makeRelabelType(output->expr, is_oid ? OIDOID : BYTEAOID, -1,
													InvalidOid, COERCE_IMPLICIT_CAST);
		else if (strcmp(output->resname, OUTPUT_AS_IMAGE) == 0)
			output->expr = image_of(output->expr);
	}
}

static Query *
rewritten_select(Oid relid, const char *sql)
{
	Query *query = parse_analyze_fixedparams(linitial(pg_parse_query(sql)), sql, NULL, 0, NULL);

	/* The lock keeps the relation from being renamed, but not its schema. */
	if (!list_member_oid(relations_in_query(query), relid))
		ereport(
			ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("the schema of relation \"%s\" was renamed concurrently", get_rel_name(relid)));
	relabel_outputs(query);
	return linitial(pg_rewrite_query(query));
}

/*
 * A foreign or custom scan, such as Citus's, may get its rows from elsewhere than the tables that
 * the plan names. Tracking those tables would then miss its writes.
 */
static const char *
outside_obstacle(const PlannedStmt *plan)
{
	const char *scan = outside_scan_in(plan);
	ListCell *cell;

	if (scan == NULL)
		return NULL;
	foreach (cell, leaves_of(plan))
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_FOREIGN_TABLE)
			return psprintf("\"%s\" is a foreign table", get_rel_name(lfirst_oid(cell)));
	return psprintf("it is read by %s", scan);
}

static void
plan_source(Source *source)
{
	Extraction extraction = extract_outer_values(source->original);

	source->stability = assess_stability((Node *) extraction.query);
	source->has_inlined = extraction.has_inlined;
	if (source->stability.obstacle == NULL)
	{
		source->query = extraction.query;
		source->plan = plan_query(copyObject(source->query), source->sql, NULL, 0, false);
		source->stability.obstacle = outside_obstacle(source->plan);
	}
	if (source->stability.obstacle != NULL)
	{
		source->query = source->original;
		source->plan = plan_for_reading(copyObject(source->query), source->sql, NULL, false);
	}
	else if (extraction.values != NULL)
	{
		source->values = extraction.values;
		source->values_plan =
			plan_for_reading(copyObject(source->values), source->sql, NULL, false);
	}
}

/* Copies a planned source into `memory`, and adds what follows from its plan. */
static Source *
keep_source(Source made, MemoryContext memory)
{
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Source *source = palloc(sizeof(Source));

	*source = (Source){.memory = memory,
					   .sql = pstrdup(made.sql),
					   .original = copyObject(made.original),
					   .stability = made.stability,
					   .query = copyObject(made.query),
					   .values = copyObject(made.values),
					   .values_plan = copyObject(made.values_plan),
					   .has_inlined = made.has_inlined,
					   .plan = copyObject(made.plan),
					   .leaves = leaves_of(made.plan)};
	if (made.stability.obstacle != NULL)
		source->stability.obstacle = pstrdup(made.stability.obstacle);
	else
		source->scans = table_scans_of(source->plan);
	MemoryContextSwitchTo(caller);
	return source;
}

static void
plan_shared_query(void *source)
{
	Source *made = source;

	made->plan = plan_query(copyObject(made->query), made->sql, NULL, 0, false);
}

/*
 * Returns NULL if the shared query could never have a copy. It may have no plan although the source
 * has one: a FULL JOIN without an equality can run only if a condition makes it a LEFT JOIN.
 */
static Source *
shared_source(const Source *source, Split *split)
{
	Source made = {.sql = source->sql,
				   .original = split->query,
				   .stability = assess_stability((Node *) split->query),
				   .query = split->query,
				   .values = split->values};

	if (made.stability.obstacle == NULL)
		made.stability.obstacle = attempt(plan_shared_query, &made)
									  ? outside_obstacle(made.plan)
									  : "the query could not be planned without it";
	if (made.stability.obstacle != NULL)
	{
		split->conjuncts = copy_conjuncts(split->conjuncts, made.stability.obstacle);
		return NULL;
	}

	Source *shared = keep_source(made, source->memory);

	shared->has_attributes = true;
	return shared;
}

static void
split_source(Source *source)
{
	Split split = split_query(source->query, source->values, source->plan, source->sql);

	if (split.condition != NULL)
		source->shared = shared_source(source, &split);

	MemoryContext caller = MemoryContextSwitchTo(source->memory);

	source->split = keep_split(&split);
	MemoryContextSwitchTo(caller);
}

Source *
make_source(Oid relid, const char *sql)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "gpugraph planning", ALLOCSET_DEFAULT_SIZES);
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "gpugraph source", ALLOCSET_START_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Source made = {.sql = pstrdup(sql)};

	made.original = rewritten_select(relid, made.sql);
	plan_source(&made);

	Source *source = keep_source(made, memory);

	if (source->values != NULL)
		split_source(source);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return source;
}

bool
source_inlines_as_before(const Source *source)
{
	if (!source->has_inlined)
		return true;

	Extraction again = extract_outer_values(source->original);

	return equal(again.query, source->query) && equal(again.values, source->values);
}

void
check_source_privileges(const Source *source)
{
	run_plan(source->plan, source->sql, null_outer_values(source->values), NULL);
}
