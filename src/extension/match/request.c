/* Evaluating a plan's values, and writing the words that src/patterns.h describes. */
#include "postgres.h"

#include "call/arguments.h"
#include "catalog/pg_type.h"
#include "columns/attributes.h"
#include "executor/executor.h"
#include "match/planner.h"
#include "match/request.h"
#include "match/tokens.h"
#include "match/totals.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "source/condition_program.h"
#include "utils/lsyscache.h"

typedef struct Writing
{
	const MatchPlan *plan;
	const MatchInputs *inputs;
	ParamListInfo values;
	StringInfoData words;
	List *key_lists; /* arrays */
	bool is_exact;
} Writing;

static void
write_word(Writing *writing, int64 word)
{
	appendBinaryStringInfoNT(&writing->words, (const char *) &word, sizeof word);
}

/* For a CLAUSE_VALUE. */
static bool
passes(const Clause *clause, ParamListInfo values)
{
	const ParamExternData *value = &values->params[clause->value];

	return !value->isnull && DatumGetBool(value->value) != clause->is_negated;
}

/* A guard is itself an earlier value, so a value is reached if its guard is reached and holds. */
static ParamListInfo
evaluate_values(const MatchPlan *plan, ExprContext *context)
{
	ParamListInfo values = makeParamList(list_length(plan->values));
	bool *is_reached = palloc(list_length(plan->values) * sizeof(bool));

	for (int i = 0; i < list_length(plan->values); i++)
	{
		const CallValue *each = list_nth(plan->values, i);
		const Guard *guard = each->guard;
		Expr *expression = (Expr *) each->expression;
		ParamExternData *value = &values->params[i];

		*value = (ParamExternData){.isnull = true, .ptype = exprType(each->expression)};
		is_reached[i] = guard == NULL || (is_reached[guard->clause->value] &&
										  passes(guard->clause, values) == guard->must_pass);
		if (!is_reached[i])
			continue;
		if (guard != NULL)
			expression = expression_planner(expression);
		if (IsA(expression, Param))
			*value = context->ecxt_param_list_info->params[((Param *) expression)->paramid - 1];
		else
			value->value = ExecEvalExpr(ExecInitExpr(expression, NULL), context, &value->isnull);
	}
	return values;
}

/* A value, or the elements of an array. A NULL array counts as one NULL. */
typedef struct Members
{
	Oid type;
	Datum *values;
	bool *nulls;
	int count;
} Members;

static Members
members_of(ParamExternData *value)
{
	Members members = {getBaseType(value->ptype), &value->value, &value->isnull, 1};
	int16 length;
	bool by_value;
	char alignment;

	if (value->isnull || !type_is_array(members.type))
		return members;

	ArrayType *array = DatumGetArrayTypeP(value->value);

	get_typlenbyvalalign(ARR_ELEMTYPE(array), &length, &by_value, &alignment);
	deconstruct_array(array, ARR_ELEMTYPE(array), length, by_value, alignment, &members.values,
					  &members.nulls, &members.count);
	members.type = getBaseType(ARR_ELEMTYPE(array));
	return members;
}

/* No key is unequal to NULL, so a negated list with a NULL becomes a plain list of nothing. */
static void
write_keys(Writing *writing, const Clause *clause)
{
	Oid type = writing->plan->pattern->elements[clause->left.element].keys->type;
	Members members = members_of(&writing->values->params[clause->value]);
	Datum *keys = palloc(members.count * sizeof(Datum));
	bool has_null = false;
	int count = 0;

	for (int i = 0; i < members.count; i++)
	{
		has_null |= members.nulls[i];
		if (members.nulls[i])
			continue;
		keys[count] = type == INT8OID ? Int64GetDatum(narrow_code(members.type, members.values[i]))
					  : type == TEXTOID ? PointerGetDatum(DatumGetTextPP(members.values[i]))
										: members.values[i];
		count += type != TEXTOID ||
				 VARSIZE_ANY_EXHDR(DatumGetPointer(keys[count])) <= MAX_TEXT_KEY_BYTES;
	}

	int16 length;
	bool by_value;
	char alignment;

	get_typlenbyvalalign(type, &length, &by_value, &alignment);
	write_word(writing, list_length(writing->key_lists));
	write_word(writing, clause->is_negated && !has_null);
	writing->key_lists = lappend(writing->key_lists,
								 construct_array(keys, clause->is_negated && has_null ? 0 : count,
												 type, length, by_value, alignment));
}

