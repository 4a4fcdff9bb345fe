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
#include "source/running.h"
#include "utils/lsyscache.h"

/*
 * In units of cpu_tuple_cost. The terms run in one process and a read runs in many, so beyond a
 * cost that nobody would notice, the terms must be several times cheaper than the read.
 */
#define COST_ALWAYS_MERGED 1e6
#define COST_OF_PLANNING 5e3
#define READ_COST_PER_MERGE_COST 4

typedef struct PlannedTerm
{
	DestReceiver receiver;
	Difference *difference;
	PlannedStmt *plan;
	int sign;
} PlannedTerm;

typedef struct Planning
{
	Difference *difference;
	Versions *versions;
	List *terms; /* of PlannedTerm */
	Cost cost;
	PlannedStmt *read; /* NULL until the cost is high enough to compare */
} Planning;

static bool
receive_row(TupleTableSlot *slot, DestReceiver *receiver)
{
	const PlannedTerm *term = (PlannedTerm *) receiver;
	Difference *difference = term->difference;

	slot_getallattrs(slot);
	for (int i = 0; i < slot->tts_nvalid; i++)
		pack_value(&difference->rows->bytes, &difference->outputs[i], slot->tts_values[i],
				   slot->tts_isnull[i]);
	bag_end_row(difference->rows, term->sign);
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

/* The version of a copy says nothing of such a table, as of a partition that was just attached. */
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

	PlannedTerm *planned = palloc(sizeof(PlannedTerm));

	*planned = (PlannedTerm){*None_Receiver, planning->difference,
							 plan_with_values(planning->difference, term->query), term->sign};
	planned->receiver.receiveSlot = receive_row;
	planning->terms = lappend(planning->terms, planned);
	planning->cost += planned->plan->planTree->total_cost + COST_OF_PLANNING * cpu_tuple_cost;

	Oid outsider = leaf_outside_source(planned->plan, planning->difference->source);
	const char *outside_scan = outside_scan_in(planned->plan);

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

const char *
compute_difference(Difference *difference)
{
	Planning planning = {.difference = difference,
						 .versions =
							 versions_begin(difference->source->join_shape, difference->changes)};
	const char *refusal = plan_terms(&planning);

	if (refusal == NULL && planning.terms != NIL)
		refusal = why_constraints_may_not_hold(difference->source->leaves);
	for (int i = 0; refusal == NULL && i < list_length(planning.terms); i++)
	{
		PlannedTerm *term = list_nth(planning.terms, i);

		run_plan_in(environment_of(planning.versions), term->plan, difference->source->sql,
					difference->values, &term->receiver);
		if (difference->rows_allowed < 0)
			refusal = "reading costs less than merging all the rows that the writes join with";
	}
	versions_end(planning.versions);
	return refusal;
}
