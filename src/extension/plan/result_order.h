/* The calls in FROM, and the order and unique columns that a plan may rely on for each. */
#ifndef GPUGRAPH_RESULT_ORDER_H
#define GPUGRAPH_RESULT_ORDER_H

#include "nodes/parsenodes.h"

/* Whether the entry calls a gpugraph function, alone or in ROWS FROM. */
extern bool has_call(const RangeTblEntry *entry);

/* NULL unless the entry is a single call of a gpugraph function, without ORDINALITY. */
extern FuncExpr *call_in_from(const RangeTblEntry *entry);

/*
 * The lists in the function's `order` and `unique` that hold for this call's arguments. Each is a
 * list of column numbers, from 1.
 */
extern List *call_orders(FuncExpr *call);
extern List *call_unique_sets(FuncExpr *call);

#endif