static void
write_comparison(Writing *writing, const Clause *clause)
{
	const int64 words[] = {clause->left.slot,	clause->right.element, clause->right.is_previous,
						   clause->right.slot,	clause->words,		   clause->outcomes,
						   clause->if_one_null, clause->if_both_null,  clause->is_numeric};
	Members labels = clause->value != NO_VALUE ? members_of(&writing->values->params[clause->value])
											   : (Members){0};

	appendBinaryStringInfoNT(&writing->words, (const char *) words, sizeof words);
	write_word(writing, labels.count);
	for (int i = 0; i < labels.count; i++)
		write_word(writing, DatumGetObjectId(labels.values[i]));
}

static void
write_presence(Writing *writing, int node)
{
	ListCell *cell;

	write_word(writing, CLAUSE_OR);
	write_word(writing, list_length(writing->inputs->homes[node]));
	foreach (cell, writing->inputs->homes[node])
	{
		write_word(writing, CLAUSE_PRESENT);
		write_word(writing, node);
		write_word(writing, lfirst_int(cell));
	}
}

static void
write_truth(Writing *writing, const Clause *clause)
{
	write_word(writing, passes(clause, writing->values) ? CLAUSE_AND : CLAUSE_OR);
	write_word(writing, 0);
}

static void
write_ranges(Writing *writing, const Clause *clause)
{
	StringInfoData program;

	initStringInfo(&program);
	writing->is_exact &= write_condition_program(clause->ranges, writing->values, &program) == NULL;
	appendBinaryStringInfoNT(&writing->words, program.data, program.len);
}

static void
write_clause(Writing *writing, const Clause *clause)
{
	ListCell *cell;

	if (clause->kind == CLAUSE_VALUE)
		write_truth(writing, clause);
	else if (clause->kind == CLAUSE_PRESENT)
		write_presence(writing, clause->left.element);
	else if (clause->kind == CLAUSE_EXISTS)
	{
		write_word(writing, clause->kind);
		write_word(writing, clause->left.element);
		write_word(writing, clause->is_negated);
	}
	else if (clause->kind == CLAUSE_AND || clause->kind == CLAUSE_OR)
	{
		write_word(writing, clause->kind);
		write_word(writing, list_length(clause->parts));
		foreach (cell, clause->parts)
			write_clause(writing, lfirst(cell));
	}
	else
	{
		write_word(writing, clause->kind);
		write_word(writing, clause->left.element);
		write_word(writing, clause->left.is_previous);
		(clause->kind == CLAUSE_RANGES ? write_ranges
		 : clause->kind == CLAUSE_KEYS ? write_keys
									   : write_comparison)(writing, clause);
	}
}

static void
write_element(Writing *writing, int number)
{
	const Element *element = &writing->plan->pattern->elements[number];
	List *uses = writing->inputs->uses[number];
	ListCell *cell, *column;

	write_word(writing, element->is_edge);
	write_word(writing, element->is_edge ? (int) element->direction : (int) element->keys->column);
	write_word(writing, !element->is_edge && element->labels != NIL);
	write_word(writing, writing->plan->cost_slots[number]);
	write_word(writing, uses != NIL ? list_length(((LabelUse *) linitial(uses))->columns) : 0);
	write_word(writing, list_length(uses));
	foreach (cell, uses)
	{
		write_word(writing, ((LabelUse *) lfirst(cell))->input);
		foreach (column, ((LabelUse *) lfirst(cell))->columns)
			write_word(writing, lfirst_int(column));
	}
}

static int64
paths_to_keep(const Writing *writing, const PatternPath *path)
{
	int value = writing->plan->k_values[writing->plan->pattern->elements[path->first].path];

	if (value == NO_VALUE)
		return 1;

	const ParamExternData *k = &writing->values->params[value];

	if (k->isnull)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("a selector's number of paths must not be NULL"));
	if (DatumGetInt64(k->value) < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a selector's number of paths must be at least 0, not " INT64_FORMAT,
					   DatumGetInt64(k->value)));
	return DatumGetInt64(k->value);
}

