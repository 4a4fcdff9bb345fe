/* From a call's columns to rows of SQL values. */
#ifndef GPUGRAPH_RESULT_H
#define GPUGRAPH_RESULT_H

#include "call/chunk.h"

/*
 * Makes the values of any row, which are valid until the next row is made. Those that need memory
 * take it from the current context.
 */
extern void result_row(CallResult *result, int64 row, Datum *values, bool *nulls);

#endif
