/*
 * A call's row as a single value, in the custom scan. A query needs that for a reference such as
 * to_json(f), and for a row mark.
 *
 * UPDATE, DELETE, MERGE and FOR UPDATE carry along a copy of each joined row of a call, which is
 * its row mark. After waiting for a row that they write or lock, they recheck its new version
 * against that copy. The copy needs only the columns that the statement uses, so the others stay
 * NULL and are never computed.
 */
#ifndef GPUGRAPH_WHOLE_ROWS_H
#define GPUGRAPH_WHOLE_ROWS_H

#include "nodes/execnodes.h"
#include "nodes/pathnodes.h"

/* For a call whose whole row the plan uses: whether it does so for nothing but a row mark. */
extern bool is_only_row_marked(PlannerInfo *root, RelOptInfo *rel);

/* The scan's tuple has the call's columns of these numbers, and then the whole row. */
typedef struct WholeRow
{
	List *numbers;
	Index relid; /* in the statement's range table */
	TupleDesc columns;
	TupleTableSlot *marked; /* for the row mark, during a recheck */
} WholeRow;

extern WholeRow *whole_row_begin(const CustomScanState *scan, FuncExpr *call, List *numbers);

/* Makes the slot's last value from its others, in the current memory context. */
extern void form_whole_row(const WholeRow *row, TupleTableSlot *slot);

/* Whether this executor is rechecking a row, and has a row mark for the call. */
extern bool is_rechecking_row_mark(const WholeRow *row, const EState *state);

/* Fills in the slot's values from the row mark. Returns false if there is no row, or no more. */
extern bool fetch_marked_row(const WholeRow *row, const EState *state, TupleTableSlot *slot);

#endif