static void
write_path(Writing *writing, const PatternPath *path)
{
	List *links = NIL;
	ListCell *cell;

	foreach (cell, writing->plan->pattern->links)
		if (((Link *) lfirst(cell))->first >= path->first &&
			((Link *) lfirst(cell))->last <= path->last)
			links = lappend(links, lfirst(cell));
	write_word(writing, writing->plan->pattern->elements[path->first].part);
	write_word(writing, writing->plan->pattern->elements[path->first].part_kind);
	write_word(writing, writing->plan->pattern->elements[path->first].parent_part);
	write_word(writing, path->mode);
	write_word(writing, path->selector);
	write_word(writing, paths_to_keep(writing, path));
	write_word(writing, list_length(links));
	foreach (cell, links)
	{
		const Link *link = lfirst(cell);

		write_word(writing, link->repeats ? (link->last - link->first) / 2 - 1 : 0);
		write_word(writing, link->least);
		write_word(writing, link->most);
	}
}

static void
write_field(Writing *writing, const ResultField *field)
{
	write_word(writing, field->kind);
	write_word(writing, field->element);
	write_word(writing, field->property != NULL ? field->property->slot : KEY_SLOT);
	write_word(writing, field->property != NULL ? field->property->words : 1);
}

static void
write_grouping(Writing *writing, const WantedRows *wanted)
{
	const MatchPlan *plan = writing->plan;
	int ranked = wanted->first_column > 0 && wanted->count > 0 && wanted->count <= PG_INT32_MAX
					 ? aggregate_of_item(plan, wanted->first_column - 1)
					 : -1;
	ListCell *cell;

	write_word(writing, plan->engine_aggregates != NIL);
	if (plan->engine_aggregates == NIL)
		return;
	write_word(writing, list_length(plan->group_fields));
	foreach (cell, plan->group_fields)
		write_word(writing, lfirst_int(cell));
	write_word(writing, list_length(plan->engine_aggregates));
	foreach (cell, plan->engine_aggregates)
	{
		const EngineAggregate *aggregate = lfirst(cell);

		write_word(writing, aggregate->kind);
		write_word(writing, aggregate->field);
		write_word(writing, aggregate->values);
	}
	write_word(writing, ranked >= 0);
	if (ranked < 0)
		return;
	write_word(writing, ranked);
	write_word(writing, wanted->is_descending);
	write_word(writing, wanted->nulls_come_first);
	write_word(writing, wanted->count);
}

static Writing
write_pattern(const MatchPlan *plan, const MatchInputs *inputs, ExprContext *context)
{
	const Pattern *pattern = plan->pattern;
	Writing writing = {plan, inputs, evaluate_values(plan, context), .is_exact = true};
	ListCell *cell;

	if (inputs == NULL)
	{
		ErrorContextCallback callback;

		push_query_context(&callback, pattern->query);
		writing.inputs = plan_inputs(plan, context->ecxt_param_list_info);
		error_context_stack = callback.previous;
	}
	initStringInfo(&writing.words);
	write_word(&writing, pattern->element_count);
	for (int i = 0; i < pattern->element_count; i++)
		write_element(&writing, i);
	write_word(&writing, list_length(pattern->paths));
	foreach (cell, pattern->paths)
		write_path(&writing, lfirst(cell));
	write_word(&writing, list_length(plan->conditions));
	foreach (cell, plan->conditions)
	{
		write_word(&writing, ((EngineCondition *) lfirst(cell))->owner);
		write_word(&writing, ((EngineCondition *) lfirst(cell))->precedes_selector);
		write_clause(&writing, ((EngineCondition *) lfirst(cell))->clause);
	}
	write_word(&writing, list_length(plan->fields));
	foreach (cell, plan->fields)
		write_field(&writing, lfirst(cell));
	write_word(&writing, plan->rows);
	return writing;
}

const MatchPlan *
pass_pattern(Call *call, Prepared prepared, const WantedRows *wanted, ExprContext *context)
{
	Writing writing = write_pattern(prepared.plan, prepared.inputs, context);
	ListCell *cell;

	if (!writing.is_exact)
		writing = write_pattern(plan_match(prepared.plan->pattern, false), NULL, context);
	write_grouping(&writing, wanted);
	foreach (cell, writing.inputs->inputs)
	{
		const LabelInput *label = lfirst(cell);
		Input *input =
			call_add_relation(call, "label", label->relid, (Wanted){.kind = INPUT_LABEL});

		input->projection = label->projection;
		input->guarded = guarded_query_of(label->draft, context->ecxt_param_list_info);
		input->was_locked = !list_member_oid(prepared.newly_locked, label->relid);
	}
	foreach (cell, writing.key_lists)
		pass_array(call, "keys", lfirst(cell));
	call_add_column(
		call, "condition",
		(ColumnInfo){.type = TYPE_INT64, .rows = writing.words.len / (int64) sizeof(int64)},
		(Elements){writing.words.data});
	return writing.plan;
}
