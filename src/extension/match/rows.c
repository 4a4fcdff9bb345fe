/* Each stage is a projection from one virtual tuple to the next. See rows.h. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "compat.h"
#include "executor/executor.h"
#include "match/derived.h"
#include "match/groups.h"
#include "match/rows.h"
#include "match/totals.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "utils/builtins.h"

struct MatchRows
{
	FieldReader reader;
	int64 first_position;
	ExprContext *context;
	TupleTableSlot *row; /* as plan.h describes it */
	List *derived;
	ExprState *filter;
	ProjectionInfo *items;
	ProjectionInfo *casts; /* NULL if there are none */

	bool is_plain; /* each word of the engine's row is the value of a column */

	/* For aggregates over the matches, and for DISTINCT where the engine's rows may repeat. */
	bool is_grouped;
	List *aggregates;
	Groups *groups; /* NULL until the first row is wanted */
	ProjectionInfo *grouped_items;
	/* The aggregates, if the engine has finished them. `row` is then a whole group. */
	List *totals;
};

/* The items' names, made distinct, with their types. */
static int
errhint_columns(const Pattern *pattern)
{
	List *names = NIL;
	StringInfoData list;
	ListCell *cell;

	initStringInfo(&list);
	foreach (cell, pattern->items)
	{
		const ResTarget *item = lfirst(cell);
		char *stem = strcmp(item->name, "?column?") == 0 ? "value" : item->name, *name = stem;

		for (int i = 2; list_member(names, makeString(name)); i++)
			name = psprintf("%.50s_%d", stem, i);
		names = lappend(names, makeString(name));
		appendStringInfo(&list, "%s%s %s", list.len > 0 ? ", " : "", quote_identifier(name),
						 format_type_be(exprType(item->val)));
	}
	return errhint("Write AS m(%s).", list.data);
}

List *
casts_to_columns(const Pattern *pattern, TupleDesc columns)
{
	List *casts = NIL;
	bool is_needed = false;

	if (columns->natts != list_length(pattern->items))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("the pattern returns %d items, but the column definition list has %d",
					   list_length(pattern->items), columns->natts),
				errhint_columns(pattern));
	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);
		Node *item = list_nth_node(ResTarget, pattern->items, i)->val;
		Node *value = (Node *) makeVar(1, (AttrNumber) (i + 1), exprType(item), exprTypmod(item),
									   exprCollation(item), 0);
		Node *cast =
			coerce_to_target_type(NULL, value, exprType(item), column->atttypid, column->atttypmod,
								  COERCION_ASSIGNMENT, COERCE_IMPLICIT_CAST, -1);

		if (cast == NULL)
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("item %d of the pattern has type %s, but its column has type %s", i + 1,
						   format_type_be(exprType(item)), format_type_be(column->atttypid)),
					errhint_columns(pattern));
		is_needed |= cast != value;
		if (cast != value)
		{
			assign_expr_collations(NULL, cast);
			cast = (Node *) expression_planner((Expr *) cast);
		}
		casts = lappend(casts, cast);
	}
	return is_needed ? casts : NIL;
}

static ProjectionInfo *
projection_of(List *expressions, ExprContext *context)
{
	List *targets = NIL;
	ListCell *cell;

	foreach (cell, expressions)
		targets =
			lappend(targets, makeTargetEntry(lfirst(cell), (AttrNumber) (list_length(targets) + 1),
											 NULL, false));
	return ExecBuildProjectionInfo(
		targets, context, MakeSingleTupleTableSlot(ExecTypeFromTL(targets), &TTSOpsVirtual), NULL,
		NULL);
}

