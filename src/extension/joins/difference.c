/* Planning the terms of a change, weighing them against a read, and running them. */
#include "postgres.h"

#include "executor/tuptable.h"
#include "joins/constraints.h"
#include "joins/difference.h"
#include "joins/terms.h"
#include "joins/versions.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "source/hashed_lists.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

/*
 * In units of cpu_tuple_cost. The terms run in one process and a read runs in many, so beyond a
 * cost that nobody would notice, the terms must be several times cheaper than the read.
 */
#define COST_ALWAYS_MERGED 1e6
#define COST_OF_PLANNING 5e3
#define READ_COST_PER_MERGE_COST 4

/* For how many kinds of changes a source keeps its plans. */
#define MOST_KEPT_PLANS 16

/* The terms of a change. Planning them takes longer than running them for a few rows does. */
typedef struct Plans
{
	List *summary; /* see summary_of_changes */
	List *statements;
	List *signs;
} Plans;

typedef struct Planning
{
	const Difference *difference;
	Versions *versions;
	Plans plans;
	bool is_transient; /* a later snapshot may allow better plans */
	Cost cost;
	PlannedStmt *read; /* NULL until the cost is high enough to compare */
} Planning;

typedef struct TermReceiver
{
	DestReceiver methods;
	Difference *difference;
	int sign;
} TermReceiver;

static bool
receive_row(TupleTableSlot *slot, DestReceiver *methods)
{
	const TermReceiver *receiver = (TermReceiver *) methods;
	Difference *difference = receiver->difference;

	slot_getallattrs(slot);
	for (int i = 0; i < slot->tts_nvalid; i++)
		pack_value(&difference->rows->bytes, &difference->outputs[i], slot->tts_values[i],
				   slot->tts_isnull[i]);
	bag_end_row(difference->rows, receiver->sign);
	return --difference->rows_allowed >= 0;
}

static PlannedStmt *
plan_with_values(const Difference *difference, Query *query)
{
	if (difference->values != NULL)
		query = (Query *) hash_lists((Node *) query, difference->values);
	return plan_over_versions(query, difference->source->sql, difference->values);
}

static bool
reading_costs_less(Planning *planning)
{
	Cost excess = planning->cost - COST_ALWAYS_MERGED * cpu_tuple_cost;

	if (excess <= 0)
		return false;
	if (planning->read == NULL)
		planning->read = plan_with_values(planning->difference,
										  copyObjectImpl(planning->difference->source->query));
	return excess * READ_COST_PER_MERGE_COST > planning->read->planTree->total_cost;
}

/*
 * A table that the plan scans but the source does not have, such as a partition that was just
 * attached. The copy's version does not cover that table's writes, so the merge must not use it.
 */
static Oid
leaf_outside_source(const PlannedStmt *plan, const Source *source)
{
	int next = 0;
	ListCell *cell;

	/* Both lists ascend. */
	foreach (cell, leaves_of(plan))
	{
		while (next < list_length(source->leaves) &&
			   list_nth_oid(source->leaves, next) < lfirst_oid(cell))
			next++;
		if (next == list_length(source->leaves) ||
			list_nth_oid(source->leaves, next) != lfirst_oid(cell))
			return lfirst_oid(cell);
	}
	return InvalidOid;
}

static const char *
plan_term(Planning *planning, const Term *term)
{
	if (!substitute_versions(planning->versions, term->query))
		return NULL;

	PlannedStmt *plan = plan_with_values(planning->difference, term->query);
	Oid outsider = leaf_outside_source(plan, planning->difference->source);
	const char *outside_scan = outside_scan_in(plan);

	planning->plans.statements = lappend(planning->plans.statements, plan);
	planning->plans.signs = lappend_int(planning->plans.signs, term->sign);
	planning->is_transient |= plan->transientPlan;
	planning->cost += plan->planTree->total_cost + COST_OF_PLANNING * cpu_tuple_cost;
	if (OidIsValid(outsider))
		return psprintf("merging would scan \"%s\", which the copy was not made from",
						get_rel_name(outsider));
	if (outside_scan != NULL)
		return psprintf("merging would use %s", outside_scan);
	return reading_costs_less(planning)
			   ? "reading costs less than finding the rows that the writes join with"
			   : NULL;
}

