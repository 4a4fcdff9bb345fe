/* Planning and forming whole rows, and reading them back from row marks. See whole_rows.h. */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "call/function.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "optimizer/optimizer.h"
#include "optimizer/prep.h"
#include "optimizer/restrictinfo.h"
#include "plan/whole_rows.h"

/* The query's outputs, without the one that the planner added for this row mark. */
static List *
outputs_without(const PlannerInfo *root, const PlanRowMark *mark)
{
	char *name = psprintf("wholerow%u", mark->rowmarkId);
	List *outputs = NIL;
	ListCell *cell;

	foreach (cell, root->processed_tlist)
	{
		TargetEntry *output = lfirst(cell);

		if (!output->resjunk || output->resname == NULL || strcmp(output->resname, name) != 0)
			outputs = lappend(outputs, output);
	}
	return outputs;
}

bool
is_only_row_marked(PlannerInfo *root, RelOptInfo *rel)
{
	const PlanRowMark *mark = get_plan_rowmark(root->rowMarks, rel->relid);
	Bitmapset *used = NULL;

	/* The number 0 stands for the query's output, and any other for a join that needs the row. */
	if (mark == NULL || rel->reloptkind != RELOPT_BASEREL ||
		!bms_equal(rel->attr_needed[InvalidAttrNumber - rel->min_attr], bms_make_singleton(0)))
		return false;
	pull_varattnos((Node *) list_make3(outputs_without(root, mark), root->parse->returningList,
									   extract_actual_clauses(rel->baserestrictinfo, false)),
				   rel->relid, &used);
	return !bms_is_member(InvalidAttrNumber - FirstLowInvalidHeapAttributeNumber, used);
}

WholeRow *
whole_row_begin(const CustomScanState *scan, FuncExpr *call, List *numbers)
{
	EState *state = scan->ss.ps.state;
	Index relid = bms_singleton_member(((CustomScan *) scan->ss.ps.plan)->custom_relids);
	TupleDesc columns = CreateTupleDescCopy(function_columns((Node *) call));
	WholeRow *row = palloc(sizeof(WholeRow));

	/* The row is a record of its own type, since the query may have renamed the columns. */
	columns->tdtypeid = RECORDOID;
	columns->tdtypmod = -1;
	ExecTypeSetColNames(columns, exec_rt_fetch(relid, state)->eref->colnames);
	*row = (WholeRow){.numbers = numbers, .relid = relid, .columns = BlessTupleDesc(columns)};
	/* A recheck lists its row marks after it starts its subplans, so any scan may need a slot. */
	if (state->es_epq_active != NULL)
		row->marked = ExecInitExtraTupleSlot(state, columns, &TTSOpsVirtual);
	return row;
}

void
form_whole_row(const WholeRow *row, TupleTableSlot *slot)
{
	Datum values[MAX_COLUMNS];
	bool nulls[MAX_COLUMNS];
	int last = list_length(row->numbers);

	memset(nulls, true, sizeof nulls);
	for (int i = 0; i < last; i++)
	{
		values[list_nth_int(row->numbers, i) - 1] = slot->tts_values[i];
		nulls[list_nth_int(row->numbers, i) - 1] = slot->tts_isnull[i];
	}
	slot->tts_values[last] = HeapTupleGetDatum(heap_form_tuple(row->columns, values, nulls));
	slot->tts_isnull[last] = false;
}

bool
is_rechecking_row_mark(const WholeRow *row, const EState *state)
{
	return row != NULL && state->es_epq_active != NULL &&
		   state->es_epq_active->relsubs_rowmark[row->relid - 1] != NULL;
}

/* ExecScan does this itself only for a scan with a `scanrelid`, which must be a table's. */
bool
fetch_marked_row(const WholeRow *row, const EState *state, TupleTableSlot *slot)
{
	EPQState *recheck = state->es_epq_active;

	if (recheck->relsubs_done[row->relid - 1])
		return false;
	recheck->relsubs_done[row->relid - 1] = true;
	if (!EvalPlanQualFetchRowMark(recheck, row->relid, row->marked))
		return false;
	for (int i = 0; i < list_length(row->numbers); i++)
		slot->tts_values[i] =
			slot_getattr(row->marked, list_nth_int(row->numbers, i), &slot->tts_isnull[i]);
	form_whole_row(row, slot);
	return true;
}