static TupleTableSlot *
row_of_fields(const MatchPlan *plan)
{
	TupleDesc columns =
		CreateTemplateTupleDesc(list_length(plan->pattern->derived) + list_length(plan->fields));
	AttrNumber number = 0;
	ListCell *cell;

	foreach (cell, plan->pattern->derived)
		TupleDescInitEntry(columns, ++number, NULL, ((Derived *) lfirst(cell))->type, -1, 0);
	foreach (cell, plan->fields)
	{
		const Node *expression = ((ResultField *) lfirst(cell))->expression;

		TupleDescInitEntry(columns, ++number, NULL,
						   expression != NULL ? exprType(expression) : BOOLOID, -1, 0);
	}
	finish_descriptor(columns);
	return ExecStoreAllNullTuple(MakeSingleTupleTableSlot(columns, &TTSOpsVirtual));
}

static TupleTableSlot *
row_of_totals(const MatchPlan *plan)
{
	int key_count = list_length(plan->group_fields);
	TupleDesc columns = CreateTemplateTupleDesc(list_length(plan->items));

	for (int i = 0; i < columns->natts; i++)
		TupleDescInitEntry(
			columns, (AttrNumber) (i + 1), NULL,
			i < key_count
				? exprType(list_nth(plan->items, i))
				: ((EngineAggregate *) list_nth(plan->engine_aggregates, i - key_count))->type,
			-1, 0);
	finish_descriptor(columns);
	return ExecStoreAllNullTuple(MakeSingleTupleTableSlot(columns, &TTSOpsVirtual));
}

static bool
items_are_the_words(const MatchPlan *plan, const FieldReader *reader)
{
	bool are_words = plan->filter == NIL && plan->pattern->derived == NIL &&
					 list_length(plan->items) == reader->count;

	for (int i = 0; are_words && i < reader->count; i++)
	{
		const Var *item = list_nth(plan->items, i);

		are_words = IsA(item, Var) && item->varattno == i + 1 &&
					reader->fields[i].field->kind == FIELD_KEY &&
					reader->fields[i].type == INT8OID && !reader->fields[i].is_optional;
	}
	return are_words;
}

static bool
items_differ_from_groups(const MatchPlan *plan)
{
	ListCell *cell;

	foreach (cell, plan->grouped_items)
		if (!IsA(lfirst(cell), Var) ||
			lfirst_node(Var, cell)->varattno != foreach_current_index(cell) + 1)
			return true;
	return plan->grouped_items != NIL &&
		   list_length(plan->grouped_items) != list_length(plan->items);
}

MatchRows *
begin_rows(const MatchPlan *plan, FieldReader reader, bool is_grouped, List *casts,
		   ExprContext *context)
{
	MatchRows *rows = palloc(sizeof(MatchRows));
	bool has_totals = reader.method == METHOD_TOTALS;

	*rows = (MatchRows){
		.reader = reader,
		.first_position = reader.position,
		.context = context,
		.row = has_totals ? row_of_totals(plan) : row_of_fields(plan),
		.totals = has_totals ? plan->engine_aggregates : NIL,
		.filter = ExecInitQual(plan->filter, NULL),
		.items = projection_of(plan->items, context),
		.casts = casts != NIL ? projection_of(casts, context) : NULL,
		.is_plain = casts == NIL && !is_grouped && items_are_the_words(plan, &reader),
		.is_grouped = is_grouped,
		.aggregates = plan->pattern->aggregates,
		.grouped_items =
			items_differ_from_groups(plan) ? projection_of(plan->grouped_items, context) : NULL};
	for (int i = 0; i < list_length(plan->pattern->derived); i++)
		rows->derived = lappend(rows->derived, begin_derived(plan, i));
	return rows;
}

static void
fill_row(MatchRows *rows)
{
	TupleTableSlot *row = rows->row;
	int first = list_length(rows->derived);

	for (int i = 0; i < rows->reader.count; i++)
	{
		const FieldValues *field = &rows->reader.fields[i];

		if (field->group != NO_GROUP)
			continue;
		row->tts_values[first + i] = field->values[0].value;
		row->tts_isnull[first + i] = field->values[0].isnull;
	}
	for (int i = 0; i < first; i++)
	{
		NullableDatum value =
			compute_derived(list_nth(rows->derived, i), &rows->reader, rows->context);

		row->tts_values[i] = value.value;
		row->tts_isnull[i] = value.isnull;
	}
}