static const char *
plan_terms(Planning *planning)
{
	Query *query = copyObject(planning->difference->source->join_shape->query);
	List *places = NIL;
	ListCell *cell;

	foreach (cell, table_entries_in((Node *) query))
		if (table_has_changed(planning->versions, lfirst(cell)))
		{
			set_version(lfirst(cell), OLD_TABLE);
			places = lappend(places, lfirst(cell));
		}
	foreach (cell, places)
	{
		set_version(lfirst(cell), CHANGING_TABLE);

		List *terms = terms_of(query);
		const char *refusal =
			terms == NIL ? "a written table lies under more than four outer joins or subqueries"
						 : NULL;

		for (int i = 0; refusal == NULL && i < list_length(terms); i++)
			refusal = plan_term(planning, list_nth(terms, i));
		if (refusal != NULL)
			return refusal;
		set_version(lfirst(cell), NEW_TABLE);
		CHECK_FOR_INTERRUPTS();
	}
	return NULL;
}

/* Whatever would outdate the plans, such as a new index or ANALYZE, outdates their source too. */
static void
keep_plans(JoinShape *shape, const Plans *plans)
{
	MemoryContext memory = AllocSetContextCreate(CurrentMemoryContext, "gpugraph join plans",
												 ALLOCSET_START_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Plans *kept = palloc(sizeof(Plans));

	*kept =
		(Plans){list_copy(plans->summary), copyObject(plans->statements), list_copy(plans->signs)};
	MemoryContextSwitchTo(GetMemoryChunkContext(shape));
	shape->kept_plans = lcons(kept, shape->kept_plans);
	MemoryContextSetParent(memory, CurrentMemoryContext);
	MemoryContextSwitchTo(caller);
	if (list_length(shape->kept_plans) > MOST_KEPT_PLANS)
	{
		MemoryContextDelete(GetMemoryChunkContext(llast(shape->kept_plans)));
		shape->kept_plans = list_delete_last(shape->kept_plans);
	}
}

/* Outer values are constants in a plan, which may therefore not be kept. */
static const char *
find_or_make_plans(const Difference *difference, Versions *versions, Plans *plans)
{
	JoinShape *shape = difference->source->join_shape;
	Planning planning = {difference, versions, {.summary = summary_of_changes(versions)}};
	ListCell *cell;

	foreach (cell, shape->kept_plans)
	{
		*plans = *(Plans *) lfirst(cell);
		if (equal(plans->summary, planning.plans.summary))
			return NULL;
	}

	const char *refusal = plan_terms(&planning);

	*plans = planning.plans;
	if (refusal == NULL && difference->values == NULL && !planning.is_transient)
		keep_plans(shape, plans);
	return refusal;
}

const char *
compute_difference(Difference *difference)
{
	const Source *source = difference->source;
	Versions *versions =
		versions_begin(source->join_shape, difference->changes, difference->values);
	TermReceiver receiver = {*None_Receiver, difference};
	Plans plans;
	const char *refusal = find_or_make_plans(difference, versions, &plans);

	receiver.methods.receiveSlot = receive_row;
	if (refusal == NULL && plans.statements != NIL)
		refusal = why_constraints_may_not_hold(source);
	for (int i = 0; refusal == NULL && i < list_length(plans.statements); i++)
	{
		receiver.sign = list_nth_int(plans.signs, i);
		run_over_versions(versions, list_nth(plans.statements, i), source->sql, &receiver.methods);
		if (difference->rows_allowed < 0)
			refusal = "reading costs less than merging all the rows that the writes join with";
	}
	versions_end(versions);
	return refusal;
}
