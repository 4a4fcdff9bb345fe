/* Showing what was pushed down, where the inputs came from, and where the time went. */
#include "postgres.h"

#include "comparisons.h"
#include "plan/scan_explain.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

/* What EXPLAIN says of an input. The call that it belonged to is gone by then. */
typedef struct InputReport
{
	char *relation;
	InputOrigin origin;
	int64 read_rows;
	int workers;
	int64 merged_rows; /* -1 if there was no merge */
	bool has_own_writes;
	bool is_resident;
	char *reason; /* why it is not resident, or else why it was read; NULL if neither applies */
	List *conjuncts;
	bool is_withheld; /* only the relation and its conjuncts may be shown */
} InputReport;

static InputReport *
report_input(const Input *input)
{
	const char *name = get_rel_name(input->relid);
	InputReport *report = palloc(sizeof(InputReport));

	*report = (InputReport){.relation = pstrdup(name != NULL ? name : "?"),
							.origin = input->origin,
							.read_rows = input->rows,
							.workers = input->workers,
							.merged_rows = input->was_merged ? input->merged_rows : -1,
							.has_own_writes = input->has_own_writes,
							.is_resident = input->obstacle == NULL,
							.conjuncts = copy_conjuncts(input->conjuncts, NULL),
							.is_withheld = input->is_withheld};
	if (input->obstacle != NULL)
		report->reason = pstrdup(input->obstacle);
	else if (input->origin != FROM_COPY && input->why_not_merged != NULL)
		report->reason = psprintf("there was no current copy, and %s", input->why_not_merged);
	else if (input->origin != FROM_COPY)
		report->reason = pstrdup("there was no current copy");
	return report;
}

static char *
origin_as_sentence(const InputReport *input)
{
	StringInfoData text;

	if (input->is_withheld)
		return "withheld, since its copy may have rows that this role may not read";
	initStringInfo(&text);
	if (input->origin == FROM_PAGES)
		appendStringInfo(&text, "read " INT64_FORMAT " rows from pages with %d workers",
						 input->read_rows, input->workers);
	else if (input->origin == FROM_PLAN)
		appendStringInfo(&text, "read " INT64_FORMAT " rows through its plan", input->read_rows);
	else
		appendStringInfoString(
			&text, input->origin == FROM_COPY ? "resident" : "read earlier in this statement");
	if (input->merged_rows >= 0)
		appendStringInfo(&text, ", merged " INT64_FORMAT " rows", input->merged_rows);
	if (input->has_own_writes)
		appendStringInfoString(&text, ", with this transaction's writes");
	if (input->reason != NULL)
		appendStringInfo(&text, ", %s resident: %s", input->is_resident ? "now" : "not",
						 input->reason);
	return text.data;
}

static void
explain_input_as_sentence(const InputReport *input, ExplainState *state)
{
	ListCell *cell;

	ExplainPropertyText(
		"Input", psprintf("%s: %s", quote_identifier(input->relation), origin_as_sentence(input)),
		state);
	state->indent++;
	foreach (cell, input->conjuncts)
	{
		const Conjunct *conjunct = lfirst(cell);

		if (conjunct->obstacle == NULL)
			ExplainPropertyText("On Device", conjunct->text, state);
		else
			ExplainPropertyText("Not On Device",
								psprintf("%s: %s", conjunct->text, conjunct->obstacle), state);
	}
	state->indent--;
}

static void
explain_conjuncts_as_fields(const List *conjuncts, ExplainState *state)
{
	ListCell *cell;

	ExplainOpenGroup("Conditions", "Conditions", false, state);
	foreach (cell, conjuncts)
	{
		const Conjunct *conjunct = lfirst(cell);

		ExplainOpenGroup("Condition", NULL, true, state);
		ExplainPropertyText("Expression", conjunct->text, state);
		ExplainPropertyBool("On Device", conjunct->obstacle == NULL, state);
		if (conjunct->obstacle != NULL)
			ExplainPropertyText("Reason", conjunct->obstacle, state);
		ExplainCloseGroup("Condition", NULL, true, state);
	}
	ExplainCloseGroup("Conditions", "Conditions", false, state);
}

static void
explain_origin_as_fields(const InputReport *input, ExplainState *state)
{
	static const char *const origins[] = {[FROM_STATEMENT] = "statement",
										  [FROM_COPY] = "copy",
										  [FROM_PAGES] = "pages",
										  [FROM_PLAN] = "plan"};

	ExplainPropertyText("Origin", origins[input->origin], state);
	ExplainPropertyBool("Resident", input->is_resident, state);
	if (input->origin == FROM_PAGES || input->origin == FROM_PLAN)
		ExplainPropertyInteger("Read Rows", NULL, input->read_rows, state);
	if (input->origin == FROM_PAGES)
		ExplainPropertyInteger("Workers", NULL, input->workers, state);
	if (input->merged_rows >= 0)
		ExplainPropertyInteger("Merged Rows", NULL, input->merged_rows, state);
	ExplainPropertyBool("Own Writes", input->has_own_writes, state);
	if (input->reason != NULL)
		ExplainPropertyText("Reason", input->reason, state);
}