/* The items of the next match that passes the filter, or NULL. */
static TupleTableSlot *
next_items(MatchRows *rows)
{
	ExprContext *context = rows->context;
	MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
	TupleTableSlot *items = NULL;

	context->ecxt_scantuple = rows->row;
	while (items == NULL)
	{
		CHECK_FOR_INTERRUPTS();
		ResetExprContext(context);
		if (!read_fields(&rows->reader))
			break;
		fill_row(rows);
		if (ExecQual(rows->filter, context))
			items = ExecProject(rows->items);
	}
	MemoryContextSwitchTo(caller);
	return items;
}

static void
group_all_rows(MatchRows *rows)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(rows));

	rows->groups =
		begin_groups(rows->items->pi_state.resultslot->tts_tupleDescriptor, rows->aggregates);
	MemoryContextSwitchTo(rows->context->ecxt_per_tuple_memory);
	for (TupleTableSlot *items; (items = next_items(rows)) != NULL;)
		add_to_groups(rows->groups, items, rows->reader.matches);
	MemoryContextSwitchTo(caller);
}

static TupleTableSlot *
next_finished_group(MatchRows *rows)
{
	FieldReader *reader = &rows->reader;
	TupleTableSlot *group = rows->context->ecxt_scantuple = rows->row;

	ResetExprContext(rows->context);

	MemoryContext caller = MemoryContextSwitchTo(rows->context->ecxt_per_tuple_memory);
	bool has_group = read_fields(reader);

	for (int i = 0; has_group && i < group->tts_nvalid; i++)
	{
		NullableDatum value = i < reader->count
								  ? reader->fields[i].values[0]
								  : read_total(reader, list_nth(rows->totals, i - reader->count));

		group->tts_values[i] = value.value;
		group->tts_isnull[i] = value.isnull;
	}
	MemoryContextSwitchTo(caller);
	if (!has_group)
		return NULL;
	return rows->grouped_items != NULL ? ExecProject(rows->grouped_items) : group;
}

static TupleTableSlot *
next_grouped_items(MatchRows *rows)
{
	if (rows->totals != NIL)
		return next_finished_group(rows);
	if (rows->groups == NULL)
		group_all_rows(rows);
	ResetExprContext(rows->context);

	TupleTableSlot *group = rows->context->ecxt_scantuple = next_group(rows->groups);

	return group != NULL && rows->grouped_items != NULL ? ExecProject(rows->grouped_items) : group;
}

static bool
next_plain_row(FieldReader *reader, Datum *values, bool *nulls)
{
	if (reader->position == reader->result->rows)
		return false;
	for (int i = 0; i < reader->count; i++)
	{
		values[i] = Int64GetDatum(read_word(reader));
		nulls[i] = false;
	}
	return true;
}

bool
next_match_row(MatchRows *rows, Datum *values, bool *nulls)
{
	if (rows->is_plain)
		return next_plain_row(&rows->reader, values, nulls);

	TupleTableSlot *row = rows->is_grouped ? next_grouped_items(rows) : next_items(rows);

	if (row == NULL)
		return false;
	if (rows->casts != NULL)
	{
		rows->context->ecxt_scantuple = row;
		row = ExecProject(rows->casts);
	}
	for (int i = 0; i < row->tts_nvalid; i++)
	{
		values[i] = row->tts_values[i];
		nulls[i] = row->tts_isnull[i];
	}
	return true;
}

void
rewind_rows(MatchRows *rows)
{
	rows->reader.position = rows->first_position;
	if (rows->groups != NULL)
		rewind_groups(rows->groups);
}

void
end_rows(MatchRows *rows)
{
	if (rows->groups != NULL)
		end_groups(rows->groups);
	rows->groups = NULL;
}