static void
explain_input_as_fields(const InputReport *input, ExplainState *state)
{
	ExplainOpenGroup("Input", NULL, true, state);
	ExplainPropertyText("Relation", input->relation, state);
	if (input->is_withheld)
		ExplainPropertyText("Origin", "withheld", state);
	else
		explain_origin_as_fields(input, state);
	if (input->conjuncts != NIL)
		explain_conjuncts_as_fields(input->conjuncts, state);
	ExplainCloseGroup("Input", NULL, true, state);
}

void
record_call(ScanTimes *times, const Call *call, MemoryContext memory)
{
	MemoryContext caller = MemoryContextSwitchTo(memory);
	ListCell *cell;

	foreach (cell, call->inputs)
	{
		const Input *input = lfirst(cell);

		times->read_milliseconds += input->read_milliseconds;
		times->build_milliseconds += input->build_milliseconds;
		times->merge_milliseconds += input->merge_milliseconds;
		if (times->calls == 0)
			times->inputs = lappend(times->inputs, report_input(input));
	}
	MemoryContextSwitchTo(caller);
	times->compute_milliseconds += call->reply.milliseconds;
	times->device = call->device;
	times->calls++;
}

static const char *
column_name(TupleDesc columns, int number)
{
	return quote_identifier(NameStr(TupleDescAttr(columns, number - 1)->attname));
}

static char *
describe_condition(List *condition, TupleDesc columns, const char *value)
{
	const char *column = column_name(columns, list_nth_int(condition, CONDITION_COLUMN));
	Oid opno = list_nth_int(condition, CONDITION_OPERATOR);

	if (!OidIsValid(opno))
		return psprintf(list_nth_int(condition, CONDITION_ACCEPTS) == COMPARES_NULL
							? "(%s IS NULL)"
							: "(%s IS NOT NULL)",
						column);
	return psprintf(list_nth_int(condition, CONDITION_IS_ANY) ? "(%s %s ANY (%s))" : "(%s %s %s)",
					column, get_opname(opno), value);
}

static char *
describe_sort_key(List *key, TupleDesc columns)
{
	bool descending = list_nth_int(key, SORT_KEY_DESCENDING);
	bool nulls_first = list_nth_int(key, SORT_KEY_NULLS_FIRST);

	return psprintf("%s%s%s", column_name(columns, list_nth_int(key, SORT_KEY_COLUMN)),
					descending ? " DESC" : "",
					nulls_first == descending ? ""
					: nulls_first			  ? " NULLS FIRST"
											  : " NULLS LAST");
}

static void
explain_joined(const char *label, List *parts, const char *separator, ExplainState *state)
{
	StringInfoData text;
	ListCell *cell;

	if (parts == NIL)
		return;
	initStringInfo(&text);
	foreach (cell, parts)
		appendStringInfo(&text, "%s%s", text.len > 0 ? separator : "", (char *) lfirst(cell));
	ExplainPropertyText(label, text.data, state);
}

void
explain_pushdown(const Pushdown *pushdown, TupleDesc columns, Plan *plan, List *ancestors,
				 ExplainState *state)
{
	List *context = set_deparse_context_plan(state->deparse_cxt, plan, ancestors);
	List *conditions = NIL;
	List *sort_keys = NIL;
	List *limit = NIL;
	ListCell *cell;
	ListCell *value;

	forboth(cell, pushdown->conditions, value, pushdown->values)
	{
		char *text = deparse_expression(lfirst(value), context, false, false);

		conditions = lappend(conditions, describe_condition(lfirst(cell), columns, text));
	}
	foreach (cell, pushdown->sort_keys)
		sort_keys = lappend(sort_keys, describe_sort_key(lfirst(cell), columns));
	foreach (cell, pushdown->limit)
	{
		Const *number = lfirst(cell);

		limit = lappend(limit, IsA(number, Const) && !number->constisnull
								   ? psprintf(INT64_FORMAT, DatumGetInt64(number->constvalue))
								   : deparse_expression(lfirst(cell), context, false, false));
	}
	explain_joined("Engine Filter", conditions, " AND ", state);
	explain_joined("Engine Order", sort_keys, ", ", state);
	explain_joined("Engine Limit", limit, " + ", state);
}

void
explain_times(const ScanTimes *times, const PlanState *node, ExplainState *state)
{
	if (times->calls == 0)
		return;
	if (times->method != NULL)
		ExplainPropertyText("Method", times->method, state);
	ExplainPropertyText("Device", device_name(times->device), state);
	ExplainOpenGroup("Inputs", "Inputs", false, state);
	for (int i = 0; i < list_length(times->inputs); i++)
		if (state->format == EXPLAIN_FORMAT_TEXT)
			explain_input_as_sentence(list_nth(times->inputs, i), state);
		else
			explain_input_as_fields(list_nth(times->inputs, i), state);
	ExplainCloseGroup("Inputs", "Inputs", false, state);
	if (!state->timing)
		return;

	double rest = node_milliseconds(node);

	if (!times->ran_early)
		rest -= times->read_milliseconds + times->build_milliseconds + times->merge_milliseconds +
				times->compute_milliseconds;
	ExplainPropertyFloat("Read Time", "ms", times->read_milliseconds, 3, state);
	ExplainPropertyFloat("Build Time", "ms", times->build_milliseconds, 3, state);
	ExplainPropertyFloat("Merge Time", "ms", times->merge_milliseconds, 3, state);
	ExplainPropertyFloat("Compute Time", "ms", times->compute_milliseconds, 3, state);
	ExplainPropertyFloat("Return Time", "ms", Max(rest, 0), 3, state);
}
